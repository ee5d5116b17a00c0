"""Fitted components, and the stacks that combine them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.predictor import PROBABILITY_FLOOR, Predictor
from interplay.io.storage import State
from interplay.prediction.components import COMPONENTS
from interplay.prediction.lifts import Lifts
from interplay.prediction.logistic import apply_softmax
from interplay.prediction.optimization import Floats

#: Caps the estimate for an output that has no ensemble of its own, which could otherwise pass 1.
MAX_SHARED_PROBABILITY = 0.999


@dataclass(frozen=True, eq=False)
class Stack:
    """A linear pool of components, a logarithmic pool of that and the components, and then lifts.

    Attributes
    ----------
    weights : dict
        Each component's weight in the linear pool; they sum to 1.
    pool_exponent, exponents
        The result is proportional to `pool**pool_exponent` times each `component**exponents[key]`.
    lifts : list of Lifts
    """

    weights: dict[str, float]
    pool_exponent: float = 1.0
    exponents: dict[str, float] = field(default_factory=dict)
    lifts: list[Lifts] = field(default_factory=list)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the stack that `to_state` described."""
        lifts = list(map(Lifts.from_state, state["lifts"]))
        return cls(state["weights"], state["pool_exponent"], state["exponents"], lifts)

    def to_state(self) -> State:
        """Describe the stack for a stored file."""
        return {
            "weights": self.weights,
            "pool_exponent": self.pool_exponent,
            "exponents": self.exponents,
            "lifts": [lifts.to_state() for lifts in self.lifts],
        }

    def compute_contributions(self) -> dict[str, float]:
        """Return each component's fraction of the total exponent, counting its part of the linear pool."""
        totals = {key: self.pool_exponent * weight for key, weight in self.weights.items()}
        for key, exponent in self.exponents.items():
            totals[key] = totals.get(key, 0) + exponent
        return {key: total / sum(totals.values()) for key, total in totals.items() if total}

    def combine_predictions(self, components: Mapping[str, Predictor], messages: LabelLists) -> Floats:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        predict = cache(lambda key: components[key].compute_probabilities(messages))
        pool: Any = sum(np.float32(weight) * predict(key) for key, weight in self.weights.items())
        if self.exponents or self.pool_exponent != 1:
            logits = np.float32(self.pool_exponent) * compute_logarithm(pool)
            for key, exponent in self.exponents.items():
                logits += np.float32(exponent) * compute_logarithm(predict(key))
            pool = apply_softmax(logits)
        for lifts in self.lifts:
            pool = lifts.apply_factors(messages, pool)
        return pool


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Components by key, with the best stack of order 1, then of order 2, and so on. The last predicts."""

    components: dict[str, Any]
    stacks: list[Stack]

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the ensemble that `to_state` described."""
        components = {
            key: COMPONENTS[key].model_type.from_state(part) for key, part in state["components"].items()
        }
        return cls(components, list(map(Stack.from_state, state["stacks"])))

    def to_state(self) -> State:
        """Describe the ensemble for a stored file."""
        return {
            "components": {key: component.to_state() for key, component in self.components.items()},
            "stacks": [stack.to_state() for stack in self.stacks],
        }

    def compute_probabilities(self, messages: LabelLists) -> Floats:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        return self.stacks[-1].combine_predictions(self.components, messages)

    def select_order(self, order: int) -> Self:
        """Return the ensemble that predicts with the stack of `order`."""
        return replace(self, stacks=self.stacks[:order])

    def select_component(self, key: str) -> Self:
        """Return the ensemble that predicts with one component."""
        return replace(self, stacks=[Stack({key: 1.0})])


@dataclass(frozen=True, eq=False)
class OutputGroup:
    """Predicts how many of some outputs are in an answer.

    Attributes
    ----------
    outputs : ndarray of int
        One frequent output, or all the others.
    ensemble : Ensemble
        Its classes are ranges of the count.
    class_means : ndarray of shape (n_classes,)
        The mean count in each class.
    """

    outputs: NDArray[np.intp]
    ensemble: Ensemble
    class_means: Floats

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the group that `to_state` described."""
        return cls(state["outputs"], Ensemble.from_state(state["ensemble"]), state["class_means"])

    def to_state(self) -> State:
        """Describe the group for a stored file."""
        return {
            "outputs": self.outputs,
            "ensemble": self.ensemble.to_state(),
            "class_means": self.class_means,
        }

    def rescale_fractions(self, messages: LabelLists, fractions: Floats) -> None:
        """Turn this group's columns of `fractions` into probabilities of inclusion, in place."""
        expected_counts = self.ensemble.compute_probabilities(messages) @ self.class_means
        if len(self.outputs) == 1:
            fractions[:, self.outputs[0]] = expected_counts
        else:
            block = fractions.take(self.outputs, axis=1).clip(PROBABILITY_FLOOR)
            block *= (expected_counts / block.sum(axis=1))[:, None]
            fractions[:, self.outputs] = block.clip(max=MAX_SHARED_PROBABILITY)


def compute_logarithm(probabilities: Floats) -> Floats:
    """Take the logarithm above the probability floor."""
    return np.log(np.maximum(probabilities, np.float32(PROBABILITY_FLOOR)))
