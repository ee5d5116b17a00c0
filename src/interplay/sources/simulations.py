"""Synthetic corpora with no interaction, or with planted pairs, for measuring the interaction test.

Every corpus has correlated inputs of skewed frequency, and messages of mixed length.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.corpus.schema import Schema

INPUT_COUNT, TOPIC_COUNT, MAX_LENGTH = 40, 4, 6
CLASS_COUNT, SPARSE_CLASS_COUNT, EVENT_COUNT = 5, 20, 6
#: Each of the first four is additive on some scale. The last mixes two of them, and is additive on none.
POOLING_RULES = ("average", "power_mean", "geometric_mean", "product", "average_and_product")
PLANTED_COUNT, PLANTED_FACTOR = 9, 2.7
#: The answers that shrink an input's observed distribution toward the overall one.
PRIOR_COUNT = 30


def draw_presence(record_count: int, rng: Generator, topics: NDArray | None = None) -> NDArray[np.float64]:
    """Draw messages of 1 to `MAX_LENGTH` inputs from latent topics: shape (record_count, INPUT_COUNT)."""
    topics = rng.integers(TOPIC_COUNT, size=record_count) if topics is None else topics
    weights = np.arange(1, INPUT_COUNT + 1) ** -0.6 * rng.lognormal(0, 1, (TOPIC_COUNT, INPUT_COUNT))
    arrivals = rng.standard_exponential((record_count, INPUT_COUNT), np.float32) / weights[topics]
    lengths = 1 + rng.binomial(MAX_LENGTH - 1, 0.45, record_count)
    last_arrivals = np.sort(arrivals, axis=1)[np.arange(record_count), lengths - 1]
    return (arrivals <= last_arrivals[:, None]).astype(float)


def draw_risks(scale: str, presence: NDArray, rng: Generator) -> NDArray[np.float64]:
    """Draw main effects, and return each record's probability of one event if they add on `scale`."""
    normal, uniform = rng.normal(size=INPUT_COUNT), rng.random(INPUT_COUNT)
    match scale:
        case "odds":
            return special.expit(-1.5 + 0.7 * presence @ normal)
        case "probit":
            return special.ndtr(-0.8 + 0.4 * presence @ normal)
        case "independent":  # Half of the inputs do not cause the event.
            return -np.expm1(-0.02 - presence @ (0.6 * uniform**2 * (normal > 0)))
        case "additive":
            return 0.03 + presence @ (0.16 * uniform**2)
        case "relative_risk":
            return np.exp(-3.1 + presence @ (0.9 * uniform - 0.4))
        case "average":
            weights = presence * np.exp(0.4 * normal)
            return weights @ (0.02 + 0.8 * uniform**2) / weights.sum(axis=1)
    raise ValueError(f"scale must be one of the null scales; got {scale!r}")


def pool_distributions(rule: str, counts: NDArray, distributions: NDArray) -> NDArray[np.float64]:
    """Combine the inputs' distributions of classes by one of `POOLING_RULES`.

    `counts` has shape (n_records, n_inputs), and `distributions` has shape (n_inputs, n_classes).
    """
    fractions = counts / counts.sum(axis=1, keepdims=True)
    match rule:
        case "average":
            weights = fractions @ distributions
        case "power_mean":
            weights = (fractions @ np.sqrt(distributions)) ** 2
        case "geometric_mean":
            weights = np.exp(fractions @ np.log(distributions))
        case "product":
            overall = fractions.mean(axis=0) @ distributions
            weights = overall * np.exp(0.5 * counts @ np.log(distributions / overall))
        case "average_and_product":
            weights = fractions @ distributions + pool_distributions("product", counts, distributions)
        case _:
            raise ValueError(f"rule must be one of {POOLING_RULES}; got {rule!r}")
    return weights / weights.sum(axis=1, keepdims=True)


def draw_classes(weights: NDArray, rng: Generator) -> NDArray[np.intp]:
    """Draw a class for each row, in proportion to `weights` of shape (n_records, n_classes)."""
    return (weights / rng.exponential(size=weights.shape)).argmax(axis=1)


