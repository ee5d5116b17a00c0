"""The comparison of orders in the authors' follow-up (arXiv 2209.07813), on their own test rows."""

from itertools import combinations

import numpy as np
import pandas as pd

from interplay.blockmodel.estimator import IMMSBM
from interplay.corpus.records import Corpus

N_CLUSTERS, ROW_LENGTH = 20, 3
#: By order; 0 stands for output frequency.
PUBLISHED_PRECISION_AT_1 = {0: 0.0532, 1: 0.2155, 2: 0.3348, 3: 0.3209}


def compare_orders(train: Corpus, test: Corpus, n_threads: int | None = None) -> pd.DataFrame:
    """Tabulate precision@1 at orders 0 to 3 beside the published values.

    A test row is each three inputs of a message, latest first. A model of order n sees the first n.
    """
    rows = [
        (inputs, answer, weight)
        for message, answer, weight in zip(test.messages, test.answers, test.weights, strict=True)
        for inputs in combinations(message[::-1], ROW_LENGTH)
    ]
    tuples, answers, weights = zip(*rows, strict=True)
    train = train.filter()
    output_counts = np.bincount(train.outputs.codes, train.weights[train.outputs.rows])
    results = []
    for order, published in PUBLISHED_PRECISION_AT_1.items():
        if order == 0:
            predictions = [train.outputs.labels[output_counts.argmax()]] * len(rows)
        else:
            model = IMMSBM(N_CLUSTERS, order, n_jobs=n_threads).fit(train)
            predictions = model.tuple_proba([inputs[:order] for inputs in tuples]).idxmax(axis=1).tolist()
        hits = [prediction in answer for prediction, answer in zip(predictions, answers, strict=True)]
        results.append((order, sum(weights), np.average(hits, weights=weights), published))
    return pd.DataFrame(results, columns=["order", "rows", "precision_at_1", "published"])
