"""A methods paragraph for one corpus, with its references."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from interplay.report.findings import ORDER_NOUNS, SCALES
from interplay.report.formatting import format_count, join_words
from interplay.report.results import CorpusResults
from interplay.report.scan_tables import FALSE_DISCOVERY_RATE, ScanTables

#: Each reference, under the text that cites it.
REFERENCES = {
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
        "approach to multiple testing. Journal of the Royal Statistical Society B 57(1), 289–300."
    ),
    "Dey et al. 2017": (
        "Dey R, Schmidt EM, Abecasis GR, Lee S (2017). A fast and accurate algorithm to test for binary "
        "phenotypes and its application to PheWAS. American Journal of Human Genetics 101(1), 37–49."
    ),
    "Firth 1993": "Firth D (1993). Bias reduction of maximum likelihood estimates. Biometrika 80(1), 27–38.",
    "Moulana et al. 2022": (
        "Moulana A, Dupic T, Phillips AM, et al. (2022). Compensatory epistasis maintains ACE2 affinity in "
        "SARS-CoV-2 Omicron BA.1. Nature Communications 13, 7011."
    ),
    "Poux-Médard et al. 2021": (
        "Poux-Médard G, Velcin J, Loudcher S (2021). Information interactions in outcome prediction: "
        "quantification and interpretation using stochastic block models. RecSys 2021."
    ),
    "Simes 1986": (
        "Simes RJ (1986). An improved Bonferroni procedure for multiple tests of significance. Biometrika "
        "73(3), 751–754."
    ),
}
VERSIONED_PACKAGES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "scikit-learn": "scikit-learn"}
UNIT_SENTENCES = {
    "record": "Records were treated as independent.",
    "group": "Variances were clustered by group.",
    "run": "Variances were clustered by blocks of consecutive records.",
}
#: The parts of the global test, by the column of interaction_test.tsv that holds each one's p-value.
GLOBAL_TESTS = {
    "p_scan": "Simes' test over the combinations (Simes 1986)",
    "p_columns": "Simes' test over the sets of columns",
    "p_weak": "a cross-fitted test of many weak interactions",
}
RATIO_SENTENCES = (
    "Small p-values use a saddlepoint approximation (Dey et al. 2017). An estimate is the factor by which a "
    "combination multiplies the odds under the null, with a 95% confidence interval; combinations in the "
    "model were estimated by penalised likelihood (Firth 1993)."
)
DIFFERENCE_SENTENCES = (
    "An estimate is the amount that a combination adds to the mean under the null, with a "
    "heteroscedasticity-robust 95% confidence interval."
)


class Methods(NamedTuple):
    """A paragraph, and the references that it cites."""

    paragraph: str
    references: list[str]


def build_methods(results: CorpusResults, provenance: Mapping[str, Any], covariates: list[str]) -> Methods:
    """Describe the analysis of one corpus, from the run's `provenance` and the names of its `covariates`."""
    versions, seed = provenance["versions"], provenance["config"]["seed"]
    libraries = [
        f"{title} {versions[name]}" for name, title in VERSIONED_PACKAGES.items() if name in versions
    ]
    records = format_count(results.scan.tests["records"].iloc[0], "record")
    if results.summary["synthetic"]:
        records += " of synthetic data"
    elif results.has_published_estimates:
        records += " of Moulana et al. 2022"
    software = f"Interplay {versions['interplay']} ({', '.join(libraries)}; seed {seed})"
    test_records = format_count(results.summary["test_records"], "held-out record")
    sentences = [
        f"We analysed {records} with {software}.",
        *_describe_scan(results.scan, covariates),
        "Inputs were clustered with an interacting mixed-membership stochastic block model (Poux-Médard et "
        f"al. 2021), and prediction was scored on {test_records}.",
    ]
    paragraph = " ".join(sentences)
    return Methods(
        paragraph, [reference for citation, reference in REFERENCES.items() if citation in paragraph]
    )


def _describe_scan(scan: ScanTables, covariates: list[str]) -> list[str]:
    tests = scan.tests[scan.tests["tests"] > 0]
    if tests.empty:
        return ["No combination of inputs had enough records to be tested."]
    orders = join_words([ORDER_NOUNS[order][1] for order in tests["order"]])
    scale_title, _ = SCALES[tests["scale"].iloc[0]]
    global_tests = [
        description for column, description in GLOBAL_TESTS.items() if tests[column].notna().any()
    ]
    global_test = (
        global_tests[0]
        if len(global_tests) == 1
        else f"a weighted Bonferroni combination of {join_words(global_tests)}"
    )
    adjustment = f", adjusted for {join_words(covariates)}" if covariates else ""
    return [
        f"We tested {orders} of inputs for interaction ({format_count(tests['tests'].sum(), 'score test')}), "
        f"against a regression on all inputs that has no interaction on the {scale_title} scale{adjustment}.",
        "Bonferroni-significant combinations entered the model by forward selection, and each combination "
        "was tested given the others.",
        UNIT_SENTENCES[tests["unit"].iloc[0]],
        RATIO_SENTENCES if scan.is_ratio else DIFFERENCE_SENTENCES,
        f"The false discovery rate was controlled at {FALSE_DISCOVERY_RATE:.0%} (Benjamini and Hochberg "
        "1995).",
        f"The global test was {global_test}.",
        *scan.notes,
    ]
