"""The tables and the accompanying sentences that the report gives for every corpus."""

from interplay.report.findings import ORDER_NOUNS, SCALES
from interplay.report.formatting import format_count, format_number, format_p_value, join_words
from interplay.report.results import CorpusResults
from interplay.report.scan_tables import FALSE_DISCOVERY_RATE, ScanTables, collect_labels
from interplay.report.table import Formats, Table, select_columns

ESTIMATE_FORMATS = dict.fromkeys(["Odds factor", "Difference", "From", "To"], format_number) | {
    "p": format_p_value,
    "q": format_p_value,
}
CRITERION_TITLES = {"held_out": "held-out likelihood", "aic": "AIC", "elbow": "the elbow"}
SELECTION_RULES = {
    "held_out": "the fewest within one standard error of the best held-out score",
    "aic": "by AIC",
    "elbow": "at the elbow of the training likelihood",
    "fixed": "as the settings fix",
}
#: The metrics of prediction.tsv that suit each kind of outcome.
RANKING_METRICS = {"hit_at_1": "Hit@1", "hit_at_3": "Hit@3", "hit_at_10": "Hit@10", "reciprocal_rank": "MRR"}
RISK_METRICS = {"roc_auc": "ROC AUC", "brier_score": "Brier score", "calibration_error": "Calibration error"}
OUTCOME_METRICS = {
    "binary": RISK_METRICS | {"hit_at_1": "Accuracy"},
    "multiclass": RANKING_METRICS | {"hit_at_1": "Accuracy"},
    "multilabel": RISK_METRICS | RANKING_METRICS,
    "numeric": {"hit_at_1": "Accuracy", "hit_at_3": "Hit@3"},
}


def build_corpus_tables(results: CorpusResults) -> dict[str, Table]:
    """Build the tables of one corpus, by file name."""
    tables = {
        "interaction_test": build_test_table(results.scan),
        "pairs": build_finding_table(results.scan),
        "columns": build_column_table(results.scan),
        "prediction": build_prediction_table(results),
        "clusters": build_cluster_table(results),
        "selection": build_selection_table(results),
        "data": build_data_table(results),
    }
    if results.has_published_estimates:
        tables["published"] = build_published_table(results)
    return tables


def build_test_table(scan: ScanTables) -> Table:
    """The verdict of each order, with the gain in prediction."""
    tests = scan.tests.assign(
        order=[ORDER_NOUNS[order][1].capitalize() for order in scan.tests["order"]],
        scale=scan.tests["scale"].map({name: title for name, (title, _) in SCALES.items()}),
    )
    titles = {"order": "Order", "verdict": "Verdict", "p_value": "p", "scale": "Scale", "tests": "Tests"}
    titles |= {"findings": "Significant", "detectable_effect": "Detectable effect"}
    titles |= {"gain": "Gain", "low": "From", "high": "To"}
    note = (
        "Tests counts each combination once for each output. The gain is how much the combinations improve "
        "held-out prediction, in nats per record with its 95% interval. It measures size, and plays no part "
        "in the verdict."
    )
    formats: Formats = {"p": format_p_value, "Detectable effect": format_number}
    return Table("The global test", select_columns(tests, titles), note, formats, ".4f")


def build_finding_table(scan: ScanTables) -> Table:
    """The significant combinations at every order."""
    titles = {column: column.replace("input_", "Input ") for column in scan.input_columns}
    titles |= {"output": "Output", "records": "Records", "observed": "Observed", "expected": "Expected"}
    titles |= {"estimate": scan.estimate_title, "low": "From", "high": "To", "q_value": "q"}
    note = (
        f"The most significant first, at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}. Expected "
        "assumes no interaction. From and To bound the 95% confidence interval."
    )
    formats = ESTIMATE_FORMATS | {
        "Expected": format_number,
        "Observed": ",.0f" if scan.is_ratio else format_number,
    }
    frame = select_columns(scan.findings, titles)
    return Table("Significant combinations", frame, note, formats)


def build_column_table(scan: ScanTables) -> Table:
    """The joint test of each set of columns of a categorical table."""
    tests = scan.columns.assign(columns=collect_labels(scan.columns, "column").map(" × ".join))
    titles = {"columns": "Columns", "output": "Output", "statistic": "χ²", "df": "df"}
    frame = select_columns(tests, titles | {"p_value": "p", "q_value": "q"})
    note = "Each row tests all the level combinations of its columns at once."
    return Table("Tests of whole columns", frame, note, ESTIMATE_FORMATS | {"χ²": ",.1f", "df": ",.0f"})


def build_published_table(results: CorpusResults) -> Table:
    """Our estimate of each pair beside the published one."""
    titles = {"input_1": "Input 1", "input_2": "Input 2", "estimate": "Estimate", "low": "From", "high": "To"}
    frame = select_columns(results.compare_published(), titles | {"published": "Estimate, paper"})
    note = "The paper's column holds the second-order coefficients of Moulana et al. (2022)."
    return Table("Every pair beside its published estimate", frame, note)


def build_prediction_table(results: CorpusResults) -> Table:
    """The saved model and the baselines, on the metrics that suit the outcome."""
    outcome_kind = results.scan.outcome_kind
    titles = {"model": "Model", "log_loss": "Log loss", **OUTCOME_METRICS[outcome_kind]}
    frame = select_columns(results["prediction"], titles).dropna(axis="columns", how="all")
    note = "On the test records. Log loss is in nats per answer, and lower is better."
    if "Brier score" in frame:
        note += " So are a lower Brier score and calibration error."
    if "Hit@3" in frame:
        note += " Hit@k is how often an answer is among the first k guesses."
    if outcome_kind == "numeric":
        note += " The models predict the outcome's quantile bin."
    return Table(
        "The saved model beside baselines", frame, note, {"Brier score": "#.3g", "Calibration error": "#.3g"}
    )


