"""The code behind the Snakemake rules: input functions, job execution, and the reuse of results."""
