"""Input functions of the corpus rules: which fits and result files each corpus needs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from interplay.report.catalog import INTERACTION_FIGURES, PAPER_FIGURES, shows_paper
from interplay.settings.study import CorpusSettings, WorkflowConfig
from interplay.workflow.rule_functions import require_input_files

#: In place of a cluster count: the one that the validation scores select.
SELECTED = "selected"
INTERACTION_TABLES = ("interaction_test", "combinations", "pairs", "columns", "cells")
INTERPRETATION_TABLES = ("inputs", "memberships", "cluster_interactions")

#: For each target, the files of every corpus and the further files of the full analysis.
TARGET_FILES = {
    "prepare": (["data.tsv", "order2/observations.npz"], []),
    "fit": (["selection.tsv", "restarts.tsv", "traces.tsv", "chosen/order2.npz", "model.npz"], []),
    "evaluate": (["prediction.tsv", "calibration.tsv", "evaluation.json"], ["metrics.tsv"]),
    "interpret": (
        [f"{name}.tsv" for name in INTERACTION_TABLES],
        ["interpretation.json", *(f"{name}.tsv" for name in INTERPRETATION_TABLES)],
    ),
    "figures": (
        [f"figures/{name}.png" for name in INTERACTION_FIGURES],
        [f"figures/{name}.png" for name in PAPER_FIGURES],
    ),
}


class CorpusJobs:
    """The paths that the rules of a corpus read.

    Parameters
    ----------
    study : WorkflowConfig
    results, staged : str
        The results directory, and the one from which files are published to it.
    checkpoints : Checkpoints
        Snakemake's global of that name.
    """

    def __init__(self, study: WorkflowConfig, results: str, staged: str, checkpoints: Any) -> None:
        self.study, self.results, self.staged, self.checkpoints = study, results, staged, checkpoints

    def get_settings(self, wildcards: Any) -> CorpusSettings:
        return self.study.corpus_settings[wildcards.corpus]

    def shows_paper(self, corpus: str) -> bool:
        settings = self.study.corpus_settings[corpus]
        return shows_paper(settings.paper, settings.source.kind)

    def has_full_analysis(self, corpus: str) -> bool:
        """Whether every cluster count is fitted and scored, with MMSBM and virality, as in the paper."""
        return self.study.full_analysis or self.study.selection != "held_out" or self.shows_paper(corpus)

    def list_target_files(self, target: str, corpus: str | None = None) -> list[str]:
        """The files that a target such as "fit" stands for, of one corpus or of all."""
        common_files, full_files = TARGET_FILES[target]
        paths = []
        for name in [corpus] if corpus else self.study.corpora:
            kind = self.study.get_source(name).kind
            files = common_files + (full_files if self.has_full_analysis(name) else [])
            if (target, kind) == ("evaluate", "released"):
                files.append("follow_up.tsv")
            paths += [f"{self.results}/{name}/{file}" for file in files]
            if target == "interpret":
                paths.append(f"{self.staged}/{name}/clusters.tsv")
        return paths

    def list_tables(self, corpus: str) -> list[str]:
        """Every table and summary of a corpus, from which its figures and its part of the report are made."""
        targets = ("prepare", "fit", "evaluate", "interpret")
        paths = [path for target in targets for path in self.list_target_files(target, corpus)]
        if self.study.get_source(corpus).kind == "omicron":
            paths.append(f"{self.results}/{corpus}/published_estimates.tsv")
        return [path for path in paths if not path.endswith(".npz")]

    def list_report_inputs(self) -> list[str]:
        paths = []
        for corpus in self.study.corpora:
            paths += self.list_tables(corpus)
            if self.shows_paper(corpus):
                paths += [f"{self.results}/{corpus}/figures/{name}.png" for name in PAPER_FIGURES]
        return paths

    def list_default_figures(self) -> list[str]:
        """The figure files that the default target adds to those that the report shows."""
        return self.list_target_files("figures") if self.study.full_analysis else []

    def list_data_files(self) -> list[str]:
        """The user's tables, whose checksums go into the provenance."""
        sources = map(self.study.get_source, self.study.get_corpora("table"))
        return require_input_files(path for source in sources for path in source.files)

    def select_user_file(self, key: str) -> Callable[[Any], list[str]]:
        """An input function for the file that a corpus's setting names, if it names one."""

        def list_inputs(wildcards: Any) -> list[str]:
            path = getattr(self.get_settings(wildcards), key)
            return require_input_files([] if path in (None, "released") else [path])

        return list_inputs

    def list_validations(self, wildcards: Any) -> list[str]:
        """The validation scores of the job's order and cluster count; of all, where it has none."""
        is_one_count = wildcards.get("clusters", SELECTED) != SELECTED
        grid = [wildcards.clusters] if is_one_count else self._get_grid(wildcards)
        return [f"{directory}/validation.json" for directory in self._list_fit_directories(wildcards, grid)]

    def list_batches(self, wildcards: Any) -> list[str]:
        """The batches of restarts of the job's order and cluster count; of all, where it has none."""
        if wildcards.get("clusters"):
            grid = [wildcards.clusters]
        else:
            grid = self._get_grid(wildcards) if self.has_full_analysis(wildcards.corpus) else [SELECTED]
        directories = self._list_fit_directories(wildcards, grid)
        batches = self.study.fit.list_batches()
        return [f"{directory}/restarts{batch}.npz" for directory in directories for batch in batches]

    def list_fit_scores(self, wildcards: Any) -> list[str]:
        directories = self._list_fit_directories(wildcards, self._get_grid(wildcards))
        return [f"{directory}/metrics.tsv" for directory in directories]

    def _get_grid(self, wildcards: Any) -> list[Any]:
        settings = self.get_settings(wildcards)
        fixed_count = settings.clusters
        if fixed_count and not self.has_full_analysis(wildcards.corpus):
            return [fixed_count]
        grid = settings.default_grid if self.study.fit.clusters == "auto" else self.study.fit.clusters
        if grid is None:
            grid_path = self.checkpoints.build_cluster_grid.get(corpus=wildcards.corpus).output[0]
            grid = json.loads(Path(grid_path).read_bytes())
        return sorted({*grid, fixed_count} - {None})

    def _list_fit_directories(self, wildcards: Any, grid: list[Any]) -> list[str]:
        if wildcards.get("order"):
            orders = {wildcards.order}
        else:  # The clusters come from the model of pairs, and the paper compares it with MMSBM.
            orders = {2, *self.study.fit.orders}
            if self.has_full_analysis(wildcards.corpus):
                orders.add(1)
        return [
            f"{self.results}/{wildcards.corpus}/order{order}/T{count}"
            for order in sorted(orders)
            for count in grid
        ]