def build_cluster_table(results: CorpusResults) -> Table:
    """The members, size and stability of each cluster."""
    clusters = results["clusters"]
    titles = {"cluster": "Cluster", "name": "Name", "typical_members": "Typical members", "share": "Share"}
    titles |= {"inputs": "Inputs", "stability": "Stability"}
    if clusters["name"].equals(clusters["typical_members"]):
        del titles["name"]
    note = (
        "Of the best restart of IMMSBM. Inputs counts those that belong mostly to the cluster. Stability is "
        "its mean cosine with its match in the other restarts: 1 if it always comes back."
    )
    formats = {"Share": ".1%", "Stability": ".2f"}
    return Table("What each cluster holds", select_columns(clusters, titles), note, formats)


def build_selection_table(results: CorpusResults) -> Table:
    """The scores of each cluster count, and the criteria that prefer it."""
    fits = results["selection"]
    if results.shows_paper:
        restarts = results["restarts"].groupby(["order", "clusters"])["converged"]
        fits = fits.join(restarts.agg(restart_count="size", converged_count="sum"), on=["order", "clusters"])
    criteria = [
        ", ".join(title for name, title in CRITERION_TITLES.items() if fit[f"by_{name}"])
        for _, fit in fits.iterrows()
    ]
    fits = fits.assign(criteria=criteria, choice=fits["chosen"].map({True: "used", False: ""}))
    titles = {"order": "Order", "clusters": "Clusters", "held_out": "Held-out", "held_out_se": "SE"}
    titles |= {"aic": "AIC", "log_likelihood": "Log-likelihood", "smoothing": "Smoothing"}
    titles |= {"restart_count": "Restarts", "converged_count": "Converged"}
    frame = select_columns(fits, titles | {"criteria": "Best by", "choice": "Choice"})
    note = "Held-out is the mean log-probability of validation answers, taken from the training records."
    formats = {"Held-out": ".4f", "SE": ".4f", "Smoothing": ".3g"}
    return Table("Every fit", frame.dropna(axis="columns", how="all"), note, formats, ",.0f")


def build_data_table(results: CorpusResults) -> Table:
    """The counts of what was read, dropped, merged and sampled."""
    counts = results["data"].astype({"paper": "Int64"}).dropna(axis="columns", how="all")
    frame = select_columns(counts, {"what": "What", "count": "Count", "paper": "Count, paper"})
    return Table("What was read, dropped, merged or sampled", frame)


def describe_sizes(results: CorpusResults) -> list[str]:
    """The counts of records, inputs and outputs that head a corpus's section."""
    counts = results["data"].set_index("what")["count"]
    sizes = [format_count(counts["records"], "record"), format_count(counts["inputs"], "input")]
    outcomes = {
        "binary": "a yes/no outcome",
        "multiclass": f"one of {counts['outputs']:,} outputs per record",
        "multilabel": f"any of {counts['outputs']:,} outputs per record",
        "numeric": "a numeric outcome",
    }
    return [*sizes, outcomes[results.scan.outcome_kind]]


def describe_prediction(results: CorpusResults) -> str:
    """Compare the saved model, which is the first row of prediction.tsv, with the best and worst baseline."""
    scores = results["prediction"].set_index("model")["log_loss"]
    baselines = scores.iloc[1:].dropna()
    records = format_count(results.summary["test_records"], "test record")
    if baselines.empty:
        return f"The {records} hold no output that training has seen, so nothing can be scored."
    return (
        f"On {records}, the saved model has a log loss of {scores.iloc[0]:.3f}. The baselines run from "
        f"{baselines.min():.3f} ({baselines.idxmin()}) to {baselines.max():.3f} ({baselines.idxmax()})."
    )


def describe_selection(results: CorpusResults, criterion: str) -> str:
    """State the cluster count that `criterion` selects at each order, and any reason to doubt it."""
    fits, grid = results.selected_fits, results["selection"]["clusters"]
    sentences = []
    for order, fit in fits.iterrows():
        subject = f"At order {order} it" if len(fits) > 1 else "It"
        sentences.append(
            f"{subject} takes {format_count(fit['clusters'], 'cluster')}, {SELECTION_RULES[criterion]}."
        )
        if fit["at_edge"] and grid.nunique() > 1:
            direction = "larger" if fit["clusters"] == grid.max() else "smaller"
            sentences.append(f"That is the edge of the grid, so a {direction} count may do better.")
        if not fit.get("converged", True):
            sentences.append("Its best restart did not converge.")
    if (fits.index > 1).sum() > 1:
        sentences.append(
            f"Among the orders asked for, validation data chooses order {fits['final'].idxmax()}."
        )
    return " ".join(sentences)


def describe_coverage(results: CorpusResults) -> str:
    """State how much of the test records training never saw."""
    summary = results.summary
    parts = [
        f"{summary[key]:,} with an {side} that training never saw"
        for side, key in [("input", "records_with_unseen_inputs"), ("output", "records_with_unseen_outputs")]
        if summary[key]
    ]
    text = "Every label of the test records occurs in training."
    if parts:
        text = (
            f"The {summary['test_records']:,} test records include {join_words(parts)}; such labels are left "
            f"out of the scores ({format_count(summary['answer_items_left_out'], 'answer item')})."
        )
    if summary.get("share_of_pairs_unseen"):
        text += (
            f" {summary['share_of_pairs_unseen']:.1%} of the distinct test pairs never occur in training, "
            f"which is {summary['share_of_pair_weight_unseen']:.1%} by weight."
        )
    return text
