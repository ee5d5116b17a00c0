"""The inputs, resources and requirement check of the rules in acquire.smk."""

import sys
from pathlib import Path
from typing import Any

from interplay.settings.study import WorkflowConfig
from interplay.sources.requirements import find_missing_requirements, list_input_files
from interplay.workflow.rule_functions import escape_path

SOURCE_KINDS = ("pubmed", "spotify", "reddit", "twitter", "table1", "released")
#: Memory in MB: a base, and for each thread. Reddit's base includes zstd's 2 GiB window.
_MEMORY_MB = {"pubmed": (6000, 300), "spotify": (4000, 0), "reddit": (4000, 700), "twitter": (6000, 0)}
_PARALLEL_THREAD_COUNT = 8


def list_source_inputs(study: WorkflowConfig, corpus: str) -> list[str]:
    """The user's files. A missing one is left out, so that `RequirementCheck` can explain it."""
    files = list_input_files(study.get_source(corpus), Path(study.downloads).expanduser())
    return [escape_path(file) for file in files]


def get_thread_count(source: Any) -> int:
    """Only spaCy and the parsing of PubMed's files use several processes."""
    is_parallel = source.kind == "reddit" or (source.kind == "pubmed" and not source.uses_api)
    return _PARALLEL_THREAD_COUNT if is_parallel else 1


def estimate_memory_mb(source: Any, thread_count: int, attempt: int) -> int:
    """The memory for a corpus of the paper's size, doubled at each retry."""
    base_mb, thread_mb = _MEMORY_MB.get(source.kind, (2000, 0))
    return (base_mb + thread_mb * thread_count) * 2 ** (attempt - 1)


def estimate_runtime_minutes(source: Any) -> int:
    """The time limit for a corpus of the paper's size."""
    return {"reddit": 960, "pubmed": 240}.get(source.kind, 60)


class RequirementCheck:
    """The missing keys, files and packages of the corpora that a Snakemake `workflow` will build."""

    def __init__(self, workflow: Any, study: WorkflowConfig, check_packages: bool) -> None:
        self.workflow, downloads = workflow, Path(study.downloads).expanduser()
        self.missing = {
            corpus: find_missing_requirements(study.get_source(corpus), downloads, check_packages)
            for corpus in study.get_corpora(*SOURCE_KINDS)
        }

    def exit_if_missing(self) -> None:
        """Stop a run before its first job."""
        if description := self._describe_missing_requirements():
            sys.exit(f"error: {description}")

    def print_if_dry_run(self) -> None:
        """List what is missing after a dry run, for which Snakemake calls no hook."""
        is_planned = self.workflow.executor_plugin is not None and self.workflow.dag is not None
        if is_planned and self.workflow.dryrun and (description := self._describe_missing_requirements()):
            print(f"warning: {description}", file=sys.stderr)

    def _describe_missing_requirements(self) -> str:
        jobs = self.workflow.dag.needrun_jobs(exclude_finished=False)
        corpora = {
            job.wildcards.corpus for job in jobs if job.rule.name in ("download_source", "build_source")
        }
        lines = [f"  {corpus}: {item}" for corpus in sorted(corpora) for item in self.missing[corpus]]
        return "\n".join(["this run lacks keys or files:", *lines]) if lines else ""
