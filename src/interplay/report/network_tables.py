"""The tables of one network study."""

import pandas as pd

from interplay.report.network_results import NETWORK_METRICS, NETWORK_MODELS, NetworkResults
from interplay.report.table import Table

INFERENCE_TITLES = {"spin": "Greedy", "spin_activation": "Greedy, activation mode", "spin_sdp": "SDP"}
COLUMN_TITLES = {
    "model": "Model",
    **NETWORK_METRICS,
    **{f"{metric}_sd": f"{title} sd" for metric, title in NETWORK_METRICS.items()},
}
SECONDS_FORMAT = {NETWORK_METRICS["train_seconds"]: ",.2f"}


def build_network_tables(results: NetworkResults) -> dict[str, Table]:
    note = (
        f"Percentages pooled over {results.summary['folds']} folds, ± the standard deviation over folds. "
        "Hyperparameters are chosen inside the training folds."
    )
    scores = _label_models(results["metrics"], NETWORK_MODELS)
    tables = {
        "table1": Table("Scores, as in the paper's Table 1", scores, note, SECONDS_FORMAT, ".1f"),
        "differences": _build_difference_table(results["differences"]),
    }
    if len(results["precision"]):
        tables["table2"] = _build_precision_table(results["precision"])
    if (results["inference"]["origin"] == "measured").sum() > 1:
        note = "The same model with each inference method."
        frame = _label_models(results["inference"], INFERENCE_TITLES)
        tables["inference"] = Table("Greedy against SDP inference", frame, note, SECONDS_FORMAT, ".1f")
    return tables


def format_scores(results: NetworkResults) -> str:
    """The measured scores as aligned text, each with its standard deviation over folds."""
    scores = results.measured
    columns = {metric: scores[metric].map("{:.1f}".format) for metric in NETWORK_METRICS}
    for metric in columns:
        if f"{metric}_sd" in scores:
            columns[metric] += scores[f"{metric}_sd"].map(" ± {:.1f}".format)
    return pd.DataFrame(columns).reset_index().to_string(index=False)


def _build_difference_table(differences: pd.DataFrame) -> Table:
    frame = pd.DataFrame(
        {
            "Model": differences["model"].map(NETWORK_MODELS),
            "Metric": differences["metric"].map(NETWORK_METRICS),
            "SPIN minus model": differences["difference"],
            "Low": differences["low"],
            "High": differences["high"],
        }
    )
    note = "The mean difference over folds, in percentage points, with its 95% interval."
    return Table("SPIN against each model", frame, note, default_format="+z.1f")


def _build_precision_table(curves: pd.DataFrame) -> Table:
    wide = curves.pivot_table("precision", ["method", "origin"], "top_percent", sort=False).reset_index()
    frame = _label_models(wide.rename(columns={"method": "model"}), NETWORK_MODELS)
    frame.columns = [column if isinstance(column, str) else f"{column:.0f}%" for column in frame]
    note = "The percentage of true arcs in the top of each ranking. At 100%, every ranking scores chance."
    return Table("Precision@K, as in the paper's Table 2", frame, note, default_format=".1f")


def _label_models(table: pd.DataFrame, model_titles: dict[str, str]) -> pd.DataFrame:
    """Title the rows and columns, and put each of the paper's rows below the measured one."""
    model_codes, _ = pd.factorize(table["model"])
    table = table.iloc[model_codes.argsort(kind="stable")]
    titles = table["model"].map(model_titles) + table["origin"].map({"measured": "", "paper": " (paper)"})
    return table.assign(model=titles).drop(columns="origin").rename(columns=COLUMN_TITLES)
