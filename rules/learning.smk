"""From the published files to the trained models. Each stage passes its product to the next."""


rule fetch:
    output: str(Path(RESULTS, "data", "{dataset}", "files.json"))
    localrule: True
    params: toys=format_toys_option
    shell: "{PYTHON:q} -m dbmlib.workflow fetch {wildcards.dataset} {output:q} {params.toys}"


rule data:
    input: get_inputs
    output: touch(MARKER)
    wildcard_constraints: job=get_job_pattern("data")
    params: call=format_call, executed=get_executed_path
    threads: THREADS
    resources: mem_mb=estimate_megabytes, runtime=estimate_minutes, gpu=count_gpus
    priority: 4
    shell: RUN_NOTEBOOK


use rule data as gaussian_layer with:
    wildcard_constraints: job=get_job_pattern("gaussian_layer")


use rule data as pretraining with:
    wildcard_constraints: job=get_job_pattern("pretraining")
    priority: 3


use rule data as training with:
    wildcard_constraints: job=get_job_pattern("training")
    priority: 2