def build_corpus(presence: NDArray, events: NDArray) -> Corpus:
    """Build a synthetic corpus from indicators of shape (n_records, n_inputs) and (n_records, n_outputs)."""
    sides = []
    for prefix, indicators in (("in", presence), ("out", events)):
        labels = _format_labels(prefix, range(indicators.shape[1]))
        sides.append(
            LabelLists.from_codes(indicators.nonzero()[1], np.count_nonzero(indicators, axis=1), labels)
        )
    return Corpus(sides[0], sides[1], synthetic=True)


def draw_binary_corpus(presence: NDArray, risks: NDArray, rng: Generator) -> Corpus:
    """Draw a yes/no outcome, whose event is the output out01."""
    events = rng.random(len(risks)) < risks
    corpus = build_corpus(presence, np.column_stack([~events, events]))
    return replace(corpus, schema=Schema(positive_output="out01"))


def build_numeric_corpus(presence: NDArray, values: NDArray) -> Corpus:
    is_high = values > np.median(values)
    return replace(build_corpus(presence, np.column_stack([~is_high, is_high])), outcome_values=values)


def simulate_planted_pairs(
    scale: str, record_count: int, seed: int, event_count: int = 1
) -> tuple[Corpus, pd.DataFrame]:
    """Simulate events whose causes add on `scale`, and nine pairs that multiply or divide the odds by 2.7.

    Returns
    -------
    corpus : Corpus
        A yes/no outcome, or sets of events if `event_count` exceeds 1. On the `scale` "softmax", one of
        `event_count` classes.
    pairs : DataFrame
        The columns `input_1`, `input_2`, `output` and `factor`.
    """
    rng = np.random.default_rng(seed)
    presence = draw_presence(record_count, rng)
    first, second = np.triu_indices(INPUT_COUNT, 1)
    frequencies = (presence.T @ presence)[first, second]
    pairs = rng.choice(len(first), PLANTED_COUNT, replace=False, p=frequencies / frequencies.sum())
    first, second, outputs = first[pairs], second[pairs], np.arange(PLANTED_COUNT) % event_count
    factors = PLANTED_FACTOR ** (-1.0) ** np.arange(PLANTED_COUNT)
    shifts = (presence[:, first] * presence[:, second] * np.log(factors)) @ np.eye(event_count)[outputs]
    if scale == "softmax":
        classes = draw_classes(np.exp(_draw_utilities(event_count, presence, rng) + shifts), rng)
        corpus = build_corpus(presence, np.eye(event_count)[classes])
    else:
        risks = np.column_stack([draw_risks(scale, presence, rng) for _ in range(event_count)])
        risks = special.expit(special.logit(risks) + shifts)
        if event_count == 1:
            corpus, outputs = draw_binary_corpus(presence, risks[:, 0], rng), outputs + 1
        else:
            corpus = build_corpus(presence, rng.random(risks.shape) < risks)
    labels = {"input_1": _format_labels("in", first), "input_2": _format_labels("in", second)}
    return corpus, pd.DataFrame(labels | {"output": _format_labels("out", outputs), "factor": factors})


def simulate_weak_pairs(record_count: int, seed: int, log_factor_sd: float = 0.2) -> Corpus:
    """Simulate a yes/no outcome in which every pair has a small effect on the odds, set by its clusters."""
    rng = np.random.default_rng(seed)
    presence, clusters = draw_presence(record_count, rng), np.arange(INPUT_COUNT) % 3
    effects = log_factor_sd * np.where(clusters[:, None] == clusters, 1.0, -1.0)
    shifts = (presence @ np.triu(effects, 1) * presence).sum(axis=1)
    return draw_binary_corpus(
        presence, special.expit(special.logit(draw_risks("odds", presence, rng)) + shifts), rng
    )


def redraw_answers(corpus: Corpus, rule: str, seed: int) -> Corpus:
    """Keep the messages of `corpus`, and draw answers from the inputs' distributions, pooled by `rule`."""
    counts = corpus.inputs.to_count_matrix().astype(float)
    cooccurrences = (counts.T @ corpus.outputs.to_count_matrix()).toarray()
    cooccurrences += PRIOR_COUNT * cooccurrences.sum(axis=0) / cooccurrences.sum()
    weights = pool_distributions(
        rule, counts.toarray(), cooccurrences / cooccurrences.sum(axis=1, keepdims=True)
    )
    classes = draw_classes(weights, np.random.default_rng([seed, POOLING_RULES.index(rule)]))
    answers = LabelLists.from_codes(classes, np.ones(len(classes), int), corpus.outputs.labels)
    return replace(corpus, outputs=answers, synthetic=True)


