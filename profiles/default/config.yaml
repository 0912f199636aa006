# Snakemake reads this by itself.
cores: all
keep-going: true        # one failed job does not stop the others
rerun-incomplete: true  # the download's listing, if a run was killed while writing it
nolock: true            # the Snakefile takes a lock that cannot outlive a killed run
rerun-triggers: mtime   # not Snakemake's memory of earlier runs: the records say what is stale
scheduler: greedy
quiet: rules            # the jobs announce themselves, in one line each
