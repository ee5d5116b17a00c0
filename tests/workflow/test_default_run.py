"""The workflow on config.yaml, and what each kind of change would run again."""

import os
import re
import shutil
from collections import Counter

import pytest

from interplay.io.results import read_result
from interplay.sources.example import PLANTED_PAIRS

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("default_run")]

FIT_RULES = {"validate_clusters", "fit_restarts", "score_fit"}


def test_run_ends_with_verdict_real_study_and_report_path(default_run):
    page = default_run.root / "results/report.html"
    assert "synthetic" in page.read_text().lower()
    assert "Combinations matter." in default_run.output
    assert default_run.output.splitlines()[-1] == f"Report: {page}"
    assert "jobid" not in default_run.output
    [config] = re.findall(r"snakemake --cores all --configfile (\S+)", default_run.output)
    assert (default_run.root / config).is_file()


def test_planted_pairs_rank_first_with_their_sign(default_run):
    pairs = read_result(default_run.root / "results/example/pairs.tsv").head(len(PLANTED_PAIRS))
    assert {(row.input_1, row.input_2, row.output, row.lift > 1) for row in pairs.itertuples()} == {
        (*sorted(pair), output, factor > 1) for *pair, output, factor in PLANTED_PAIRS
    }


def test_selected_cluster_count_is_inside_the_grid(default_run):
    selection = read_result(default_run.root / "results/example/selection.tsv").query("order == 2")
    assert (
        selection["clusters"].min()
        < selection.query("final")["clusters"].item()
        < selection["clusters"].max()
    )


def test_touched_files_rerun_nothing_even_without_snakemake_metadata(default_run):
    shutil.rmtree(default_run.root / ".snakemake")
    # The reverse of the order in which they were written: every input is then newer than its outputs.
    for path in [*(default_run.root / "src").rglob("*.py"), *(default_run.root / "results").rglob("*")]:
        modified = 4e9 - path.stat().st_mtime
        os.utime(path, (modified, modified))
    assert default_run.plan_jobs() == []


def test_new_cluster_count_runs_only_its_own_fits(default_run, tmp_path):
    grid = read_result(default_run.root / "results/example/selection.tsv")["clusters"].tolist()
    (tmp_path / "more.yaml").write_text(f"fit: {{clusters: {[*grid, 7]}}}")
    jobs = default_run.plan_jobs("--configfile", tmp_path / "more.yaml")
    fits = [(rule, wildcards) for rule, wildcards in jobs if rule in FIT_RULES]
    assert Counter(rule for rule, _ in fits) == dict.fromkeys(FIT_RULES, 2)  # MMSBM and IMMSBM
    assert all("clusters=7" in wildcards for _, wildcards in fits)
    rules = {rule for rule, _ in jobs}
    assert {"select_model", "fit_blend", "write_report"} <= rules
    assert not rules & {"split_corpus", "count_tuples", "test_interactions"}


@pytest.mark.parametrize(
    ("edited_file", "rerun_rules", "reused_rules"),
    [
        ("report/style.py", {"draw_paper_figures", "write_report"}, {"fit_blend", "test_interactions"}),
        ("report/templates/page.css", {"write_report"}, {"draw_paper_figures", "fit_blend"}),
        (
            "blockmodel/em.py",
            {"fit_blend", "test_interactions"},
            {"generate_example", "cross_validate_network"},
        ),
        ("corpus/splitting.py", {"split_corpus", "test_interactions"}, {"cross_validate_network"}),
    ],
)
def test_edit_reruns_exactly_the_jobs_that_import_it(default_run, edited_file, rerun_rules, reused_rules):
    with default_run.edit_source(edited_file):
        rules = default_run.count_planned_rules().keys()
    assert rules & (rerun_rules | reused_rules) == rerun_rules


def test_renamed_module_reruns_its_importers(default_run):
    path = default_run.root / "src/interplay/interactions/measures.py"
    renamed_path = path.rename(path.with_stem("renamed"))
    try:
        rules = default_run.count_planned_rules()
    finally:
        renamed_path.rename(path)
    assert "measure_interactions" in rules
    assert "split_corpus" not in rules
