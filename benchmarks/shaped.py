"""Synthetic data with the shapes of the paper's largest corpora, drawn from a block model."""

import numpy as np

from interplay import Corpus
from interplay.corpus.lists import LabelLists

N_CLUSTERS = 30
#: Inputs, outputs, records, and the mean lengths of a message and an answer.
PUBMED_SHAPE = (322, 4442, 15_800_000, 1.3, 1.75)  # about 54.7 million triplets
REDDIT_SHAPE = (1656, 1656, 225_000, 5, 5.8)  # about 37.0 million


def compute_zipf_frequencies(size, exponent):
    weights = np.arange(1, size + 1) ** -exponent
    return weights / weights.sum()


def draw_categorical(distributions, rows, rng):
    """Draw once from `distributions[row]` for each of `rows`."""
    cumulative = np.cumsum(distributions, axis=1)
    boundaries = (cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]).ravel()
    positions, indices = rows + rng.random(len(rows)), np.empty(len(rows), int)
    by_row = np.argsort(rows.astype(np.uint16), kind="stable")  # Keeps each search in cache.
    indices[by_row] = np.searchsorted(boundaries, positions[by_row])
    return indices.clip(max=len(boundaries) - 1) % cumulative.shape[1]


def draw_outputs(first_inputs, second_inputs, n_inputs, n_outputs, skew, rng):
    theta = rng.dirichlet(np.full(N_CLUSTERS, 0.05), n_inputs)
    p = rng.gamma(0.1, size=(N_CLUSTERS**2, n_outputs)) * compute_zipf_frequencies(n_outputs, skew)
    clusters = draw_categorical(theta, first_inputs, rng), draw_categorical(theta, second_inputs, rng)
    return draw_categorical(p, np.minimum(*clusters) * N_CLUSTERS + np.maximum(*clusters), rng)


def generate_triplets(n_inputs, n_outputs, n_rows, skew=0.9, seed=0):
    """Rows of (i, j, x): inputs ∝ rank^-skew, θ ~ Dirichlet(0.05), p ∝ Gamma(0.1) × rank^-skew."""
    rng = np.random.default_rng(seed)
    pairs = rng.choice(n_inputs, (n_rows, 2), p=compute_zipf_frequencies(n_inputs, skew))
    return np.column_stack([pairs, draw_outputs(*pairs.T, n_inputs, n_outputs, skew, rng)])


def generate_corpus(n_inputs, n_outputs, record_count, message_length, answer_length, skew=0.9, seed=0):
    """Records with lengths of 1 + Poisson and these means. Each output comes from a pair of its message."""
    rng = np.random.default_rng(seed)
    lengths = 1 + rng.poisson(message_length - 1, record_count)
    input_codes = rng.choice(n_inputs, lengths.sum(), p=compute_zipf_frequencies(n_inputs, skew))
    inputs = LabelLists.from_codes(input_codes, lengths, [f"in{code:05}" for code in range(n_inputs)])
    answer_lengths = 1 + rng.poisson(answer_length - 1, record_count)
    rows = np.repeat(np.arange(record_count), answer_lengths)
    pairs = [input_codes[inputs.offsets[rows] + rng.integers(lengths[rows])] for _ in range(2)]
    output_codes = draw_outputs(*pairs, n_inputs, n_outputs, skew, rng)
    output_labels = [f"out{code:05}" for code in range(n_outputs)]
    return Corpus(inputs, LabelLists.from_codes(output_codes, answer_lengths, output_labels), synthetic=True)
