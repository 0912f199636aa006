# snakemake --workflow-profile profiles/slurm; see docs/cluster.md.
executor: slurm
jobs: 100
retries: 2              # a job that runs out of time goes on from its checkpoint
latency-wait: 60        # for a shared file system to show a job's files
keep-going: true
rerun-incomplete: true  # the download's listing, if a run was killed while writing it
nolock: true            # the Snakefile takes a lock that cannot outlive a killed run
rerun-triggers: mtime   # not Snakemake's memory of earlier runs: the records say what is stale
scheduler: greedy
quiet: rules

# These two time their work. On one machine they hold every core; here they get a node each.
set-threads: {timing: 1, rbm_learners: 1}
set-resources:
  timing: {slurm_extra: "'--exclusive'"}
  rbm_learners: {slurm_extra: "'--exclusive'"}

# default-resources: {slurm_account: mine, slurm_partition: short}
