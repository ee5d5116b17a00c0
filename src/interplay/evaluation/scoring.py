"""Scores of a fitted model on test records, beside its baselines."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.predictor import get_messages
from interplay.corpus.records import Corpus
from interplay.evaluation.metrics import compute_message_metrics
from interplay.runtime.errors import InputError

if TYPE_CHECKING:
    from interplay.mixin import LabelPredictorMixin

SAVED_MODEL_TITLE = "Saved model"
HIT_CUTOFFS = (1, 3, 10)
CALIBRATION_BINS = 10
#: The columns of `evaluate_model` that describe the test records.
COUNT_COLUMNS = ["records", "records_with_unknown_inputs", "unknown_answer_items"]
#: Sets drawn from at most this many outputs are also scored as that many yes/no outcomes.
MAX_YES_NO_OUTPUTS = 64


def evaluate_model(model: "LabelPredictorMixin", corpus: Corpus) -> pd.DataFrame:
    """Score a model, and the baselines that a blend holds, on test records.

    Parameters
    ----------
    model : Blend, IMMSBM or MMSBM
    corpus : Corpus
        The test records. Labels that the model lacks are left out and counted.

    Returns
    -------
    DataFrame
        A row for each `model`, the given one first, with these columns:

        - `log_loss` in nats per answer item, and its exponential `perplexity`;
        - `hit_at_1`, `hit_at_3`, `hit_at_10` and `reciprocal_rank` of each record's best-ranked item;
        - for yes/no outcomes, `roc_auc`, `brier_score` and the expected `calibration_error`;
        - `records`, `records_with_unknown_inputs` and `unknown_answer_items`.
    """
    original = _encode_test_records(model, corpus)
    test = original.recode(model.inputs_, model.outputs_)
    cutoffs = [cutoff for cutoff in HIT_CUTOFFS if cutoff == 1 or cutoff < len(model.outputs_)]
    rows = []
    for title, candidate in ({SAVED_MODEL_TITLE: model} | model.get_baselines()).items():
        metrics = compute_message_metrics(candidate, test, cutoffs)
        log_loss = np.log(metrics["perplexity"])
        rows.append({"model": title, "log_loss": log_loss} | metrics | _score_events(candidate, test))
    unknown_item_counts = original.outputs.drop_duplicates().lengths - test.outputs.drop_duplicates().lengths
    return pd.DataFrame(rows).assign(
        records=test.record_count,
        records_with_unknown_inputs=test.weights @ (original.inputs.lengths > test.inputs.lengths),
        unknown_answer_items=test.weights @ unknown_item_counts,
    )


def compute_calibration(model: "LabelPredictorMixin", corpus: Corpus) -> pd.DataFrame:
    """Tabulate the reliability curve of a yes/no outcome, in bins with about equal numbers of records.

    Returns
    -------
    DataFrame
        For each bin: the `low` and `high` predicted risk, its `records`, the mean `predicted` risk and
        the `observed` fraction of events. Sets of outputs are pooled; other outcomes give no rows.
    """
    test = _encode_test_records(model, corpus).recode(model.inputs_, model.outputs_)
    return _bin_predictions(*_predict_events(model, test))


def _encode_test_records(model: "LabelPredictorMixin", corpus: Corpus) -> Corpus:
    if not isinstance(corpus, Corpus):
        raise InputError(f"corpus must be a Corpus, such as read_corpus returns; got {type(corpus).__name__}")
    return model.encode_corpus(corpus)


def _predict_events(model: "LabelPredictorMixin", test: Corpus) -> tuple[NDArray, NDArray, NDArray]:
    """Return the risks and the events, both (n_rows, n_yes_no_outputs), and the rows' counts."""
    outputs = model.outputs_
    if len(outputs) == 2 and not model.predicts_sets:
        test = test.take(test.outputs.lengths > 0)
        positive = model.schema_.positive_output
        columns = outputs.get_indexer([positive if positive in outputs else outputs[-1]])
    elif model.predicts_sets and len(outputs) <= MAX_YES_NO_OUTPUTS:
        columns = np.arange(len(outputs))
    else:
        return np.empty((0, 0)), np.empty((0, 0)), np.empty(0)
    risks = model.predict_proba(get_messages(test)).to_numpy()[:, columns]
    return risks, test.outputs.to_count_matrix()[:, columns].toarray() > 0, test.weights


def _score_events(model: "LabelPredictorMixin", test: Corpus) -> dict[str, float]:
    """Average the metrics of yes/no outcomes over the outputs; the AUC needs events and non-events."""
    risks, events, weights = _predict_events(model, test)
    if not risks.size:
        return {}
    from sklearn.metrics import roc_auc_score

    has_both_classes = events.any(axis=0) & ~events.all(axis=0)
    bins = _bin_predictions(risks, events, weights)
    aucs = [
        roc_auc_score(events[:, k], risks[:, k], sample_weight=weights)
        for k in np.flatnonzero(has_both_classes)
    ]
    return {
        "roc_auc": float(np.mean(aucs)) if aucs else np.nan,
        "brier_score": np.average(((risks - events) ** 2).mean(axis=1), weights=weights),
        "calibration_error": np.average(
            (bins["predicted"] - bins["observed"]).abs(), weights=bins["records"]
        ),
    }


def _bin_predictions(risks: NDArray, events: NDArray, row_weights: NDArray) -> pd.DataFrame:
    if not risks.size:
        return pd.DataFrame(columns=["low", "high", "records", "predicted", "observed"], dtype=float)
    weights = row_weights.repeat(risks.shape[1])
    risks, events = risks.ravel(), events.ravel()
    levels = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    edges = np.quantile(risks, levels, weights=weights, method="inverted_cdf")
    cells = pd.DataFrame(
        {"risk": risks, "records": weights, "predicted": risks * weights, "observed": events * weights}
    )
    grouped = cells.groupby(np.searchsorted(edges, risks))
    sums = grouped[["records", "predicted", "observed"]].sum()
    bins = grouped["risk"].agg(low="min", high="max").join(sums)
    bins[["predicted", "observed"]] = bins[["predicted", "observed"]].div(bins["records"], axis=0)
    return bins.reset_index(drop=True)
