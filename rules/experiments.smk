"""A rule for each experiment's record, dbmlib's or the study's own. Each leaves only a record."""

ALL_THREADS = 4096  # threads, which Snakemake lowers to the cores that it has

for experiment in (name for name in plan.stages if name not in LEARNING):

    rule:
        name: experiment
        input: get_inputs
        output: touch(MARKER)
        wildcard_constraints: job=get_job_pattern(experiment)
        params: call=format_call, executed=get_executed_path
        threads: ALL_THREADS if STAGES[experiment].alone else THREADS
        resources: mem_mb=estimate_megabytes, runtime=estimate_minutes, gpu=count_gpus
        priority: STAGES[experiment].priority
        shell: RUN_NOTEBOOK
