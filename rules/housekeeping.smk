import shutil

CORES = workflow.resource_settings.cores or workflow.resource_settings.nodes or 1


rule estimate:
    """Print how long the jobs that are due would take."""
    localrule: True
    run:
        estimate.announce(plan, filter(freshness.is_due, plan.jobs()), CORES)


onstart:
    global lock
    due = list(workflow.dag.needrun_jobs())
    if any(job.output for job in due):
        lock = housekeeping.claim(RESULTS)
        shutil.rmtree(MARKERS, ignore_errors=True)
        if freshness.forced:  # a forced job must not resume from its finished checkpoint
            housekeeping.drop_finished_checkpoints(plan.jobs())
    estimate.announce(plan, [get_job(job.wildcards) for job in due if job.name in plan.stages], CORES)


onsuccess:
    housekeeping.drop_finished_checkpoints(plan.jobs())
    if any(job.name in ("report", "tables") for job in workflow.dag.needrun_jobs(exclude_finished=False)):
        summary.print_tables(RESULTS)