def simulate_null(kind: str, record_count: int, seed: int) -> Corpus:
    """Simulate a corpus with no interaction. `kind` is a key of `NULL_KINDS`."""
    return NULL_KINDS[kind](record_count, np.random.default_rng([seed, list(NULL_KINDS).index(kind)]))


def _format_labels(prefix: str, indices: Iterable[int]) -> list[str]:
    return [f"{prefix}{index:02}" for index in indices]


def _simulate_scale(scale: str, record_count: int, rng: Generator) -> Corpus:
    presence = draw_presence(record_count, rng)
    return draw_binary_corpus(presence, draw_risks(scale, presence, rng), rng)


def _draw_utilities(class_count: int, presence: NDArray, rng: Generator) -> NDArray[np.float64]:
    return rng.normal(0, 0.7, class_count) + presence @ rng.normal(0, 0.6, (INPUT_COUNT, class_count))


def _simulate_softmax(record_count: int, rng: Generator) -> Corpus:
    presence = draw_presence(record_count, rng)
    utilities = _draw_utilities(CLASS_COUNT, presence, rng)
    classes = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
    return build_corpus(presence, np.eye(CLASS_COUNT)[classes])


def _simulate_many_classes(record_count: int, rng: Generator) -> Corpus:
    """Let each input favour a few of many classes, so that most main effects rest on few events."""
    presence = draw_presence(record_count, rng)
    distributions = (
        0.9 * rng.dirichlet(np.full(SPARSE_CLASS_COUNT, 0.1), INPUT_COUNT) + 0.1 / SPARSE_CLASS_COUNT
    )
    classes = draw_classes(
        pool_distributions(str(rng.choice(POOLING_RULES[:-1])), presence, distributions), rng
    )
    return build_corpus(presence, np.eye(SPARSE_CLASS_COUNT, dtype=bool)[classes])


def _simulate_between_scales(record_count: int, rng: Generator) -> Corpus:
    """Draw one of three rules: a Box-Cox link, a mixture of two links, or a power of the message length."""
    presence, rule = draw_presence(record_count, rng), rng.integers(3)
    effects = presence @ rng.random(INPUT_COUNT) ** 2
    if rule == 0:  # Between the additive scale and relative risk.
        risks = (0.12 + 0.14 * effects) ** 2
    elif rule == 1:  # Between odds and independent causes.
        risks = (special.expit(-3 + 1.3 * effects) - np.expm1(-0.03 - 0.3 * effects)) / 2
    else:  # Between a sum and an average.
        risks = 0.04 + 0.35 * effects / np.sqrt(presence.sum(axis=1))
    return draw_binary_corpus(presence, risks, rng)


def _simulate_event_sets(record_count: int, rng: Generator) -> Corpus:
    presence, scale = draw_presence(record_count, rng), str(rng.choice(["independent", "odds"]))
    risks = np.column_stack([draw_risks(scale, presence, rng) for _ in range(EVENT_COUNT)])
    # A Gaussian copula correlates the events of a record, and leaves each one's risk as it is.
    noise = 0.6 * rng.normal(size=(record_count, 1)) + 0.8 * rng.normal(size=risks.shape)
    return build_corpus(presence, special.ndtr(noise) < risks)


def _simulate_numbers(record_count: int, rng: Generator) -> Corpus:
    presence = draw_presence(record_count, rng)
    noise = rng.normal(size=record_count) if rng.random() < 0.5 else rng.exponential(size=record_count) - 1
    deviations = np.exp(presence @ rng.normal(0, 0.3, INPUT_COUNT))
    return build_numeric_corpus(presence, presence @ rng.normal(size=INPUT_COUNT) + deviations * noise)


