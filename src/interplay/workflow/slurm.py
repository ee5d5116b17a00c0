"""Settings of Snakemake's SLURM executor that depend on the cluster."""

import subprocess
from typing import Any

SACCT_TIMEOUT_SECONDS = 60


def select_status_command(executor_settings: Any) -> None:
    """Poll `squeue` where accounting is off. The executor would poll `sacct`, and never see a job end."""
    if getattr(executor_settings, "status_command", None) == "sacct" and not _has_accounting():
        executor_settings.status_command = "squeue"


def _has_accounting() -> bool:
    command = ["sacct", "--noheader", "--starttime", "now"]
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=SACCT_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
