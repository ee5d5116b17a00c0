"""Functions that the rules of every stage use."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from interplay.runtime.errors import InputError
from interplay.settings.study import WorkflowConfig, check_config
from interplay.workflow.code_versions import IMPORTS_VARIABLE
from interplay.workflow.dag import IMPORTS_DIRECTORY, ContentDAG
from interplay.workflow.fork_server import SINGLE_THREAD_VARIABLES
from interplay.workflow.manifest import hash_text


def load_study(config: Mapping[str, Any]) -> WorkflowConfig:
    """Validate the merged config; an error stops the run with one line."""
    try:
        return check_config(config)
    except InputError as error:
        sys.exit(f"error: {error}")


def build_shell_prefix(results: str, uses_conda: bool) -> str:
    """Define the shell function `run_stage`, which runs a stage script with the right interpreter."""
    python = "python" if uses_conda else shlex.quote(sys.executable)
    imports_directory = shlex.quote(f"{results}/{IMPORTS_DIRECTORY}")
    variables = " ".join(
        [f"{IMPORTS_VARIABLE}={imports_directory}", *(f"{name}=1" for name in SINGLE_THREAD_VARIABLES)]
    )
    # -P keeps the user's files in the working directory from shadowing modules.
    command = f'{variables} {python} -P -m interplay.stages "$@"'
    prefix = f"set -euo pipefail; run_stage() {{ {command}; }}; "
    return prefix.replace("{", "{{").replace("}", "}}")


def escape_path(path: str | Path, is_directory: bool = False) -> str:
    """A path that Snakemake reads literally. Braces would be wildcards, so a symbolic link replaces it."""
    path = Path(path).expanduser()
    if not re.search("[{}]", str(path)):
        return str(path)
    if is_directory:
        path.mkdir(parents=True, exist_ok=True)
    link = Path(".snakemake", "links", hash_text(str(path.absolute()))[:16], re.sub("[{}]", "_", path.name))
    if not link.is_symlink():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.absolute())
    return str(link)


def require_input_files(paths: Iterable[str]) -> list[str]:
    """The user's files as inputs of a rule. Snakemake would keep the old results of one that is missing."""
    inputs = []
    for path in paths:
        inputs.append(escape_path(path))
        if not Path(inputs[-1]).exists():
            sys.exit(f"error: {path}: no such file")
    return inputs


def divide_free_cores(workflow: Any) -> Callable[[Any], int]:
    """A `threads` function: locally, the idle cores divided among the ready jobs; on a cluster, 1."""

    def count_threads(wildcards: Any) -> int:
        is_local = isinstance(workflow.dag, ContentDAG) and workflow.dag.is_executing and workflow.local_exec
        return workflow.dag.count_free_threads() if is_local else 1

    return count_threads


def build_name_pattern(names: Iterable[str]) -> str:
    """A wildcard constraint that matches exactly these names."""
    return "|".join(map(re.escape, names)) or "(?!)"


def scale_memory(base_mb: float, per_input_mb: float = 0) -> Callable[[Any, Any, int], int]:
    """A `mem_mb` function: linear in the size of the job's input, and doubled at each retry."""
    return lambda wildcards, input, attempt: int(base_mb + per_input_mb * input.size_mb) * 2 ** (attempt - 1)
