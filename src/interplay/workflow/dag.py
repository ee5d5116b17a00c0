"""Snakemake's job graph, with reruns decided by content and the user's files protected.

Snakemake compares modification times, keeps its other records in `.snakemake`, and does not know what a job
imports. `ContentDAG` overrides the steps at which it plans, starts and finishes a job, for every rule.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import snakemake.workflow
from snakemake.dag import DAG
from snakemake.jobs import Job
from snakemake.logging import logger

from interplay.runtime.errors import InputError
from interplay.workflow.code_versions import CodeSnapshot
from interplay.workflow.fork_server import SOCKET_VARIABLE, start_fork_server
from interplay.workflow.manifest import STATE_DIRECTORY, ManifestEntry, hash_text
from interplay.workflow.monitor import REPORT_RULE, RunMonitor
from interplay.workflow.output_guard import OutputGuard
from interplay.workflow.resource_usage import correct_benchmark
from interplay.workflow.slurm import select_status_command

IMPORTS_DIRECTORY = f"{STATE_DIRECTORY}/imports"


def install_content_dag(**options: Any) -> None:
    """Make the workflow that is being parsed use `ContentDAG` with these options."""
    snakemake.workflow.DAG = partial(ContentDAG, **options)


class ContentDAG(DAG):
    """Reuses an output only if its manifest entry matches the job's inputs, settings and code.

    Parameters
    ----------
    results : str
        The directory that jobs write.
    uses_conda : bool
        Whether jobs run in a conda environment.
    preload_libraries : bool
        Whether local jobs may run in the fork server.
    """

    #: Set by a caller that runs Snakemake in its own process, to follow the jobs.
    monitor: RunMonitor | None = None

    def __init__(
        self,
        *args: Any,
        results: str,
        uses_conda: bool,
        preload_libraries: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.workflow.dag_settings.rerun_triggers = frozenset()
        self.results_path, self.uses_conda = results, uses_conda
        self.guard = OutputGuard(results)
        self.manifest = self.guard.manifest
        self.code_snapshot = CodeSnapshot(include_libraries=not uses_conda)
        self.planned_jobs: set[Job] = set()
        self.checked_jobs: set[Job] = set()
        self.pending_entries: dict[Job, ManifestEntry] = {}
        self.running_threads: dict[Job, int] = {}
        self.is_executing = self.workflow.executor_plugin is not None and not self.workflow.dryrun
        uses_fork_server = (
            preload_libraries and self.is_executing and self.workflow.local_exec and not uses_conda
        )
        if uses_fork_server and (socket_path := start_fork_server()):
            os.environ[SOCKET_VARIABLE] = socket_path
        if self.is_executing:
            select_status_command(self.workflow.executor_settings)
            if self.monitor:
                self.monitor.watch_dag(self, self.manifest.root)

    def count_free_threads(self) -> int:
        """The idle cores for each job that is ready to run."""
        free_cores = self.workflow.cores - sum(self.running_threads.values())
        return max(1, free_cores // len(self.ready_jobs)) if self.ready_jobs else 1

    async def update_needrun(self, create_inventory: bool = False) -> None:
        with _exit_on_error():
            self._force_outdated_jobs()
            await super().update_needrun(create_inventory)
            while self._unflag_downstream_inputs():
                await super().update_needrun()
            if self.workflow.executor_plugin is not None:
                self._check_outputs()

    def register_running(self, jobs: Any) -> None:
        if self.is_executing:
            with _exit_on_error():
                for job in _ungroup_jobs(jobs):
                    self._start_job(job)
        super().register_running(jobs)

    async def finish(self, job: Any, update_checkpoint_dependencies: bool = True) -> Any:
        with _exit_on_error():
            for member in _ungroup_jobs([job]):
                if entry := self.pending_entries.pop(member, None):
                    self._record_job(member, entry)
        return await super().finish(job, update_checkpoint_dependencies)

    async def check_output_mtime(self, job: Job, expanded_output: Any) -> None:
        """Accept inputs that are dated in the future, since times decide nothing."""

    def _force_outdated_jobs(self) -> None:
        new_jobs = [job for job in self.jobs if job not in self.planned_jobs and not _awaits_checkpoint(job)]
        self.planned_jobs.update(new_jobs)
        for job in new_jobs:
            for path in job.input:
                path.flags["ancient"] = True  # Snakemake then ignores its modification time.
            generated_paths = {path for paths in self.dependencies[job].values() for path in paths}
            source_paths = {Path(path).resolve() for path in job.input if path not in generated_paths}
            self.guard.input_paths |= source_paths
            if job.output and (reason := self._find_rerun_reason(job)):
                self.forcefiles.update(job.output)
                if os.path.exists(job.output[0]):  # noqa: PTH110
                    logger.info(f"{job.output[0]} is outdated: {reason}")

    def _unflag_downstream_inputs(self) -> bool:
        """Let reruns propagate, which an ancient input prevents. Return whether any input was flagged."""
        downstream_jobs = self.bfs(self.depending, *self.needrun_jobs())
        return sum(path.flags.pop("ancient", False) for job in downstream_jobs for path in job.input) > 0

    def _find_rerun_reason(self, job: Job) -> str | None:
        entries = [self.manifest.read_entry(path) for path in job.output]
        if not all(entry and entry.digest for entry in entries):
            return "no finished job is on record"
        current = self._describe_job(job)
        for entry in filter(None, entries):
            if entry.settings != current.settings:
                return "the settings changed"
            if changed_code := self.code_snapshot.find_change(entry.code):
                return f"{changed_code} changed"
            for key, recorded_digest in zip(current.inputs, entry.inputs.values(), strict=True):
                if current.inputs[key] != recorded_digest:
                    return f"the input {key} changed"
            if not all((self.manifest.root / key).exists() for key in entry.published):
                return "a published file is missing"
        return None

    def _describe_job(self, job: Job) -> ManifestEntry:
        """The settings and inputs of a job, in a form that does not depend on the results directory."""
        inputs = {self.manifest.get_key(path): self.manifest.get_current_digest(path) for path in job.input}
        parameters = json.dumps(list(job.params), default=str, ensure_ascii=False)
        parameters = re.sub(f'"{re.escape(self.results_path)}(?=["/])', '"', parameters)
        environment = job.conda_env.content.decode() if self.uses_conda and job.conda_env else sys.version
        settings = json.dumps([job.rule.shellcmd, parameters, len(inputs), environment])
        return ManifestEntry(settings=hash_text(settings), inputs=inputs)

    def _check_outputs(self) -> None:
        for job in set(self.needrun_jobs()) - self.checked_jobs:
            self.checked_jobs.add(job)
            for path in job.products():
                self.guard.check_replaceable(Path(path))
            for dependency, paths in self.dependencies[job].items():
                for path in () if self.needrun(dependency) else paths:
                    self.guard.warn_about_edit(Path(path))

    def _start_job(self, job: Job) -> None:
        if not job.output:
            return
        self.pending_entries[job] = self._describe_job(job)
        self.running_threads[job] = job.threads
        if self.monitor:
            self.monitor.start_job(job)
        if not self.workflow.touch:
            for path in job.products():
                self.guard.claim_path(Path(path), is_log=path not in job.output)

    def _record_job(self, job: Job, entry: ManifestEntry) -> None:
        stage_names = re.findall(r"\brun_stage (\w+)", job.rule.shellcmd or "")
        code = self.code_snapshot.select_stage_versions(
            Path(self.results_path, IMPORTS_DIRECTORY), stage_names
        )
        for path in map(Path, job.output):
            published = self.guard.publish_output(path) if self.guard.is_staged(path) else []
            digest = self.manifest.compute_digest(path)
            self.manifest.write_entry(path, replace(entry, digest=digest, code=code, published=published))
        if SOCKET_VARIABLE in os.environ and job.benchmark and job.log:
            correct_benchmark(Path(job.benchmark), Path(job.log[0]))
        if job.rule.name == REPORT_RULE:
            self.guard.delete_stale_files([Path(path) for job in self.jobs for path in job.output])
        del self.running_threads[job]
        if self.monitor:
            self.monitor.finish_job(job)


def _awaits_checkpoint(job: Job) -> bool:
    return any(path.flags.get("checkpoint_target") for path in job.input)


def _ungroup_jobs(jobs: Iterable[Any]) -> list[Job]:
    return [member for job in jobs for member in (job if job.is_group() else [job])]


@contextmanager
def _exit_on_error() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        # The scheduler catches SystemExit, and would discard a message passed with it.
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
