"""IMMSBM and MMSBM as scikit-learn estimators."""

import secrets
import warnings
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from interplay.blockmodel.cluster_tuples import index_cluster_tuples
from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitted import BlockModel
from interplay.blockmodel.fitting import compute_log_likelihood, fit_block_model
from interplay.blockmodel.smoothing import choose_smoothing
from interplay.blockmodel.storage import LabeledModel
from interplay.blockmodel.tree import Tree
from interplay.corpus.lists import LabelLists
from interplay.corpus.observations import Observations, factorize_rows
from interplay.corpus.predictor import iterate_row_blocks
from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema
from interplay.io.files import PathLike
from interplay.mixin import (
    LabelPredictorMixin,
    Messages,
    describe_unknown_labels,
    map_to_vocabulary,
)
from interplay.runtime.errors import InputError
from interplay.runtime.parameters import check_parameters
from interplay.runtime.resources import get_thread_count
from interplay.sources.tables import build_corpus

CONSTRAINTS = {"accelerate": [bool], "warm_start": [bool]}


class IMMSBM(LabelPredictorMixin, BaseEstimator):
    """Interacting mixed-membership stochastic block model: P(x | i, j) = Σ_kl θ_ik θ_jl p_kl(x).

    Parameters
    ----------
    n_clusters : int, default 15
        T, the number of clusters of inputs.
    order : int, default 2
        The number of inputs that interact, from 1 to 4. The paper's model has 2.
    n_init : int, default 10
        The number of restarts. Predictions average the first ten and the best of each later ten.
    max_iter : int, default 1000
        The maximum number of EM passes of a restart.
    tol : float, default 1e-5
        A restart has converged once a plain EM step changes its objective by less than this fraction.
    smoothing : float or "auto", default "auto"
        Pseudo-counts for each p_kl, spread by output frequency. "auto" chooses them on a validation part of
        the training data; 0 is the paper's maximum-likelihood estimate.
    n_jobs : int, optional
        The number of threads; None means every core. The result does not depend on it.
    random_state : int or None, default 0
        Restart r is initialised from the seed (random_state, r).
    accelerate : bool, default True
        Use Nesterov momentum, and successive halving after the first ten restarts. False is plain EM.
    warm_start : bool, default False
        Initialise `fit` from the restarts of the last fit. The labels may differ between the two.

    Attributes
    ----------
    inputs_, outputs_ : Index
        The vocabularies.
    memberships_ : DataFrame of shape (n_inputs, n_clusters)
        θ of the best restart.
    output_distributions_ : DataFrame of shape (n_clusters ** order, n_outputs)
        p of the best restart.
    schema_ : Schema
        How the training table was read. New rows are encoded the same way.
    record_counts_ : dict
        The training `records`, and how many of them have `no_input` and `no_output`. Empty for Observations.
    log_likelihood_ : float
        The training log-likelihood of the best restart.
    n_iter_ : int
        The number of passes of the best restart.
    converged_ : bool
        Whether the best restart converged.
    smoothing_ : float
        The pseudo-counts used.
    restarts_ : DataFrame
        A row for each restart.
    traces_ : list of ndarray
        For each restart, the penalised log-likelihood after each pass.
    """

    def __init__(
        self,
        n_clusters: int = 15,
        order: int = 2,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-5,
        smoothing: float | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        random_state: int | None = 0,
        accelerate: bool = True,
        warm_start: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.order = order
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.smoothing = smoothing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.accelerate = accelerate
        self.warm_start = warm_start

    def fit(self, X: Messages | Observations, y: Iterable[Any] | None = None, groups: Any = None) -> Self:
        """Fit the model by EM.

        Parameters
        ----------
        X : Corpus, Observations, or messages in any form that `build_corpus` reads
            The training data. Covariates are not used.
        y : array-like of shape (n_rows,), optional
            The answers, if `X` holds only messages.
        groups : array-like of shape (n_rows,), optional
            Groups that validation keeps whole.

        Returns
        -------
        self
        """
        check_parameters(CONSTRAINTS, **self.get_params())
        data = X if isinstance(X, Observations) else build_corpus(X, y, groups).filter()
        observations = self._count_tuples(data)
        tree = Tree.from_observations(observations)
        warm_start = self._get_warm_start(observations)
        n_threads = get_thread_count(self.n_jobs)
        seed = secrets.randbits(62) if self.random_state is None else int(self.random_state)
        if self.smoothing != "auto":
            smoothing = float(self.smoothing)
        elif warm_start:
            smoothing = warm_start.smoothing
        else:
            train = data if isinstance(data, Corpus) else observations
            smoothing = choose_smoothing(train, self.order, self.n_clusters, self.n_init, seed, n_threads)
        model = fit_block_model(
            tree,
            self.n_clusters,
            smoothing=smoothing,
            restarts=self.n_init,
            options=EMOptions(self.max_iter, self.tol, self.accelerate),
            random_state=seed,
            n_threads=n_threads,
            warm_start=warm_start,
        )
        extras = _describe_corpus(data) if isinstance(data, Corpus) else {}
        labels = observations.inputs, observations.outputs
        self._set_fitted(LabeledModel(model, *labels, self.get_params(), extras))
        if not self.converged_ and self.tol > 0:
            message = f"the best restart had not converged after {self.n_iter_} passes; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def output_distributions_(self) -> pd.DataFrame:
        """p of the best restart: a row for each ordered tuple of clusters and a column for each output."""
        model = self._get_predictor()
        names = ["cluster"] if model.order == 1 else [f"cluster_{k + 1}" for k in range(model.order)]
        index = pd.MultiIndex.from_product([range(model.n_clusters)] * model.order, names=names)
        columns = index_cluster_tuples(model.n_clusters, model.order).ravel()
        table = self._label_distributions(model.best_restart.p.T[columns].astype(float))
        return table.set_axis(index.get_level_values(0) if model.order == 1 else index)

    def tuple_proba(self, tuples: Iterable[Any]) -> pd.DataFrame:
        """Evaluate equation 1 for tuples of exactly `order` known inputs.

        Returns
        -------
        DataFrame of shape (n_tuples, n_outputs)
        """
        model, lists = self._get_predictor(), map_to_vocabulary(LabelLists.from_lists(tuples), self.inputs_)
        unknown_labels = lists.labels.difference(self.inputs_)
        if len(unknown_labels):
            description = describe_unknown_labels(unknown_labels, self.inputs_)
            raise InputError(f"tuples has unknown labels: {description}")
        if (lists.lengths != model.order).any():
            row = np.argmax(lists.lengths != model.order)
            raise InputError(
                f"tuples must have {model.order} inputs each; got {lists.lengths[row]} in row {row}"
            )
        codes = lists.recode(self.inputs_).codes.reshape(-1, model.order)
        distinct_codes, indices = factorize_rows(np.sort(codes, axis=1), len(self.inputs_))
        probabilities = np.empty((len(distinct_codes), len(self.outputs_)))
        for rows in iterate_row_blocks(*probabilities.shape):
            probabilities[rows] = model.compute_tuple_probabilities(distinct_codes[rows])
        return self._label_distributions(probabilities[indices])

    def aic(self, X: Messages | Observations | None = None, y: Iterable[Any] | None = None) -> float:
        """Compute Akaike's information criterion of the best restart, by default on the training data."""
        model = self._get_predictor()
        if X is None:
            return model.aic
        data = (
            X if isinstance(X, Observations) else self.encode_corpus(X, y).recode(self.inputs_, self.outputs_)
        )
        observations = self._count_tuples(data)
        if not (observations.inputs.equals(self.inputs_) and observations.outputs.equals(self.outputs_)):
            raise InputError("X must have the labels of the model; got Observations with other labels")
        log_likelihood = compute_log_likelihood(model, Tree.from_observations(observations))
        return 2 * model.n_parameters - 2 * log_likelihood

    def sample(self, messages: Messages | int = 1, random_state: int | None = 0) -> Corpus:
        """Draw a synthetic corpus: an answer for each message, or for this many random messages."""
        if isinstance(messages, int | np.integer):
            model, rng = self._get_predictor(), np.random.default_rng(random_state).spawn(1)[0]
            codes = rng.choice(len(self.inputs_), messages * model.order, p=model.input_frequencies)
            messages = LabelLists.from_codes(codes, np.full(messages, model.order), self.inputs_)
        return super().sample(messages, random_state)

    def best_restart(self) -> Self:
        """Return a copy that predicts from the best restart alone, as the paper does."""
        labeled_model = self._to_labeled_model()
        model = labeled_model.model.select_restart(labeled_model.model.best_restart)
        return type(self)(**self.get_params())._set_fitted(replace(labeled_model, model=model))

    def save(self, path: PathLike) -> None:
        """Write the model as an .npz file, which `interplay.load` reads."""
        self._to_labeled_model().save(path)

    def _to_labeled_model(self) -> LabeledModel:
        model = self._get_predictor()
        extras = {"schema": asdict(self.schema_), "record_counts": self.record_counts_}
        return LabeledModel(model, self.inputs_, self.outputs_, self.get_params(), extras)

    def _set_fitted(self, labeled_model: LabeledModel) -> Self:
        model, restart = labeled_model.model, labeled_model.model.best_restart
        self.model_, self.inputs_, self.outputs_ = model, labeled_model.inputs, labeled_model.outputs
        self.schema_ = Schema(**labeled_model.extras.get("schema", {}))
        self.record_counts_ = labeled_model.extras.get("record_counts", {})
        self.memberships_ = model.get_memberships(labeled_model.inputs)
        self.smoothing_ = model.smoothing
        self.log_likelihood_ = restart.log_likelihood
        self.n_iter_, self.converged_ = restart.n_iter, restart.converged
        self.restarts_ = model.summarize_restarts()
        self.traces_ = [restart.trace for restart in model.history]
        return self

    def _get_predictor(self) -> BlockModel:
        check_is_fitted(self)
        return self.model_

    def _count_tuples(self, data: Corpus | Observations) -> Observations:
        if isinstance(data, Corpus):
            return Observations.from_corpus(data, self.order)
        if self.order not in (1, data.order):
            raise InputError(f"order must be 1 or that of the observations, {data.order}; got {self.order}")
        return data if data.order == self.order else data.to_first_order()

    def _get_warm_start(self, observations: Observations) -> BlockModel | None:
        """Return the last fit in the vocabularies of `observations`, if `warm_start` applies."""
        if not (self.warm_start and hasattr(self, "model_")):
            return None
        model = self.model_
        if (model.n_clusters, model.order) != (self.n_clusters, self.order):
            raise InputError(
                f"warm_start needs n_clusters={model.n_clusters} and order={model.order}, as in the last "
                f"fit; got n_clusters={self.n_clusters} and order={self.order}"
            )
        # A new label has the code -1, which selects the row appended for it.
        input_codes = self.inputs_.get_indexer(observations.inputs)
        output_codes = self.outputs_.get_indexer(observations.outputs)
        is_new_output, frequencies = output_codes < 0, observations.compute_output_frequencies()
        uniform_membership = np.full(self.n_clusters, 1 / self.n_clusters, np.float32)
        restarts = []
        for restart in model.restarts:
            theta = np.vstack([restart.theta, uniform_membership])[input_codes]
            p = restart.p[output_codes]
            p[is_new_output] = frequencies[is_new_output, None]
            p /= p.sum(axis=0, dtype=float)
            restarts.append(replace(restart, theta=theta, p=p))
        return replace(model, history=restarts)

    def _label_distributions(self, probabilities: np.ndarray) -> pd.DataFrame:
        probabilities /= probabilities.sum(axis=1, keepdims=True)  # Removes the rounding of float32.
        return pd.DataFrame(probabilities, columns=self.outputs_.rename("output"), copy=False)


class MMSBM(IMMSBM):
    """Mixed-membership stochastic block model, in which inputs act alone: P(x | i) = Σ_k θ_ik p_k(x).

    The parameters and attributes are those of `IMMSBM` at order 1.
    """

    def __init__(
        self,
        n_clusters: int = 15,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-5,
        smoothing: float | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        random_state: int | None = 0,
        accelerate: bool = True,
        warm_start: bool = False,
    ) -> None:
        super().__init__(
            n_clusters, 1, n_init, max_iter, tol, smoothing, n_jobs, random_state, accelerate, warm_start
        )


def _describe_corpus(corpus: Corpus) -> dict[str, Any]:
    record_counts = {
        "records": corpus.record_count,
        "no_input": int(corpus.weights @ (corpus.inputs.lengths == 0)),
        "no_output": int(corpus.weights @ (corpus.outputs.lengths == 0)),
    }
    return {"schema": asdict(corpus.schema), "record_counts": record_counts}


def load_estimator(path: PathLike) -> IMMSBM:
    """Read the IMMSBM or MMSBM that `save` wrote."""
    labeled_model = LabeledModel.load(path)
    estimator_class = IMMSBM if "order" in labeled_model.parameters else MMSBM
    return estimator_class(**labeled_model.parameters)._set_fitted(labeled_model)
