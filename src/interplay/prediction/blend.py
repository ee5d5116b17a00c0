"""Blend, the estimator that the commands and the workflow save."""

import secrets
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from interplay.blockmodel.fitted import BlockModel
from interplay.corpus.observations import check_message_lengths
from interplay.corpus.predictor import get_messages
from interplay.corpus.records import Corpus
from interplay.corpus.splitting import SplitBy
from interplay.io.files import PathLike
from interplay.mixin import Messages
from interplay.prediction.components import ANY_ORDER
from interplay.prediction.dataset import ComponentSettings
from interplay.prediction.explanation import InputCounts
from interplay.prediction.features import FeatureEncoder
from interplay.prediction.fitted import BLEND_FORMAT, BlendModel, FittedBlend
from interplay.runtime.errors import InputError
from interplay.runtime.parameters import COMMON_CONSTRAINTS, Constraints, check_parameters
from interplay.runtime.resources import get_thread_count
from interplay.sources.tables import build_corpus

CONSTRAINTS: Constraints = {"n_clusters": [*COMMON_CONSTRAINTS["n_clusters"], None], "boosting": [bool]}
#: By order, the largest default number of clusters.
MAX_DEFAULT_CLUSTERS = {1: 24, 2: 24, 3: 12, 4: 8}


class ClassProbabilities(pd.DataFrame):
    """Also accepts `table[:, column]`, which is how scikit-learn's scorers select the positive class."""

    def __getitem__(self, key: Any) -> Any:
        return self.to_numpy()[key] if isinstance(key, tuple) else super().__getitem__(key)