def _simulate_windows(record_count: int, rng: Generator) -> Corpus:
    """Slide a window over sequences whose next item averages the last few, weighted by recency."""
    item_count, window, sequence_length = 15, 3, 50
    topics = np.arange(item_count) % 3
    distributions = rng.gamma(0.7, size=(item_count, item_count)) * np.where(topics[:, None] == topics, 4, 1)
    distributions = 0.8 * distributions / distributions.sum(axis=1, keepdims=True) + 0.2 * np.eye(item_count)
    position_weights = rng.uniform(1, 2.5) ** np.arange(window)
    items = np.full((record_count // sequence_length, window + sequence_length), -1)
    items[:, window - 1] = rng.integers(item_count, size=len(items))
    for step in range(window, items.shape[1]):
        recent = items[:, step - window : step]
        odds = np.einsum("sp,spo->so", (recent >= 0) * position_weights, distributions[recent])
        items[:, step] = draw_classes(odds, rng)
    windows = np.lib.stride_tricks.sliding_window_view(items, window + 1, axis=1).reshape(-1, window + 1)
    labels, is_item = _format_labels("item", range(item_count)), windows[:, :-1] >= 0
    messages = LabelLists.from_codes(windows[:, :-1][is_item], is_item.sum(axis=1), labels)
    answers = LabelLists.from_codes(windows[:, -1], np.ones(len(windows), int), labels)
    return Corpus(messages, answers, ordered=True, synthetic=True)


def _simulate_groups(record_count: int, rng: Generator) -> Corpus:
    """Give each group a random intercept, a topic, and a usual message that half of its records repeat."""
    group_count = max(record_count // rng.choice([5, 20, 50]), 20)
    groups = rng.choice(group_count, record_count, p=rng.dirichlet(np.full(group_count, 3)))
    topics = np.arange(group_count) % TOPIC_COUNT
    presence = draw_presence(record_count + group_count, rng, np.concatenate([topics, topics[groups]]))
    presence = np.where(rng.random((record_count, 1)) < 0.5, presence[groups], presence[group_count:])
    logits = special.logit(draw_risks("odds", presence, rng)) + rng.normal(size=group_count)[groups]
    corpus = draw_binary_corpus(presence, special.expit(logits), rng)
    return replace(corpus, groups=pd.Categorical(groups.astype(str)), unit="group")


def _simulate_confounder(record_count: int, rng: Generator) -> Corpus:
    """Let age decide the topic of a message and, along a curve, the odds of the event."""
    ages = rng.uniform(20, 90, record_count)
    topics = ((ages - 20 + rng.normal(0, 8, record_count)) / 70 * TOPIC_COUNT).clip(0, TOPIC_COUNT - 1)
    presence = draw_presence(record_count, rng, topics.astype(int))
    logits = special.logit(draw_risks("odds", presence, rng)) + ((ages - 45) / 25) ** 2 - 1
    return replace(
        draw_binary_corpus(presence, special.expit(logits), rng), covariates=pd.DataFrame({"age": ages})
    )


def _simulate_rare_outcome(record_count: int, rng: Generator) -> Corpus:
    presence = draw_presence(record_count, rng)
    risks = draw_risks(str(rng.choice(["odds", "independent"])), presence, rng)
    return draw_binary_corpus(presence, risks * max(0.002, 15 / record_count) / risks.mean(), rng)


def _simulate_copies(fraction: float, record_count: int, rng: Generator) -> Corpus:
    corpus = _simulate_scale("odds", int(record_count / (1 + fraction)), rng)
    rows = np.arange(len(corpus))
    return corpus.take(rng.permutation(np.concatenate([rows, rows[rng.random(len(rows)) < fraction]])))


NULL_KINDS: dict[str, Callable[[int, Generator], Corpus]] = {
    **{
        scale: partial(_simulate_scale, scale)
        for scale in ("odds", "probit", "independent", "additive", "relative_risk", "average")
    },
    "softmax": _simulate_softmax,
    "between_scales": _simulate_between_scales,
    "event_sets": _simulate_event_sets,
    "numbers": _simulate_numbers,
    "windows": _simulate_windows,
    "groups": _simulate_groups,
    "confounder": _simulate_confounder,
    "rare_outcome": _simulate_rare_outcome,
    "all_copied": partial(_simulate_copies, 1.0),
    "some_copied": partial(_simulate_copies, 0.3),
    "many_classes": _simulate_many_classes,
}
