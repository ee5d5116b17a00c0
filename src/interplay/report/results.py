"""The result tables of a finished run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.io.files import read_json
from interplay.io.results import read_result
from interplay.report.catalog import shows_paper
from interplay.report.paper import PAPER_CORPORA, PaperCorpus
from interplay.report.scan_tables import SCAN_TABLES, ScanTables

#: The columns that are read as text, whatever their values look like.
LABEL_COLUMNS = [
    *(f"{prefix}_{index}" for prefix in ("input", "column") for index in range(1, 5)),
    *("input", "output", "top_output", "name", "typical_members", "pattern", "notes"),
    *("source", "target", "action", "node", "parent"),
]
NO_INTERACTION = "Blend with no interaction"
METRIC_TITLES = {
    "p_at_10": "P@10",
    "max_f1_paper": "Max-F1",
    "auc_paper": "AUC",
    "perplexity": "Perplexity",
    "hit_at_1": "Hit@1",
    "hit_at_10": "Hit@10",
    "reciprocal_rank": "MRR",
    "pair_perplexity": "Pair perplexity",
    "max_f1_full": "Max-F1, full",
    "auc_full": "AUC, full",
}


@dataclass
class Results:
    """One directory of results. `results["metrics"]` reads its metrics.tsv, once."""

    directory: Path

    def __post_init__(self) -> None:
        self.directory = Path(self.directory)
        self.name = self.directory.resolve().name
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, table_name: str) -> pd.DataFrame:
        if table_name not in self._tables:
            self._tables[table_name] = read_result(self.directory / f"{table_name}.tsv", LABEL_COLUMNS)
        return self._tables[table_name]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return read_json(self.directory / "summary.json")

    @property
    def title(self) -> str:
        """The name, marked if the data are synthetic."""
        return f"{self.name} (synthetic data)" if self.summary["synthetic"] else self.name


@dataclass
class CorpusResults(Results):
    """The results of one corpus.

    Parameters
    ----------
    directory : Path
        The corpus's directory below the run's results.
    paper_name : str, optional
        The corpus's `paper` setting.
    source_kind : str
        The `kind` of the corpus's source.
    """

    paper_name: str | None = None
    source_kind: str = "table"

    @property
    def paper(self) -> PaperCorpus | None:
        """The paper's figures for this corpus, if it names one of the paper's."""
        return PAPER_CORPORA.get(self.paper_name or "")

    @property
    def shows_paper(self) -> bool:
        """Whether the report includes the paper's tables, figures and claims."""
        return shows_paper(self.paper_name, self.source_kind)

    @property
    def has_published_estimates(self) -> bool:
        """Whether the source supplies published_estimates.tsv."""
        return self.source_kind == "omicron"

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of evaluation.json."""
        return read_json(self.directory / "evaluation.json")

    @cached_property
    def interpretation(self) -> dict[str, Any]:
        """The content of interpretation.json."""
        return read_json(self.directory / "interpretation.json")

    @cached_property
    def scan(self) -> ScanTables:
        """The tables of the interaction test."""
        return ScanTables.from_mapping({name: self[name] for name in SCAN_TABLES})

    @property
    def selected_fits(self) -> pd.DataFrame:
        """The selected row of selection.tsv for each order, indexed by order."""
        fits = self["selection"]
        return fits[fits["chosen"]].set_index("order")

    @cached_property
    def selected_metrics(self) -> pd.DataFrame:
        """The metrics of the baselines, and of each block model at its selected cluster count."""
        metrics = self["metrics"].fillna({"runs": ""})
        is_selected = metrics["clusters"] == metrics["order"].map(self.selected_fits["clusters"])
        return metrics[is_selected | metrics["order"].isna()]

    @property
    def cluster_matrix(self) -> NDArray[np.float64]:
        """V_kl, of shape (n_clusters, n_clusters)."""
        cells = self["cluster_interactions"]
        return cells.pivot(index="cluster_1", columns="cluster_2", values="v").to_numpy(float)

    def get_scores(self, model: str, column: str = "value") -> pd.Series:
        """Return the "value" or "deviation" of one model by metric; for a block model, over its seeds."""
        rows = self.selected_metrics
        is_match = (rows["model"] == model) & rows["runs"].isin(["mean", ""])
        return rows[is_match].set_index("metric")[column]

    def compare_published(self) -> pd.DataFrame:
        """Join the pairs of published_estimates.tsv to ours, whose column `published` holds theirs."""
        pairs = self.scan.combinations[self.scan.combinations["order"] == 2]
        published = self["published_estimates"].rename(columns={"estimate": "published"})
        swapped = published.rename(columns={"input_1": "input_2", "input_2": "input_1"})
        return pairs.merge(pd.concat([published, swapped]), on=["input_1", "input_2"])
