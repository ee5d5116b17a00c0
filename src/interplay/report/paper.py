"""Figures printed in the IMMSBM paper: its Table 1 and sections 4.1, 5.1.1 and 5.2."""

from typing import NamedTuple

#: The columns of Table 1, as metrics.tsv names them.
PAPER_METRICS = ["p_at_10", "max_f1_paper", "auc_paper"]
NAIVE, UPPER_LIMIT = "Naive (test frequency)", "Upper limit"


class PaperCorpus(NamedTuple):
    """The paper's results on one corpus."""

    title: str
    n_clusters: int
    #: "Interactions increase the virality by a factor of ...". The text leaves open if that is V̄ or 1 + V̄.
    impact_factor: float
    entropy: float
    #: The value of each of PAPER_METRICS, by model.
    scores: dict[str, dict[str, float]]


def _label_scores(*rows: tuple[float, float, float]) -> dict[str, dict[str, float]]:
    models = [NAIVE, "MMSBM", "IMMSBM", UPPER_LIMIT]
    return {
        model: dict(zip(PAPER_METRICS, row, strict=True)) for model, row in zip(models, rows, strict=True)
    }


PAPER_CORPORA = {
    "pubmed": PaperCorpus("PubMed", 30, 2.58, 0.320, _label_scores(
        (0.212, 0.160, 0.863), (0.627, 0.393, 0.911), (0.656, 0.411, 0.911), (0.668, 0.450, 0.936))),
    "twitter": PaperCorpus("Twitter", 15, 2.78, 0.324, _label_scores(
        (0.462, 0.147, 0.554), (0.529, 0.254, 0.741), (0.610, 0.349, 0.800), (0.737, 0.748, 0.959))),
    "reddit": PaperCorpus("Reddit", 30, 1.57, 0.561, _label_scores(
        (0.488, 0.164, 0.660), (0.495, 0.177, 0.686), (0.499, 0.181, 0.687), (0.558, 0.582, 0.933))),
    "spotify": PaperCorpus("Spotify", 15, 1.73, 0.364, _label_scores(
        (0.355, 0.088, 0.573), (0.426, 0.167, 0.707), (0.502, 0.228, 0.723), (0.570, 0.607, 0.944))),
}  # fmt: skip
