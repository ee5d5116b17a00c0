"""Model selection: the number of clusters, and the order."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from interplay.blockmodel.em import EMOptions
from interplay.blockmodel.fitted import BlockModel
from interplay.blockmodel.fitting import DEFAULT_OPTIONS, fit_block_model
from interplay.blockmodel.smoothing import VALIDATION_RESTARTS, VALIDATION_SIZE, search_smoothing
from interplay.blockmodel.tree import Tree
from interplay.corpus.observations import Observations
from interplay.corpus.predictor import Predictor, compute_answer_probabilities, compute_mean_log_probability
from interplay.corpus.records import Corpus
from interplay.corpus.validation import split_validation
from interplay.runtime.errors import InputError
from interplay.runtime.parameters import check_parameters
from interplay.runtime.progress import track_progress
from interplay.runtime.resources import get_thread_count

Criterion = Literal["held_out", "aic", "elbow"]

GRID_CANDIDATES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
#: For each order, a bound on the default grid that limits the time of a pass.
MAX_DEFAULT_CLUSTERS = {1: 64, 2: 64, 3: 24, 4: 12}


class ClusterSelection(NamedTuple):
    """The result of `select_n_clusters`.

    Attributes
    ----------
    n_clusters : int
        The selected number of clusters.
    table : DataFrame
        A row for each count, as `tabulate_selection` describes.
    """

    n_clusters: int
    table: pd.DataFrame


def select_n_clusters(
    corpus: Corpus,
    grid: Iterable[int] | None = None,
    criterion: Criterion = "held_out",
    *,
    order: int = 2,
    n_init: int = 10,
    smoothing: float | Literal["auto"] = "auto",
    n_jobs: int | None = None,
    random_state: int = 0,
) -> ClusterSelection:
    """Select the number of clusters of a block model.

    Parameters
    ----------
    corpus : Corpus
        The training records. A tenth of them is held out, in whole resampling units.
    grid : iterable of int, optional
        The counts to compare. The default grows with the number of records.
    criterion : {"held_out", "aic", "elbow"}
        "held_out" is the one-standard-error rule: the smallest count whose mean held-out log-probability is
        within one standard error of the best. The other two use fits to the whole corpus.
    order, n_init, smoothing, n_jobs, random_state
        As in `IMMSBM`. `n_init` applies to the fits to the whole corpus.

    Returns
    -------
    ClusterSelection
        The named tuple (n_clusters, table).
    """
    if not isinstance(corpus, Corpus):
        raise InputError(f"corpus must be a Corpus, as from read_corpus; got {type(corpus).__name__}")
    check_parameters({"criterion": get_args(Criterion)}, criterion=criterion, order=order, n_init=n_init)
    check_parameters(smoothing=smoothing, n_jobs=n_jobs, random_state=random_state)
    corpus = corpus.filter().aggregate()
    counts = build_default_grid(corpus.record_count, order) if grid is None else _check_grid(grid)
    fold = split_validation(corpus, VALIDATION_SIZE, random_state)
    fold_tree = Tree.from_observations(Observations.from_corpus(fold.train, order))
    tree = None
    if criterion != "held_out":
        tree = Tree.from_observations(Observations.from_corpus(corpus, order))
    fit_arguments: dict[str, Any] = {"random_state": random_state, "n_threads": get_thread_count(n_jobs)}
    rows = []
    for n_clusters in track_progress(counts, "cluster counts"):
        row = {"order": order, "clusters": n_clusters}
        scores = validate_n_clusters(
            fold_tree, fold.validation, n_clusters, smoothing=smoothing, **fit_arguments
        )
        if tree:
            model = fit_block_model(
                tree, n_clusters, smoothing=scores["smoothing"], restarts=n_init, **fit_arguments
            )
            row = summarize_fit(model)
        rows.append(row | scores)
    table = tabulate_selection(rows, criterion, [order])
    return ClusterSelection(int(table.loc[table["final"], "clusters"].item()), table)


def build_default_grid(record_count: int, order: int = 2) -> list[int]:
    """List the cluster counts to compare for `record_count` training records."""
    max_clusters = np.clip(1.5 * record_count ** (1 / 3), 8, MAX_DEFAULT_CLUSTERS[order])
    return [n_clusters for n_clusters in GRID_CANDIDATES if n_clusters <= max_clusters]


def validate_n_clusters(
    train: Observations | Tree,
    validation: Corpus,
    n_clusters: int,
    *,
    smoothing: float | Literal["auto"] = "auto",
    options: EMOptions = DEFAULT_OPTIONS,
    random_state: int = 0,
    n_threads: int = 1,
) -> dict[str, float]:
    """Fit one cluster count on `train`, and score it on `validation`, which has the same vocabularies.

    Returns
    -------
    dict
        `smoothing` (the pseudo-counts used), `held_out` (the mean log-probability of a validation answer
        item) and `held_out_se` (its standard error).
    """
    if not len(validation.outputs.codes):
        raise InputError(
            f"cannot compare cluster counts: none of the {validation.record_count:,} validation records has "
            "an output; pass a corpus with more records"
        )
    tree = train if isinstance(train, Tree) else Tree.from_observations(train)
    warm_start = None
    if smoothing == "auto":
        scorer = partial(compute_mean_log_probability, corpus=validation)
        smoothing, warm_start = search_smoothing(
            tree, scorer, n_clusters, VALIDATION_RESTARTS, random_state, n_threads
        )
    model = fit_block_model(
        tree,
        n_clusters,
        smoothing=smoothing,
        restarts=VALIDATION_RESTARTS,
        options=options,
        random_state=random_state,
        n_threads=n_threads,
        warm_start=warm_start,
    )
    score, standard_error = compute_held_out_score(model, validation)
    return {"smoothing": float(smoothing), "held_out": score, "held_out_se": standard_error}


def compute_held_out_score(predictor: Predictor, corpus: Corpus) -> tuple[float, float]:
    """Compute the mean log-probability of an answer item, and its cluster-robust standard error.

    The clusters are the corpus's resampling units. With a single group or run, they are its records.
    """
    answers, weights = corpus.outputs.drop_duplicates(), corpus.weights
    log_probabilities = np.log(compute_answer_probabilities(predictor, corpus))
    row_sums = np.bincount(answers.rows, log_probabilities, minlength=len(corpus))
    item_count = weights @ answers.lengths
    mean = weights @ row_sums / item_count
    residuals, units = row_sums - mean * answers.lengths, corpus.get_units()
    if corpus.unit == "record" or not units.any():
        unit_count, sum_of_squares = corpus.record_count, float(weights @ residuals**2)
    else:
        unit_residuals = np.bincount(units, weights * residuals)
        unit_count, sum_of_squares = len(unit_residuals), float(unit_residuals @ unit_residuals)
    standard_error = np.sqrt(sum_of_squares * unit_count / max(unit_count - 1, 1)) / item_count
    return float(mean), float(standard_error)


def summarize_fit(model: BlockModel) -> dict[str, Any]:
    """Return the order and cluster count of a fit, and the training scores of its best restart."""
    return {
        "order": model.order,
        "clusters": model.n_clusters,
        "log_likelihood": model.best_restart.log_likelihood,
        "aic": model.aic,
        "converged": model.best_restart.converged,
    }


def tabulate_selection(
    rows: Iterable[Mapping[str, Any]], criterion: Criterion | int, orders: Sequence[int]
) -> pd.DataFrame:
    """Mark each criterion's choice of cluster count for each order, and the best of `orders`.

    Parameters
    ----------
    rows : iterable of dict
        For each fit, the union of `summarize_fit` and `validate_n_clusters`. The training scores may be
        absent if `criterion` is "held_out".
    criterion : {"held_out", "aic", "elbow"} or int
        An int fixes the count at every order.
    orders : sequence of int
        The orders among which `final` is selected.

    Returns
    -------
    DataFrame
        The rows, with the boolean columns `by_held_out`, `by_aic`, `by_elbow`, `chosen` (by `criterion`),
        `at_edge` (chosen, and a count outside the grid might be preferred) and `final`.
    """
    table = pd.DataFrame(list(rows)).sort_values(["order", "clusters"], ignore_index=True)
    selectors = {"held_out": _apply_one_se_rule, "aic": _find_min_aic, "elbow": _find_elbow}
    for name, select_count in selectors.items():
        choices = {order: select_count(fits) for order, fits in table.groupby("order")}
        table[f"by_{name}"] = table["clusters"] == table["order"].map(choices)
    if isinstance(criterion, int):
        table["chosen"], table["at_edge"] = table["clusters"] == criterion, False
    else:
        counts = table.groupby("order")["clusters"]
        is_min, is_max = (table["clusters"] == counts.transform(bound) for bound in ("min", "max"))
        table["chosen"] = table[f"by_{criterion}"]
        table["at_edge"] = table["chosen"] & (is_min | is_max) & (table["clusters"] > 1)
    # Orders count different observations, so only held-out messages can compare them.
    candidates = table[table["chosen"] & table["order"].isin(orders)]
    table["final"] = table.index == candidates["held_out"].idxmax()
    return table


def tabulate_restarts(models: Iterable[BlockModel]) -> pd.DataFrame:
    """Tabulate every restart of every model."""
    tables = [
        model.summarize_restarts().assign(order=model.order, clusters=model.n_clusters) for model in models
    ]
    return pd.concat(tables).sort_values(["order", "clusters", "restart"], ignore_index=True)


def tabulate_traces(models: Iterable[BlockModel]) -> pd.DataFrame:
    """Tabulate the objective after each pass of every restart, for one model of each order."""
    tables = []
    for model in models:
        traces = [restart.trace for restart in model.history]
        lengths = list(map(len, traces))
        columns = {
            "restart": np.repeat([restart.index for restart in model.history], lengths),
            "pass": np.concatenate(list(map(np.arange, lengths))),
            "objective": np.concatenate(traces),
        }
        tables.append(pd.DataFrame({"order": model.order, **columns}))
    return pd.concat(tables, ignore_index=True)


def _check_grid(grid: Any) -> list[int]:
    counts = list(grid) if isinstance(grid, Iterable) else []
    if not counts:
        raise InputError(f"grid must be a non-empty list of cluster counts; got {grid!r}")
    for n_clusters in counts:
        check_parameters(n_clusters=n_clusters)
    return sorted(set(map(int, counts)))


def _apply_one_se_rule(fits: pd.DataFrame) -> int:
    best_fit = fits.iloc[fits["held_out"].argmax()]
    return fits.loc[fits["held_out"] >= best_fit["held_out"] - best_fit["held_out_se"], "clusters"].min()


def _has_training_scores(fits: pd.DataFrame) -> bool:
    return "aic" in fits and bool(fits["aic"].notna().all())


def _find_min_aic(fits: pd.DataFrame) -> int | None:
    return fits["clusters"].iloc[fits["aic"].argmin()] if _has_training_scores(fits) else None


def _find_elbow(fits: pd.DataFrame) -> int | None:
    """Find the knee of the training log-likelihood (Kneedle), or the largest count if it has none."""
    if not _has_training_scores(fits):
        return None
    knee = None
    if len(fits) > 2:
        from kneed import KneeLocator

        curve = fits["clusters"].to_numpy(), fits["log_likelihood"].cummax().to_numpy()
        with warnings.catch_warnings(action="ignore"):  # A flat curve divides by zero.
            knee = KneeLocator(*curve, S=0, online=False).knee
    return fits["clusters"].max() if knee is None else knee
