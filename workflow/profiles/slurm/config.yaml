# snakemake --profile workflow/profiles/slurm; docs/cluster.md has the rest.
executor: slurm
jobs: 100        # queued or running at once
local-cores: 2   # of the submit host, for the downloads
retries: 2       # each with twice the memory
keep-going: true
rerun-incomplete: true
show-failed-logs: true
latency-wait: 60 # seconds for an output to appear on a shared file system

# Most jobs are short, so their state is asked for sooner than the executor's 40 s.
slurm-init-seconds-before-status-checks: 10
