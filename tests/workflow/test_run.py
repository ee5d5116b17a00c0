"""`interplay run` and plain Snakemake on a user's table: nothing is lost, and nothing is stale."""

import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from run_results import list_differences, read_reproducible_results

from interplay.commands.run import choose_corpus_name
from interplay.commands.workflow import HOME, check_platform
from interplay.io.results import read_result
from interplay.runtime.errors import InputError

USER_FILES = {"visits/tables/mine.docx": "my table", "visits/data.tsv": "my data", "random.py": "1 / 0"}
CORPUS = "visits_results"
uses_study = pytest.mark.xdist_group("study")


def draw_visits(row_count, seed):
    """Four yes/no inputs, of which only a and b together raise the risk."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(2, size=(row_count, 4)), columns=list("abcd"))
    return table.assign(ill=np.where(rng.random(row_count) < 0.1 + 0.8 * table.a * table.b, "yes", "no"))


def build_command(data, out, *options):
    command = [sys.executable, "-m", "interplay", "run", data, "--out", out]
    return [*command, "--inputs", "*", "--outputs", "ill", "--clusters", "2", "--scale", "odds", *options]


def run_command(command, **options):
    return subprocess.run(command, text=True, capture_output=True, timeout=900, **options)


@dataclass
class Study:
    data: Path
    directory: Path
    terminal_text: str = ""
    output: str = ""

    def rerun_workflow(self, *options):
        process = run_command(build_command(self.data, self.directory, *options))
        assert process.returncode == 0, process.stderr
        return process.stderr

    def plan_rules(self, *arguments):
        """The rules that plain Snakemake would run on the study's config."""
        command = [sys.executable, "-P", "-m", "snakemake", "--dry-run", "--snakefile", HOME / "Snakefile"]
        command += ["--configfile", "interplay.yaml", "--config", f"results={self.directory}", *arguments]
        process = run_command(command, cwd=self.directory)
        assert process.returncode == 0, process.stderr
        return set(re.findall(r"(?m)^(?:local)?rule (\w+):", process.stdout))


@pytest.fixture(name="finished_study", scope="module")
def run_study(tmp_path_factory):
    """One run on a terminal with `--out .`, in a directory with braces in its name and the user's files."""
    directory = tmp_path_factory.mktemp("run") / "my {study}"
    for name, text in USER_FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    study = Study(directory / "visits.csv", directory)
    draw_visits(400, seed=0).to_csv(study.data, index=False)
    controller, terminal = pty.openpty()
    command = build_command("visits.csv", ".")
    command.insert(1, "-P")
    with subprocess.Popen(
        command, cwd=directory, stdout=subprocess.PIPE, stderr=terminal, text=True
    ) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(controller, 4096):
                study.terminal_text += chunk.decode(errors="replace")
        study.output = process.stdout.read()
    os.close(controller)
    assert process.returncode == 0, study.terminal_text
    return study


@pytest.fixture(name="study")
def copy_study(finished_study, tmp_path):
    """A copy without .snakemake, whose files all have new modification times."""
    ignore = shutil.ignore_patterns(".snakemake")
    shutil.copytree(finished_study.directory, tmp_path / "copy", ignore=ignore, copy_function=shutil.copy)
    return Study(finished_study.data, tmp_path / "copy")


@pytest.mark.slow
@uses_study
def test_run_shows_one_bar_then_verdict_and_report_path(finished_study):
    assert re.search(rf"Fit blend \({CORPUS}\).* \d+/\d+ jobs", finished_study.terminal_text)
    assert "\n" not in finished_study.terminal_text
    assert finished_study.output.startswith("Combinations matter.")
    assert "odds scale" in finished_study.output
    assert finished_study.output.splitlines()[-1] == f"Report: {finished_study.directory}/report.html"
    assert "Finished jobid" in (finished_study.directory / ".snakemake/interplay.log").read_text()


@pytest.mark.slow
@uses_study
def test_benchmark_measures_the_job_itself(finished_study):
    benchmark = read_result(finished_study.directory / CORPUS / "benchmarks/fit_blend.tsv")
    assert benchmark["max_rss"].item() > 50  # A process that has loaded no library takes about 15 MB.


@pytest.mark.slow
@uses_study
def test_run_leaves_users_files_unchanged(finished_study):
    assert {name: (finished_study.directory / name).read_text() for name in USER_FILES} == USER_FILES


@pytest.mark.slow
@uses_study
def test_copied_study_is_reused_until_its_seed_changes(study):
    # The config holds the new path.
    assert study.plan_rules() <= {"record_provenance", "write_report", "all"}
    assert {"split_corpus", "test_interactions", "fit_blend"} <= study.plan_rules("seed=1")


@pytest.mark.slow
@uses_study
def test_data_replaced_by_older_file_is_read_again(finished_study):
    original = finished_study.data.read_bytes()
    try:
        finished_study.data.write_bytes(original.replace(b"yes", b"YES"))
        os.utime(finished_study.data, (1e9, 1e9))
        assert {"read_table", "fit_blend", "write_report"} <= finished_study.plan_rules()
    finally:
        finished_study.data.write_bytes(original)
    assert finished_study.plan_rules() == set()


