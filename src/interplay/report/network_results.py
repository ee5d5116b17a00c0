"""The result tables of a network study, and its findings."""

import pandas as pd

from interplay.report.results import Results
from interplay.settings.networks import CONTROL_MODEL

NETWORK_METRICS = {
    "node_accuracy": "Node accuracy",
    "node_f1": "Node F1",
    "edge_accuracy": "Edge accuracy",
    "relay_f1": "Relay F1",
    "psc": "PSC",
    "train_seconds": "Training (s)",
}
NETWORK_MODELS = {
    "spin": "SPIN",
    "spin_shuffled": "SPIN, shuffled graph",
    "spin_accuracy": "SPIN, tuned for accuracy",
    "spin_paper": "SPIN, paper's formulation",
    "spin_activation": "SPIN, activation mode",
    "spin_sdp": "SPIN, SDP inference",
    "spin_exponential": "SPIN, exponential loss",
    "spin_diffusion": "SPIN, diffusion loss",
    "svm": "SVM",
    "mmcrf": "MMCRF",
    "ridge": "Ridge",
    "frequency": "Node frequency",
    "empty": "Empty response",
    "count": "Plain counting",
    "icm_em": "ICM-EM",
    "netrate": "NetRate",
}
SIMPLE_MODELS = ["ridge", "frequency", "svm"]
SIGNIFICANCE_LEVEL = 0.05
METRIC_PHRASES = {"node_f1": "node F1", "relay_f1": "relay F1"}


class NetworkResults(Results):
    @property
    def measured(self) -> pd.DataFrame:
        """The rows of metrics.tsv that are not quoted from the paper, by model."""
        return self["metrics"].query("origin == 'measured'").set_index("model")

    def get_difference(self, model: str, metric: str) -> pd.Series:
        """SPIN's `difference` from `model`, with the `low` and `high` ends of its 95% interval."""
        return self["differences"].set_index(["model", "metric"]).loc[model, metric]


def describe_network(results: NetworkResults) -> list[str]:
    """The findings as sentences, the headline first."""
    spin = results.measured.loc["spin"]
    published_f1 = results["metrics"].query("origin == 'paper' and model == 'spin'")["node_f1"]
    quotation = "".join(f"; the paper: {f1:.1f}%" for f1 in published_f1)
    sentences = [
        f"SPIN finds the responding nodes with an F1 of {spin['node_f1']:.1f}% "
        f"(standard deviation over folds {spin['node_f1_sd']:.1f}{quotation}).",
        _describe_correlation(results.summary["neighbour_correlation"]),
        _describe_control(results),
    ]
    simple_scores = results.measured.filter(SIMPLE_MODELS, axis="index")
    if len(simple_scores):
        clauses = [
            _describe_difference(results, simple_scores[metric].idxmax(), metric) for metric in METRIC_PHRASES
        ]
        sentences.append(f"Against the best simple model, it {'; it '.join(clauses)}.")
    precisions = results["precision"].query("origin == 'measured' and top_percent == 10")
    precisions = precisions.set_index("method")["precision"]
    if len(precisions) > 1:
        baseline = precisions.drop("spin").idxmax()
        sentences.append(
            f"In ranking arcs, its Precision@10% is {precisions['spin']:.1f}, against "
            f"{precisions[baseline]:.1f} for the best other method ({NETWORK_MODELS[baseline]})."
        )
    return sentences


def _describe_correlation(correlation: dict[str, float]) -> str:
    is_significant = correlation["p_value"] <= SIGNIFICANCE_LEVEL
    verdict = "Responses follow" if is_significant else "There is no evidence that responses follow"
    return (
        f"{verdict} the network: neighbours’ activity has a mean correlation of "
        f"{correlation['observed']:z.2f}, against {correlation['shuffled']:z.2f} with the nodes shuffled "
        f"(p = {correlation['p_value']:.3f})."
    )


def _describe_control(results: NetworkResults) -> str:
    difference = results.get_difference(CONTROL_MODEL, "node_f1")
    verdict = "The network helps" if difference["low"] > 0 else "There is no evidence that the network helps"
    return (
        f"{verdict} SPIN to predict which nodes respond: against a shuffled graph, node F1 differs by "
        f"{difference['difference']:+z.1f} points "
        f"(95% interval {difference['low']:+z.1f} to {difference['high']:+z.1f})."
    )


def _describe_difference(results: NetworkResults, model: str, metric: str) -> str:
    difference = results.get_difference(model, metric)
    verb = "leads" if difference["low"] > 0 else "trails" if difference["high"] < 0 else "only ties"
    spin_score, other_score = results.measured.loc[["spin", model], metric]
    return f"{verb} in {METRIC_PHRASES[metric]} ({spin_score:.1f}, {NETWORK_MODELS[model]} {other_score:.1f})"
