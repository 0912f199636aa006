rule report:
    input: get_inputs
    output: touch(MARKER)
    wildcard_constraints: job="report"
    params: call=format_call, executed=get_executed_path
    resources: mem_mb=2000, runtime=30
    shell: RUN_NOTEBOOK


rule tables:
    """The report, and then its tables on the screen even if there was nothing left to run."""
    input: request_report
    localrule: True
    shell: "true"


rule publish:
    """Copy the finished jobs into results/reference/, and write its report from them."""
    localrule: True
    run:
        from dbmlib.workflow.report import publishing, slimming

        executed = Path(RESULTS, "notebooks", "published.ipynb")
        run_notebook(NOTEBOOKS / REPORT.notebook, executed, publishing.gather(plan), THREADS)
        slimming.slim(publishing.folder(plan.study.scale))
