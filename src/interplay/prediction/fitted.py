"""A fitted blend and its file. Predicting from it imports neither numba nor scikit-learn."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.lists import LabelLists
from interplay.corpus.predictor import Predictor
from interplay.corpus.schema import Schema
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.mixin import LabelPredictorMixin
from interplay.prediction.components import COMPONENTS
from interplay.prediction.ensemble import Ensemble, OutputGroup
from interplay.prediction.explanation import Explanation, InputCounts, explain_message
from interplay.prediction.migration import migrate_version_1
from interplay.runtime.errors import InputError

BLEND_FORMAT = FileFormat("Blend", (migrate_version_1,))


@dataclass(frozen=True, eq=False)
class BlendModel:
    """Everything that `Blend.fit` learns, on the codes of the vocabularies.

    Attributes
    ----------
    ensemble : Ensemble
        Predicts an answer item. After the stack of each order it may have one with boosted trees.
    output_groups : list of OutputGroup
        For sets of outputs, they turn that prediction into each output's probability; otherwise none.
    order : int
        The highest order that has a stack.
    explainer : str or BlockModel
        The block model that explains predictions, or its key among the components.
    input_counts : InputCounts
    """

    ensemble: Ensemble
    output_groups: list[OutputGroup]
    order: int
    explainer: str | BlockModel
    input_counts: InputCounts

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the model that `to_state` described."""
        explainer = state["explainer"]
        return cls(
            Ensemble.from_state(state["ensemble"]),
            list(map(OutputGroup.from_state, state["output_groups"])),
            state["order"],
            explainer if isinstance(explainer, str) else BlockModel.from_state(explainer),
            InputCounts.from_state(state["input_counts"]),
        )

    def to_state(self) -> State:
        """Describe the model for a stored file."""
        return {
            "ensemble": self.ensemble.to_state(),
            "output_groups": [group.to_state() for group in self.output_groups],
            "order": self.order,
            "explainer": self.explainer if isinstance(self.explainer, str) else self.explainer.to_state(),
            "input_counts": self.input_counts.to_state(),
        }

    @property
    def block_model(self) -> BlockModel:
        """The block model whose clusters explain predictions."""
        if isinstance(self.explainer, BlockModel):
            return self.explainer
        component = self.ensemble.components[self.explainer]
        return component if isinstance(component, BlockModel) else component.model

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        """Return the distribution of an answer item; the shape is (n_messages, n_outputs)."""
        return self.ensemble.compute_probabilities(messages)

    def map_ensembles(self, transform: Callable[[Ensemble], Ensemble]) -> Self:
        """Apply `transform` to the main ensemble and to that of each output group."""
        groups = [replace(group, ensemble=transform(group.ensemble)) for group in self.output_groups]
        return replace(self, ensemble=transform(self.ensemble), output_groups=groups)


class FittedBlend(LabelPredictorMixin):
    """Every method of `Blend` but `fit` and `save`. The commands load this class, which starts faster."""

    model_: BlendModel
    #: Whether position in a message matters, and whether the training records were generated.
    ordered: bool
    synthetic: bool

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        state, blend = BLEND_FORMAT.load(path), cls()
        try:
            vars(blend).update(state["parameters"])
            blend.inputs_, blend.outputs_ = state["inputs"], state["outputs"]
            blend.ordered, blend.synthetic = state["ordered"], state["synthetic"]
            blend.schema_ = Schema(**state["schema"])
            blend.model_ = BlendModel.from_state(state["model"])
        except (LookupError, TypeError) as error:
            raise InputError(
                f"{path}: a damaged Blend model, or one of a later release ({error!r})"
            ) from error
        return blend

    @property
    def weights_(self) -> pd.Series:
        """Each component's contribution to the prediction, by title; they sum to 1."""
        contributions = self._get_predictor().ensemble.stacks[-1].compute_contributions()
        weights = pd.Series(
            {COMPONENTS[key].title: value for key, value in contributions.items()}, name="weight"
        )
        return weights.sort_values(ascending=False)

    @property
    def memberships_(self) -> pd.DataFrame:
        """θ of the block model: a row for each input and a column for each cluster."""
        return self._get_predictor().block_model.get_memberships(self.inputs_)

    def up_to(self, order: int) -> Self:
        """Return the best blend in which at most `order` inputs interact; 1 gives no interaction.

        Boosted trees have no such limit, so none of these blends holds them.
        """
        model = self._get_predictor()
        if order not in range(1, model.order + 1):
            raise InputError(f"order must be an int in [1, {model.order}] for this blend; got {order!r}")
        limited = replace(model, order=order).map_ensembles(lambda ensemble: ensemble.select_order(order))
        return self._replace_model(limited)

    def explain(self, message: Any, n: int = 5) -> Explanation:
        """Show each input alone, the combination, the clusters at work and the training data behind them.

        Parameters
        ----------
        message : list of str
            The inputs of one message.
        n : int
            The number of most probable outputs to show.
        """
        encoded, model = self.encode([message]), self._get_predictor()
        if not len(encoded.codes):
            raise InputError("nothing to explain: the model knows none of these inputs")
        outputs = pd.Index(self.top(encoded, n)["output"])
        columns = pd.Series(self.outputs_.get_indexer(outputs), outputs)
        predict, predict_additive = self._predict_block, self.up_to(1)._predict_block
        return explain_message(
            encoded, columns, predict, predict_additive, model.block_model, model.input_counts
        )

    def get_baselines(self) -> dict[str, Self]:
        """Return the simpler models that were fitted on the same records, by title."""
        model, baselines = self._get_predictor(), {"No interaction": self.up_to(1)}
        for key, component in reversed(COMPONENTS.items()):
            if component.is_baseline and key in model.ensemble.components:
                single = model.map_ensembles(partial(Ensemble.select_component, key=key))
                baselines[component.title] = self._replace_model(single)
        return baselines

    def get_table_predictors(self) -> dict[str, Predictor]:
        """Return the rows of the paper's metrics table: each component of order 1, and both blends."""
        components = self._get_predictor().ensemble.components
        keys = [
            key for key in components if COMPONENTS[key].order == 1 and key not in ("frequency", "repeats")
        ]
        blends = {"Blend with no interaction": self.up_to(1), "Blend (saved model)": self}
        return {COMPONENTS[key].title: components[key] for key in keys} | blends

    @property
    def predicts_sets(self) -> bool:
        """Whether an answer may hold any number of outputs."""
        return bool(self._get_predictor().output_groups)

    def _predict_block(self, messages: LabelLists) -> NDArray[np.float32]:
        probabilities = self.compute_probabilities(messages)
        for group in self.model_.output_groups:
            group.rescale_fractions(messages, probabilities)
        return probabilities

    def _get_predictor(self) -> BlendModel:
        return self.model_

    def _replace_model(self, model: BlendModel) -> Self:
        blend = copy.copy(self)
        blend.model_ = model
        return blend
