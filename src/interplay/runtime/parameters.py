"""Validation of the parameters of estimators and functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from interplay.runtime.errors import InputError


@dataclass(frozen=True)
class Interval:
    """The numbers of `number_type` (`Integral` or `Real`) from `low` to `high`, both included."""

    number_type: type
    low: float
    high: float

    def __str__(self) -> str:
        noun = "an int" if self.number_type is Integral else "a float"
        return f"{noun} in [{self.low}, {self.high}]"


#: For each parameter, its alternatives: an Interval, a type such as `bool`, a string, or None.
Constraints = Mapping[str, Sequence[Any]]

COMMON_CONSTRAINTS: Constraints = {
    "n_clusters": [Interval(Integral, 1, 256)],
    "order": [Interval(Integral, 1, 4)],
    "n_init": [Interval(Integral, 1, 100_000)],
    "max_iter": [Interval(Integral, 1, 10**9)],
    "tol": [Interval(Real, 0, 1)],
    "smoothing": [Interval(Real, 0, 1e12), "auto"],
    "n_jobs": [Interval(Integral, -1024, 1024), None],
    "random_state": [Interval(Integral, 0, 2**63), None],
}


def check_parameters(constraints: Constraints | None = None, /, **parameters: Any) -> None:
    """Raise `InputError` for the first parameter that satisfies none of its alternatives.

    Parameters
    ----------
    constraints : mapping of str to sequence, optional
        Constraints that extend or override `COMMON_CONSTRAINTS`.
    **parameters
        The values to check. A name without a constraint is skipped.
    """
    constraints = {**COMMON_CONSTRAINTS, **(constraints or {})}
    for name, value in parameters.items():
        alternatives = constraints.get(name, ())
        if alternatives and not any(_is_satisfied(alternative, value) for alternative in alternatives):
            *leading, last = map(_describe_alternative, alternatives)
            expected = f"{', '.join(leading)} or {last}" if leading else last
            raise InputError(f"{name} must be {expected}; got {value!r}")


def _is_satisfied(alternative: Any, value: Any) -> bool:
    # True is an int, but no count. The name also matches NumPy's bool, which `--help` must not import.
    if type(value).__name__ == "bool":
        return alternative is bool
    if isinstance(alternative, Interval):
        is_number = isinstance(value, alternative.number_type)
        return is_number and alternative.low <= value <= alternative.high
    if isinstance(alternative, type):
        return isinstance(value, alternative)
    return isinstance(value, type(alternative)) and value == alternative


def _describe_alternative(alternative: Any) -> str:
    if isinstance(alternative, type):
        return f"a {alternative.__name__}"
    return str(alternative) if isinstance(alternative, Interval) else repr(alternative)
