"""The experiment's table of contents. Each job runs one notebook; see docs/workflow.md."""


include: "rules/common.smk"  # the plan, and what every job needs
include: "rules/learning.smk"  # data, Gaussian layer, pretraining, training
include: "rules/experiments.smk"  # likelihood, classification, and all that follows training
include: "rules/report.smk"  # the report, and publishing it
include: "rules/housekeeping.smk"  # the estimate of time, the lock and old checkpoints


rule all:
    input: request_report
    default_target: True
    localrule: True
