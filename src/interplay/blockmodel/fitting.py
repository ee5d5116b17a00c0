"""Fit a block model from many restarts, with results that depend on neither cores nor batching.

Restarts form blocks of ten seeds. The first block runs to convergence and is kept whole, as an unselected
sample. Each later block keeps only its best restart, which acceleration finds by successive halving.
"""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from interplay.blockmodel.cluster_tuples import count_cluster_tuples
from interplay.blockmodel.em import EMOptions, EMRun
from interplay.blockmodel.fitted import BlockModel, Restart
from interplay.blockmodel.step import EMStep, MapFunction, Parameters
from interplay.blockmodel.tree import CHILDREN_PER_ROOT, Tree
from interplay.corpus.observations import Observations
from interplay.io.storage import FileFormat
from interplay.runtime.progress import track_progress
from interplay.runtime.resources import require_memory

RESTARTS_PER_BLOCK = 10
#: (passes made, restarts of the block that continue)
HALVING_SCHEDULE = ((15, 4), (30, 2), (45, 1))
DEFAULT_OPTIONS = EMOptions()
# A checkpoint's file name holds a digest of the code, so no release reads those of another.
CHECKPOINT_FORMAT = FileFormat("restarts")


def fit_block_model(
    data: Observations | Tree,
    n_clusters: int,
    *,
    smoothing: float = 0.0,
    restarts: int | range = RESTARTS_PER_BLOCK,
    options: EMOptions = DEFAULT_OPTIONS,
    random_state: int = 0,
    n_threads: int = 1,
    warm_start: BlockModel | None = None,
    checkpoint_directory: Path | None = None,
) -> BlockModel:
    """Fit a block model by EM.

    Parameters
    ----------
    data : Observations or Tree
        The training data, which sets the order. Pass a Tree to fit the same data more than once.
    n_clusters : int
        T, the number of clusters.
    smoothing : float
        Pseudo-counts for each output distribution, spread by output frequency.
    restarts : int or range
        The number of restarts, or the indices of a batch of them.
    options : EMOptions
        The stopping rule and acceleration.
    random_state : int
        Restart r is initialised from the seed (random_state, r).
    n_threads : int
        The number of threads.
    warm_start : BlockModel, optional
        A model of the same shape, whose restarts initialise the first restarts here.
    checkpoint_directory : Path, optional
        Where finished restarts are stored, for a later call with the same data, arguments and code.

    Returns
    -------
    BlockModel
    """
    indices = restarts if isinstance(restarts, range) else range(restarts)
    tree = data if isinstance(data, Tree) else Tree.from_observations(data)
    _require_fit_memory(tree, n_clusters, len(indices), n_threads)
    step = EMStep(tree, n_clusters, smoothing)
    warm_restarts = warm_start.restarts if warm_start else []

    def initialize_parameters(index: int) -> Parameters:
        if index < len(warm_restarts):
            return Parameters.from_restart(warm_restarts[index])
        return step.draw_parameters([random_state, index])

    def run_task(task: list[int], map_chunks: MapFunction = map) -> list[Restart]:
        runs = [EMRun(step, options, index, partial(initialize_parameters, index)) for index in task]
        if not checkpoint_directory:
            return _run_successive_halving(runs, map_chunks)
        path = checkpoint_directory / f"{digest}-{task[0]}-{task[-1]}.npz"
        if path.exists():
            return [Restart.from_state(state) for state in CHECKPOINT_FORMAT.load(path)["restarts"]]
        results = _run_successive_halving(runs, map_chunks)
        CHECKPOINT_FORMAT.save(path, {"restarts": [restart.to_state() for restart in results]})
        return results

    if checkpoint_directory:
        digest = _digest_fit(tree, (n_clusters, smoothing, options, random_state), warm_restarts)
    tasks = _group_into_tasks(indices, options.accelerate)
    history = _run_tasks(run_task, tasks, n_threads, len(tree.chunks))
    return BlockModel(tree.order, smoothing, history, tree.input_frequencies, tree.no_input_counts)


def compute_log_likelihood(model: BlockModel, tree: Tree) -> float:
    """Compute the best restart's log-likelihood of any observations in the model's vocabularies."""
    step = EMStep(tree, model.n_clusters, smoothing=0)
    _, log_likelihood, _ = step(Parameters.from_restart(model.best_restart))
    return log_likelihood


