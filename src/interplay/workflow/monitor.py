"""What a run shows in the terminal: one progress bar, then the verdict or the cause of a failure."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from tqdm import tqdm

from interplay.workflow.manifest import STATE_DIRECTORY

if TYPE_CHECKING:
    from snakemake.dag import DAG
    from snakemake.jobs import Job

SUMMARY_FILE = f"{STATE_DIRECTORY}/summary.txt"
REPORT_RULE = "write_report"
DEFAULT_WIDTH = 80
_BAR_FORMAT = "{desc:<36.36} {bar:20} {n_fmt}/{total_fmt} jobs {elapsed}"


class RunMonitor:
    """Follows the jobs of a run, and writes to `terminal`. Where that is a file, each stage gets a line."""

    def __init__(self, terminal: TextIO) -> None:
        self.terminal = terminal
        #: The job graph and the results directory; None unless jobs are executed.
        self.dag: DAG | None = None
        self.results_directory = Path()
        self._finished_jobs: set[Job] = set()
        self._running_logs: dict[Job, list[Path]] = {}
        self._shown_lines: set[str] = set()
        self._bar: tqdm | None = None

    def watch_dag(self, dag: "DAG", results_directory: Path) -> None:
        self.dag, self.results_directory = dag, results_directory

    def start_job(self, job: "Job") -> None:
        self._running_logs[job] = [Path(log).absolute() for log in job.log]
        if self.terminal.isatty():
            if self._bar is None:
                # Some terminals report a size of 0, at which tqdm would draw nothing.
                width = os.get_terminal_size(self.terminal.fileno()).columns or DEFAULT_WIDTH
                options = {"ncols": width - 1, "nrows": 2, "bar_format": _BAR_FORMAT}
                self._bar = tqdm(desc=_describe_job(job), total=1, leave=False, file=self.terminal, **options)
            self.refresh_bar()
        else:
            self.print_line_once(_describe_job(job))

    def finish_job(self, job: "Job") -> None:
        self._finished_jobs.add(job)
        for log in self._running_logs.pop(job, []):
            for line in find_messages(log, "warning"):
                self.print_line_once(line)
        self.refresh_bar()

    def refresh_bar(self) -> None:
        """Redraw the bar, with the stage of the newest running job."""
        if self._bar is None or self.dag is None:
            return
        self._bar.n = len(self._finished_jobs)
        remaining_jobs = {job for job in self.dag.needrun_jobs() if job.output} - self._finished_jobs
        self._bar.total = self._bar.n + len(remaining_jobs)
        if newest_job := next(reversed(self._running_logs), None):
            self._bar.desc = _describe_job(newest_job)
        self._bar.refresh()

    def redraw_clock(self) -> None:
        """Redraw the bar's elapsed time. Unlike `refresh_bar`, this is safe in any thread."""
        if (bar := self._bar) is not None:
            bar.refresh()

    def print_line_once(self, line: str) -> None:
        if line not in self._shown_lines:
            self._shown_lines.add(line)
            tqdm.write(line, file=self.terminal)
            self.terminal.flush()

    def close_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()

    def describe_failures(self) -> list[str]:
        """The cause of each job that did not finish: its error, or else the last line of its log."""
        causes = []
        for job, logs in self._running_logs.items():
            for log in logs:
                last_lines = _read_log(log).strip().splitlines()[-1:]
                generic_error = f"error: {_describe_job(job)} failed: {''.join(last_lines)}\nSee {log}"
                causes += re.findall(r"(?ms)^error: .*\S", _read_log(log)) or [generic_error]
        return list(dict.fromkeys(causes))


def describe_results(dag: "DAG", results_directory: str | Path) -> str:
    """The last lines of a finished run: the verdicts, and the paths of the models and the report."""
    results = Path(results_directory).resolve()
    if not any(job.rule.name == REPORT_RULE for job in dag.jobs):
        return f"Results: {results}"
    corpora = sorted(job.wildcards.corpus for job in dag.jobs if job.rule.name == "fit_blend")
    summary = (results / SUMMARY_FILE).read_text(encoding="utf-8").strip()
    model_lines = [f"Model:  {results / corpus / 'model.npz'}" for corpus in corpora]
    return "\n".join([summary, "", *model_lines, f"Report: {results / 'report.html'}"]).lstrip()


def find_messages(log: Path, level: str) -> list[str]:
    """The messages in a log that start with `level`, each with its indented continuation lines."""
    return re.findall(rf"(?m)^{level}: .*(?:\n[ \t].*)*", _read_log(log))


def _read_log(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace") if log.is_file() else ""


def _describe_job(job: "Job") -> str:
    section = job.wildcards.get("corpus") or job.wildcards.get("network")
    return job.rule.name.replace("_", " ").capitalize() + (f" ({section})" if section else "")
