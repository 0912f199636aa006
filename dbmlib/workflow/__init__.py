"""What the Snakefile and the notebooks need beyond the mathematics. Needs the workflow extra."""
