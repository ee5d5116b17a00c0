# Snakemake loads this profile by itself.
scheduler: greedy  # the default needs pulp's x86 solver, which crashes on Apple Silicon
rerun-incomplete: true
