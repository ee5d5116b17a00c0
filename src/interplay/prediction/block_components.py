"""Block models as components: fitted on tuples as in the paper, or on whole messages."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.lists import LabelLists
from interplay.corpus.observations import Observations
from interplay.io.storage import State
from interplay.prediction.dataset import ComponentSettings, Dataset, Learner
from interplay.prediction.mixture import InputWeights

if TYPE_CHECKING:
    from interplay.blockmodel.tree import Tree

RESTART_COUNT, TOLERANCE = 3, 3e-5
COLD_START_PASSES, WARM_START_PASSES = 80, 15


@dataclass(frozen=True, eq=False)
class PooledBlockModel:
    """A block model in which a message acts as one input, with the weighted mean θ of its members."""

    model: BlockModel
    input_weights: InputWeights

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Build the model that `to_state` described."""
        return cls(BlockModel.from_state(state["model"]), InputWeights.from_state(state["input_weights"]))

    def to_state(self) -> State:
        """Describe the model for a stored file."""
        return {"model": self.model.to_state(), "input_weights": self.input_weights.to_state()}

    def compute_probabilities(self, messages: LabelLists) -> NDArray[np.float32]:
        """Predict each message; the shape is (n_messages, n_outputs)."""
        return self.model.compute_pooled_probabilities(self.input_weights.to_fraction_matrix(messages))


def build_tuples_learner(data: Dataset, order: int) -> Learner:
    """The paper's model, whose cost grows with a message's tuples. The hyperparameter is the smoothing."""
    from interplay.blockmodel.tree import Tree

    tree = Tree.from_observations(Observations.from_corpus(data.corpus, order))
    return lambda smoothing, start: _fit_restarts(tree, smoothing, start, data.settings)


def build_pooled_learner(data: Dataset, order: int) -> Learner:
    """The model of whole messages, whose cost is linear in their length."""
    from interplay.blockmodel.tree import Tree

    mixture = data.fits.get("mixture")
    weights = (
        mixture.input_weights if mixture else InputWeights.build_uniform_weights(len(data.messages.labels))
    )
    tree = Tree.from_messages(data.answer_counts, order, weights.to_fraction_matrix(data.messages))

    def fit_model(smoothing: float, start: PooledBlockModel | None) -> PooledBlockModel:
        model = _fit_restarts(tree, smoothing, start.model if start else None, data.settings)
        return PooledBlockModel(model, weights)

    return fit_model


def _fit_restarts(
    tree: "Tree", smoothing: float, start: BlockModel | None, settings: ComponentSettings
) -> BlockModel:
    from interplay.blockmodel.em import EMOptions
    from interplay.blockmodel.fitting import fit_block_model

    return fit_block_model(
        tree,
        settings.n_clusters,
        smoothing=smoothing,
        restarts=RESTART_COUNT,
        options=EMOptions(WARM_START_PASSES if start else COLD_START_PASSES, TOLERANCE),
        random_state=settings.random_state,
        n_threads=settings.n_threads,
        warm_start=start,
    )