@pytest.mark.slow
@uses_study
@pytest.mark.parametrize("name", ["clusters.tsv", "tables/my names.tsv"])
def test_cluster_names_inside_the_study_are_kept_and_used(study, name):
    names_path, text = study.directory / CORPUS / name, "cluster\tname\n0\tmy own name\n"
    names_path.write_text(text)
    progress = study.rerun_workflow("--cluster-names", names_path)
    assert names_path.read_text() == text
    assert "my own name" in (study.directory / "report.html").read_text()
    assert "Describe clusters" in progress
    assert "Fit" not in progress


@pytest.mark.slow
@uses_study
def test_study_without_manifest_is_backed_up_and_recomputed_identically(study, finished_study):
    shutil.rmtree(study.directory / ".interplay")
    (study.directory / CORPUS / "pairs.tsv").write_text("my notes")
    (study.directory / CORPUS / "metrics.tsv").write_text("from release 0.1.0")
    (study.directory / CORPUS / "tables/mine.docx").write_text("my table")
    assert "backup" in study.rerun_workflow("--cores", "1")
    [backup] = study.directory.glob(f"backup/*/{CORPUS}")
    assert (backup / "pairs.tsv").read_text() == "my notes"
    assert (backup / "metrics.tsv").read_text() == "from release 0.1.0"
    assert (study.directory / CORPUS / "tables/mine.docx").read_text() == "my table"
    actual, expected = (
        read_reproducible_results(item.directory / CORPUS) for item in (study, finished_study)
    )
    assert list_differences(actual, expected) == []


@pytest.mark.slow
def test_every_outcome_kind_reaches_the_report(tmp_path, snakemake):
    rng, table = np.random.default_rng(1), draw_visits(400, seed=1)
    table.groupby(list(table)).size().rename("n").mul(1000).reset_index().to_csv(
        tmp_path / "n.csv", index=False
    )
    table["age"] = rng.normal(50, 10, len(table))
    table["dose"] = 3 * table.a * table.b + table.age / 10 + rng.normal(size=len(table))
    table["rash"], table["nausea"] = (table.ill == "yes").astype(int), rng.binomial(1, 0.1, len(table))
    table.to_csv(tmp_path / "table.csv", index=False)
    sources = {
        "counted": {"path": "n.csv", "outputs": ["ill"], "count": "n"},
        "numeric": {"path": "table.csv", "outputs": ["dose"], "covariates": ["age"]},
        "events": {"path": "table.csv", "outputs": ["rash", "nausea"]},
    }
    overlay = {
        "corpora": list(sources),
        "networks": [],
        "split": {"by": "record"},
        "corpus_settings": {
            name: {"source": {"kind": "table", "inputs": list("abcd"), **source}, "clusters": 2}
            for name, source in sources.items()
        },
    }
    del overlay["corpus_settings"]["events"]["clusters"]  # This one takes the automatic grid.
    assert f"Report: {tmp_path}/results/report.html" in snakemake(tmp_path, overlay).stdout
    tests = {name: read_result(tmp_path / f"results/{name}/interaction_test.tsv").iloc[0] for name in sources}
    assert [test["outcome_kind"] for test in tests.values()] == ["binary", "numeric", "multilabel"]
    assert [test["records"] for test in tests.values()] == [400_000, 400, 400]
    selection = read_result(tmp_path / "results/events/selection.tsv")
    assert selection["clusters"].tolist() == [1, 2, 3, 4, 6, 8]
    strongest = read_result(tmp_path / "results/numeric/combinations.tsv").iloc[0]
    assert (strongest["input_1"], strongest["input_2"]) == ("a", "b")
    assert strongest["low"] < 3 < strongest["high"]


@pytest.mark.slow
def test_failure_shows_only_its_cause(tmp_path):
    draw_visits(20, seed=0).drop(columns="ill").to_csv(tmp_path / "visits.csv", index=False)
    process = run_command(build_command("visits.csv", "study"), cwd=tmp_path)
    assert (process.returncode, process.stdout) == (1, "")
    assert re.fullmatch(r"Read table \(visits\)\nerror: .*visits\.csv.*ill.*\n", process.stderr)


@pytest.mark.parametrize(
    ("out", "message"),
    [("visits.csv/study", "cannot create a file in"), (".", "report.html, which Interplay did not write")],
)
def test_unusable_output_is_refused_before_any_job(tmp_path, out, message):
    draw_visits(20, seed=0).to_csv(tmp_path / "visits.csv", index=False)
    (tmp_path / "report.html").write_text("my report")
    process = run_command(build_command("visits.csv", out), cwd=tmp_path)
    assert process.returncode == 1
    assert re.fullmatch(rf"error: .*{message}.*\n", process.stderr)
    assert (tmp_path / "report.html").read_text() == "my report"


@pytest.mark.parametrize(
    ("file_name", "expected"), [("my data.csv.gz", "my_data"), ("logs.csv", "logs_results")]
)
def test_corpus_is_named_after_its_file(tmp_path, file_name, expected):
    assert choose_corpus_name(Path(file_name), tmp_path) == expected


def test_windows_error_names_wsl(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError, match=r"\A[^\n]*Windows[^\n]*WSL[^\n]*\Z"):
        check_platform()
