"""The tables that set a corpus beside the IMMSBM paper."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from interplay.blockmodel.fitted import get_model_name
from interplay.report.claims import evaluate_claims
from interplay.report.paper import NAIVE, PAPER_CORPORA, PAPER_METRICS, UPPER_LIMIT
from interplay.report.results import METRIC_TITLES, NO_INTERACTION, CorpusResults
from interplay.report.table import DEVIATION_SUFFIX, Table, select_columns

RUN_TITLES = {"mean": "mean of seeds", "best": "best run", "average": "runs averaged"}
TABLE1_NOTE = (
    "Mean ± standard deviation over up to ten seeds. Max-F1 and AUC count only the outputs seen with a test "
    "pair. The authors released no evaluation script, so these are our readings of their metrics."
)
IMPACT_NOTE = (
    "The paper's text gives a factor by which interactions increase virality, and does not say whether that "
    "is V̄ or 1 + V̄."
)


def build_paper_tables(results: CorpusResults) -> dict[str, Table]:
    """Build the tables of a corpus for which `shows_paper` is true, by file name."""
    tables = {
        "table1": build_table1(results),
        "predictors": build_predictor_table(results),
        "claims": build_claim_table(results),
        "measures": build_measure_table(results),
    }
    if results.source_kind == "released":
        tables["follow_up"] = build_follow_up_table(results)
    return tables


def build_comparison_tables(corpora: Sequence[CorpusResults]) -> dict[str, Table]:
    """Build Table 1 and the entropies over several `corpora`, each of which names a `paper`."""
    scores = {corpus.title: build_table1(corpus).frame for corpus in corpora}
    frame = pd.concat(scores, names=["Corpus"]).reset_index("Corpus")
    measures = [
        {
            "Corpus": corpus.title,
            "Clusters": len(corpus["clusters"]),
            "Clusters, paper": corpus.paper.n_clusters,
            "Mean entropy": corpus.interpretation["entropy"],
            "Mean entropy, paper": corpus.paper.entropy,
            "V̄": corpus.interpretation["v_bar"],
            "Factor, paper": corpus.paper.impact_factor,
        }
        for corpus in corpora
        if corpus.paper
    ]
    formats = {"V̄": ",.2f", "Factor, paper": ".2f"}
    return {
        "table1": Table("Test scores beside the paper's Table 1", frame, TABLE1_NOTE),
        "measures": Table(
            "Entropy and impact beside the paper's", pd.DataFrame(measures), IMPACT_NOTE, formats
        ),
    }


def build_table1(results: CorpusResults) -> Table:
    """P@10, max-F1 and AUC of each model, with the paper's where the corpus names one."""
    fits, paper = results.selected_fits, results.paper
    rows = []
    for model in [NAIVE, *map(get_model_name, fits.index), NO_INTERACTION, UPPER_LIMIT]:
        row: dict[str, Any] = {"Model": model}
        values, deviations = results.get_scores(model), results.get_scores(model, "deviation")
        for metric in PAPER_METRICS:
            title = METRIC_TITLES[metric]
            row |= {title: values[metric], title + DEVIATION_SUFFIX: deviations[metric]}
            if paper and model in paper.scores:
                row[f"{title}, paper"] = paper.scores[model][metric]
        rows.append(row)
    counts = ", ".join(f"{get_model_name(order)} {count}" for order, count in fits["clusters"].items())
    note = f"{TABLE1_NOTE} Clusters: {counts}."
    if (fits["smoothing"] > 0).any():
        note += " Our block models are smoothed, and the paper's are not."
    if paper:
        note += f" Columns marked paper quote its {paper.title} corpus."
    return Table("Test scores, as in the paper's Table 1", pd.DataFrame(rows), note)


def build_predictor_table(results: CorpusResults) -> Table:
    """Every predictor of metrics.tsv on every metric."""
    scores = results.selected_metrics.pivot(index=["model", "runs"], columns="metric", values="value")
    scores = scores.sort_values("perplexity", kind="stable")
    titles = [f"{model}, {RUN_TITLES[runs]}" if runs else model for model, runs in scores.index]
    frame = select_columns(scores.assign(model=titles), {"model": "Model", **METRIC_TITLES})
    note = (
        "The best perplexity first. Perplexity, hits and mean reciprocal rank are by message, and the rest "
        "by pair; full counts every output of every test pair. Only IMMSBM and the saved model hold "
        "interactions. The naive row and the upper limit see the test records."
    )
    return Table("Every predictor", frame, note, {"Perplexity": ",.2f", "Pair perplexity": ",.2f"})


def build_claim_table(results: CorpusResults) -> Table:
    """The status of each of the paper's claims."""
    frame = pd.DataFrame(
        evaluate_claims(results), columns=["The paper's claim", "Here", "Evidence"], dtype="str"
    )
    return Table("Which of the paper's claims hold", frame, "The thresholds are ours; the paper gives none.")


def build_measure_table(results: CorpusResults) -> Table:
    """V̄ and the mean membership entropy, beside those of the paper's four corpora."""
    measures = results.interpretation
    rows: list[tuple] = [
        ("This data", len(results["clusters"]), measures["v_bar"], None, measures["entropy"])
    ]
    for corpus in PAPER_CORPORA.values():
        rows.append(
            (f"{corpus.title} (paper)", corpus.n_clusters, None, corpus.impact_factor, corpus.entropy)
        )
    frame = pd.DataFrame(rows, columns=["Corpus", "Clusters", "V̄", "Paper's factor", "Mean entropy"])
    return Table("Impact and entropy", frame, IMPACT_NOTE, {"V̄": ",.2f", "Paper's factor": ".2f"})


def build_follow_up_table(results: CorpusResults) -> Table:
    """Precision@1 at orders 1 to 3, beside the figures of the authors' follow-up paper."""
    scores = results["follow_up"]
    models = [get_model_name(order) if order else "Output frequency" for order in scores["order"]]
    titles = {"model": "Model", "precision_at_1": "Precision@1", "published": "Precision@1, paper"}
    note = (
        f"The comparison in the authors' follow-up paper (arXiv 2209.07813), on the same data and their "
        f"{scores['rows'].iloc[0]:,} test rows, with 20 clusters. Ours is smoothed and averages its restarts."
    )
    frame = select_columns(scores.assign(model=models), titles)
    return Table("Orders 1 to 3", frame, note, default_format=".4f")