def _require_fit_memory(tree: Tree, n_clusters: int, n_restarts: int, n_threads: int) -> None:
    n_inputs, n_outputs, order = len(tree.input_frequencies), len(tree.output_frequencies), tree.order
    parameter_bytes = 4 * (n_inputs * n_clusters + n_outputs * count_cluster_tuples(n_clusters, order))
    stored_copies = min(n_restarts, RESTARTS_PER_BLOCK) + n_restarts // RESTARTS_PER_BLOCK
    copies_per_thread = 3 * (RESTARTS_PER_BLOCK if n_restarts > RESTARTS_PER_BLOCK else 1) + 2
    scratch_bytes = 8 * n_clusters ** (order - 1) * (n_clusters + 8 + 2 * CHILDREN_PER_ROOT)
    thread_bytes = copies_per_thread * parameter_bytes + scratch_bytes
    index_bytes = 50.0 * n_clusters**order
    require_memory(
        stored_copies * parameter_bytes + n_threads * thread_bytes + index_bytes,
        f"fitting {n_clusters:,} clusters at order {order} to {n_outputs:,} outputs",
        "lower n_clusters, the order or n_init, or raise min_output_count",
    )


def _digest_fit(tree: Tree, arguments: tuple, warm_restarts: list[Restart]) -> str:
    """Hash everything that determines the result of a restart."""
    digest = hashlib.sha256(repr(arguments).encode())
    arrays = [*tree.layout, tree.input_frequencies, tree.output_frequencies]
    if tree.pooling is not None:
        arrays += [tree.pooling.data, tree.pooling.indices, tree.pooling.indptr]
    arrays += [matrix for restart in warm_restarts for matrix in (restart.theta, restart.p)]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _group_into_tasks(indices: range, accelerate: bool) -> list[list[int]]:
    """Group `indices` into tasks: one restart each, or a whole block under successive halving."""

    def get_first_index(index: int) -> int:
        is_halved = accelerate and index >= RESTARTS_PER_BLOCK
        return index - index % RESTARTS_PER_BLOCK if is_halved else index

    tasks = [list(task) for _, task in groupby(indices, get_first_index)]
    return sorted(tasks, key=len, reverse=True)  # Longest first balances the threads.


def _run_tasks(
    run_task: Callable[..., list[Restart]], tasks: list[list[int]], n_threads: int, n_chunks: int
) -> list[Restart]:
    """Run tasks in parallel, or the chunks of each pass if there are too few tasks."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        results: Iterator[list[Restart]]
        if n_threads == 1:
            results = map(run_task, tasks)
        elif len(tasks) < n_threads < 2 * n_chunks:
            results = map(partial(run_task, map_chunks=pool.map), tasks)
        else:
            results = pool.map(run_task, tasks)
        restarts = track_progress(chain.from_iterable(results), "restarts", total=sum(map(len, tasks)))
        history: list[Restart] = []
        for block_index, block in groupby(restarts, lambda restart: restart.index // RESTARTS_PER_BLOCK):
            history += _drop_unused_parameters(block_index, list(block))
    finally:
        pool.shutdown(cancel_futures=True)
    return sorted(history, key=lambda restart: restart.index)


def _run_successive_halving(runs: list[EMRun], map_chunks: MapFunction) -> list[Restart]:
    """Run the best of `runs` to convergence. The others are removed from the list to free their memory."""
    dropped_restarts = []
    for n_iter, n_continuing in HALVING_SCHEDULE:
        for run in runs:
            run.run_until(n_iter, map_chunks)
        runs.sort(key=lambda run: -run.trace[-1])
        dropped_restarts += [run.to_restart().drop_parameters() for run in runs[n_continuing:]]
        del runs[n_continuing:]
    [best_run] = runs
    best_run.run_until(best_run.options.max_iter, map_chunks)
    return sorted([best_run.to_restart(), *dropped_restarts], key=lambda restart: restart.index)


def _drop_unused_parameters(block_index: int, block: list[Restart]) -> list[Restart]:
    if block_index == 0:
        return block
    best_restart = max(block, key=lambda restart: (restart.has_parameters, restart.objective))
    return [restart if restart is best_restart else restart.drop_parameters() for restart in block]
