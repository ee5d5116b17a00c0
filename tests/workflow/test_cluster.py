"""The SLURM profile, on a real cluster of one node that has no accounting."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from run_results import list_differences, read_reproducible_results

pytestmark = pytest.mark.slow
uses_cluster = pytest.mark.xdist_group("cluster")

ROOT = Path(__file__).parents[2]
OVERLAY = """
networks: []
fit: {clusters: [3], restarts: 20, restarts_per_job: 10}
corpus_settings: {example: {source: {records: 500}}}
"""
# Python runs this as it starts. The first job then needs more than the 1,000 MB that it requests.
SITE_CUSTOMIZATION = """
import sys, time
if "interplay.stages" in sys.orig_argv and "generate_example" in sys.orig_argv:
    allocation = b"x" * 1_200_000_000
    time.sleep(4)
    del allocation
"""


@pytest.fixture(name="cluster_run", scope="module")
def run_on_cluster(checkout, tmp_path_factory, missing):
    """The directory of a run, and the rule, memory and final state of each of its SLURM jobs."""
    if os.geteuid() or not shutil.which("slurmctld"):
        missing("the cluster needs root and the packages that .ci/with-slurm names")
    directory = tmp_path_factory.mktemp("cluster")
    (directory / "sitecustomize.py").write_text(SITE_CUSTOMIZATION)
    (directory / "overlay.yaml").write_text(OVERLAY)
    command = [ROOT / ".ci/with-slurm", "bash", "-c", '"$@" && squeue -h -t all -S i -o "job %k %m %T"', "-"]
    command += [sys.executable, "-m", "snakemake", "fit", "--profile", "workflow/profiles/slurm"]
    command += ["--slurm-init-seconds-before-status-checks", "2", "--directory", directory]
    output = checkout.run_command(
        *command, "--configfile", directory / "overlay.yaml", python_path=[directory]
    )
    return directory, re.findall(r"(?m)^job rule_(\w+?)(?:_wildcards\S*)? (\w+) (\w+)$", output)


@uses_cluster
def test_cluster_results_equal_local_results(checkout, cluster_run, tmp_path):
    directory, jobs = cluster_run
    assert [rule for rule, _, _ in jobs].count("fit_restarts") == 4
    local_options = ["--cores", "2", "--directory", tmp_path, "--configfile", directory / "overlay.yaml"]
    checkout.run_command(sys.executable, "-m", "snakemake", "fit", *local_options)
    expected = read_reproducible_results(tmp_path / "results")
    assert "example/model.npz" in expected
    assert list_differences(read_reproducible_results(directory / "results"), expected) == []


@uses_cluster
def test_cluster_results_are_reused(checkout, cluster_run):
    directory, _ = cluster_run
    assert (
        checkout.plan_jobs("fit", "--directory", directory, "--configfile", directory / "overlay.yaml") == []
    )


@uses_cluster
def test_job_killed_for_memory_is_retried_with_more(cluster_run):
    _, jobs = cluster_run
    attempts = [(memory, state == "COMPLETED") for rule, memory, state in jobs if rule == "generate_example"]
    assert attempts == [("1000M", False), ("2000M", True)]
