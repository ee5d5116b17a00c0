"""The named entities, or the nouns, of each comment, found by spaCy."""

import string
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError, import_extra
from interplay.runtime.progress import track_progress
from interplay.runtime.resources import get_thread_count
from interplay.sources.reddit.markdown import split_quotations
from interplay.sources.reddit.step_files import COMMENT_SCHEMA, TERM_SCHEMA, read_step_files, write_step_file
from interplay.sources.requirements import MISSING_SPACY_MODEL

# Fixed, so that the number of processes changes no result.
COMMENTS_PER_TASK = 1000
TEXTS_PER_BATCH = 64

_PARTS_OF_SPEECH = {"nouns": ("NOUN", "PROPN"), "nouns_adjectives": ("NOUN", "PROPN", "ADJ")}
_ENTITY_FACTORIES = {"ner", "beam_ner", "entity_ruler"}
_WORD_FACTORIES = {"tagger", "morphologizer", "attribute_ruler", "lemmatizer", "trainable_lemmatizer"}


@cache
def load_spacy_model(model: str, terms: str) -> Any:
    """The model with only the components that these terms need, or an error that says how to get it."""
    spacy = import_extra("spacy", "reddit")
    try:
        # NumPy's matrix product is faster than the one that spaCy brings.
        with import_extra("thinc.api", "reddit").use_ops("numpy", use_blis=False):
            nlp = spacy.load(model)
    except ValueError as error:
        raise InputError(f"the spaCy model {model} cannot be loaded: {error}") from error
    except OSError as error:
        raise InputError(MISSING_SPACY_MODEL.format(model=model)) from error
    factories = _ENTITY_FACTORIES if terms == "entities" else _WORD_FACTORIES
    required = {name for name in nlp.pipe_names if nlp.get_pipe_meta(name).factory in factories}
    if not required:
        raise InputError(f"the spaCy model {model} has no component that finds {terms}; choose another")
    # An embedding stays if a required component listens to it.
    required |= {
        name for name, pipe in nlp.pipeline if required & {*getattr(pipe, "listening_components", ())}
    }
    nlp.select_pipes(enable=list(required))
    return nlp


def extract_terms(
    comment_paths: Sequence[Path],
    output_path: Path,
    model: str,
    terms: str = "entities",
    n_jobs: int | None = None,
) -> None:
    """Write the terms of every comment in these files, reading each comment once."""
    table, tally = read_step_files(comment_paths, COMMENT_SCHEMA)
    # Of the copies in overlapping dumps, prefer one made before the comment was deleted.
    order = np.argsort(table["body"].is_null().to_numpy(), kind="stable")
    rows = order[np.unique(table["id"].to_numpy()[order], return_index=True)[1]]
    tally["comments dropped: repeated"] = len(table) - len(rows)
    table = table.take(rows)
    starts = range(0, len(table), COMMENTS_PER_TASK)

    def iterate_batches() -> Iterator[pa.Table]:
        pool = Parallel(min(get_thread_count(n_jobs), len(starts) or 1), return_as="generator", batch_size=1)
        results = pool(
            delayed(_extract_batch)(table["body"].slice(start, COMMENTS_PER_TASK).to_pylist(), model, terms)
            for start in starts
        )
        with track_progress(None, terms, total=len(table), unit=" comments") as bar:
            for start, lists in zip(starts, results, strict=True):
                yield pa.table([*table.slice(start, len(lists)).columns[:-1], lists], TERM_SCHEMA)
                bar.update(len(lists))

    write_step_file(output_path, TERM_SCHEMA, iterate_batches(), tally)


def _extract_batch(bodies: list[str | None], model: str, terms: str) -> pa.Array:
    text_pairs = [None if body is None else split_quotations(body) for body in bodies]
    distinct_texts = {text for pair in text_pairs if pair for text in pair}
    # Texts of similar length make batches with little padding.
    texts = sorted(distinct_texts, key=lambda text: (len(text), text))
    documents = load_spacy_model(model, terms).pipe(texts, batch_size=TEXTS_PER_BATCH)
    with threadpool_limits(1):
        labels_by_text = {document.text: _extract_labels(document, terms) for document in documents}
    lists = [
        pair
        and [(*term, is_quoted) for is_quoted in (False, True) for term in labels_by_text[pair[is_quoted]]]
        for pair in text_pairs
    ]
    return pa.array(lists, TERM_SCHEMA.field("terms").type)


def _extract_labels(document: Any, terms: str) -> list[tuple[str, str]]:
    if terms == "entities":
        spans = [(entity.text, entity.label_) for entity in document.ents]
    else:
        words = (word for word in document if word.pos_ in _PARTS_OF_SPEECH[terms])
        spans = [((word.lemma_ or word.text).strip(string.punctuation), word.pos_) for word in words]
    labels = [(" ".join(normalize_label(text).split()), kind) for text, kind in spans]
    return [(label, kind) for label, kind in labels if label]
