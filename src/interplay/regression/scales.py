"""The scales on which inputs can be additive. Importing this module loads no heavy library."""

from enum import StrEnum


class Scale(StrEnum):
    """A null hypothesis of no interaction, where η sums the effects of the inputs and covariates."""

    #: logit p = η; softmax for one of several classes.
    ODDS = "odds"
    #: Φ⁻¹(p) = η.
    PROBIT = "probit"
    #: −log(1 − p) = η: noisy-OR, or Bliss independence.
    INDEPENDENT = "independent"
    #: p = η; for a numeric outcome, its mean.
    ADDITIVE = "additive"
    #: log p = η.
    RELATIVE_RISK = "relative_risk"
    #: p is a weighted mean of the inputs' own probabilities.
    AVERAGE = "average"