class Blend(FittedBlend, BaseEstimator):
    """A stacked ensemble of block models, logistic regressions, mixtures and gradient-boosted trees.

    Each component is tuned on validation records. They are stacked there, by a linear and a logarithmic
    opinion pool, and then refitted on all the records.

    Parameters
    ----------
    order : int, default 2
        How many inputs interact in the block models and the lifts, from 1 to 4. 1 means no interaction.
    n_clusters : int, optional
        The number of clusters of the block models. The default follows the size of the data.
    random_state : int or None, default 0
        The seed of the validation splits, the restarts and the trees.
    boosting : bool, default True
        Whether to add boosted trees, in which any number of inputs interact, where `order` is above 1.
    by : {"auto", "record", "group", "run"}, default "auto"
        The resampling unit that validation keeps whole; "auto" is the corpus's own.
    n_jobs : int, optional
        The number of threads; None means every core. The result does not depend on it.

    Attributes
    ----------
    inputs_, outputs_ : Index
        The vocabularies.
    classes_ : ndarray or None
        After `fit(X, y)` with one class per row, the sorted values of `y`. They order the columns of
        `predict_proba`, as scikit-learn's scorers expect.
    weights_ : Series
        Each component's contribution to the prediction.
    memberships_ : DataFrame of shape (n_inputs, n_clusters)
        θ of the block model.
    schema_ : Schema
        How the training table was read.
    """

    classes_: NDArray | None = None

    def __init__(
        self,
        order: int = 2,
        n_clusters: int | None = None,
        random_state: int | None = 0,
        *,
        boosting: bool = True,
        by: SplitBy = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.order = order
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.boosting = boosting
        self.by = by
        self.n_jobs = n_jobs

    def fit(
        self, X: Messages, y: Any = None, groups: Any = None, block_model: BlockModel | None = None
    ) -> Self:
        """Tune, stack and refit the components.

        Parameters
        ----------
        X : Corpus, or messages as lists, a DataFrame, an array, a sparse matrix or a Series
            The training data, read as `read_corpus` reads a table.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            The answers, if `X` holds only messages.
        groups : array-like of shape (n_rows,), optional
            Groups that validation keeps whole.
        block_model : BlockModel, optional
            A model of the same corpus, which replaces the final fit of the blend's own.

        Returns
        -------
        self
        """
        check_parameters(CONSTRAINTS, **self.get_params())
        rows = build_corpus(X, y, groups)
        corpus = rows.with_unit(self.by).filter().aggregate()
        if not ((corpus.inputs.lengths > 0) & (corpus.outputs.lengths > 0)).any():
            raise InputError("nothing to fit: no record has both an input and an output")
        check_message_lengths(corpus.inputs)
        if block_model:
            _check_block_model(block_model, corpus)
        # Sums in BLAS depend on the number of its threads, and one seed must give one result.
        with threadpool_limits(1):
            self.model_ = self._fit_model(corpus, block_model)
        self.inputs_, self.outputs_ = corpus.inputs.labels, corpus.outputs.labels
        self.schema_ = replace(corpus.schema, has_output_sets=self.predicts_sets)
        self.ordered, self.synthetic = corpus.ordered, corpus.synthetic
        self.classes_, self._class_labels = _match_classes(y, rows, self.outputs_)
        return self

    def predict_proba(self, messages: Messages) -> pd.DataFrame:
        """Return the probability that each output is in the answer; for one label per answer, rows sum to 1.

        Returns
        -------
        DataFrame of shape (n_messages, n_outputs)
        """
        table = super().predict_proba(messages)
        return table if self.classes_ is None else ClassProbabilities(table[self._class_labels])

    def __sklearn_tags__(self) -> Tags:
        # Only once fitted: the cross-validation of a classifier would refuse answers that are sets.
        tags = super().__sklearn_tags__()
        if self.classes_ is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def save(self, path: PathLike) -> None:
        """Write the model as an .npz file without pickle, for `interplay.load`."""
        state = {
            "model": self._get_predictor().to_state(),
            "inputs": self.inputs_,
            "outputs": self.outputs_,
            "ordered": self.ordered,
            "synthetic": self.synthetic,
            "schema": asdict(self.schema_),
            "parameters": {name: value for name, value in self.get_params().items() if name != "n_jobs"},
        }
        BLEND_FORMAT.save(path, state)

    def _fit_model(self, corpus: Corpus, block_model: BlockModel | None) -> BlendModel:
        from interplay.prediction.training import EnsembleTrainer

        encoder = FeatureEncoder.from_messages(
            get_messages(corpus), corpus.weights, corpus.ordered, corpus.schema.input_columns
        )
        n_clusters = self.n_clusters or choose_n_clusters(corpus, self.order)
        seed = secrets.randbits(62) if self.random_state is None else int(self.random_state)
        stage_orders = list(range(1, self.order + 1))
        if self.boosting and self.order > 1:
            stage_orders.append(ANY_ORDER)
        settings = ComponentSettings(encoder, n_clusters, seed, get_thread_count(self.n_jobs))
        trainer = EnsembleTrainer(settings, stage_orders)
        ensemble, explainer = trainer.fit_outputs(corpus, self.order, block_model)
        output_groups = trainer.fit_output_groups(corpus) if corpus.outcome_kind == "multilabel" else []
        return BlendModel(ensemble, output_groups, self.order, explainer, InputCounts.from_corpus(corpus))

    def _get_predictor(self) -> BlendModel:
        check_is_fitted(self, "model_")
        return self.model_


def fit_blend(
    X: Messages,
    y: Any = None,
    *,
    groups: Any = None,
    block_model: BlockModel | None = None,
    **parameters: Any,
) -> Blend:
    """Fit a `Blend` in one call: `Blend(**parameters).fit(X, y, groups, block_model)`."""
    return Blend(**parameters).fit(X, y, groups, block_model)


def choose_n_clusters(corpus: Corpus, order: int) -> int:
    """Return the default number of clusters, which grows slowly with the number of records."""
    max_clusters = min(len(corpus.inputs.labels) + 1, MAX_DEFAULT_CLUSTERS[order])
    return int(np.clip(round(corpus.record_count**0.28), 2, max_clusters))


def _match_classes(y: Any, rows: Corpus, outputs: pd.Index) -> tuple[NDArray | None, list[str]]:
    """Return the sorted values of `y` and the label of each, if they correspond one to one to `outputs`."""
    if (rows.outputs.lengths != 1).any() or np.asarray(y, dtype=object).shape != (len(rows),):
        return None, []
    try:
        classes, first_rows = np.unique(y, return_index=True)
    except TypeError:  # Values of mixed types have no order.
        return None, []
    labels = rows.outputs.labels[rows.outputs.codes[first_rows]].tolist()
    return (classes, labels) if sorted(labels) == sorted(outputs) else (None, [])


def _check_block_model(block_model: BlockModel, corpus: Corpus) -> None:
    expected = len(corpus.inputs.labels), len(corpus.outputs.labels)
    received = len(block_model.input_frequencies), len(block_model.best_restart.p)
    if received != expected:
        raise InputError(f"block_model must have the corpus's (inputs, outputs), {expected}; got {received}")
