"""An action's text or numbers as φ: a sparse row of about unit norm, and a constant."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import regex
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError

MAX_VOCABULARY_SIZE = 5000

# Chinese, Japanese, Thai, Lao, Khmer and Burmese have no spaces, and Korean joins particles to its words.
_UNSEGMENTED = (
    r"[\w&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Line_Break=SA}]--\p{Inherited}]"
)
_TOKEN = regex.compile(
    rf"({_UNSEGMENTED}+)|([\w--{_UNSEGMENTED}]{{2,}}|\p{{Emoji_Presentation}})", regex.VERSION1
)
_GRAPHEME = regex.compile(r"\X")
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hangul}]")


def tokenize_text(text: str) -> list[str]:
    """Split text into words, with their combining marks, and emoji.

    Scripts without spaces give overlapping character bigrams, and Han and Hangul single characters too.
    """
    tokens = []
    for unsegmented, word in _TOKEN.findall(normalize_label(text)):
        if word:
            tokens.append(word)
            continue
        graphemes = _GRAPHEME.findall(unsegmented)
        tokens += map(str.__add__, graphemes, graphemes[1:])
        tokens += _SYLLABLE.findall(unsegmented)
    return tokens


#: The `analyzer` of CountVectorizer for each stored name. Format 1 used scikit-learn's default.
ANALYZERS = {"unicode": tokenize_text, "sklearn": "word"}


@dataclass(frozen=True)
class FeatureEncoder:
    """Encodes texts as binary bags of words, and scales numbers.

    Attributes
    ----------
    tokenizer : str or None
        A key of `ANALYZERS`, or None for numbers.
    names : list of str or None
        The vocabulary, or the column names if there were any.
    offsets : ndarray of shape (n_features,)
    scales : ndarray of shape (n_features,) or None
        None for binary features, whose rows are scaled to unit norm as in the paper.
    """

    tokenizer: str | None
    names: list[str] | None
    offsets: np.ndarray
    scales: np.ndarray | None

    @classmethod
    def fit(cls, features: Any) -> Self:
        """Learn the vocabulary of texts, or the offsets and scales of numbers."""
        if _is_text(features):
            vocabulary = _build_vocabulary(features)
            return cls("unicode", vocabulary, np.zeros(len(vocabulary)), None)
        names = list(map(str, features.columns)) if isinstance(features, pd.DataFrame) else None
        if names and len(set(names)) < len(names):
            duplicate = next(name for name in names if names.count(name) > 1)
            raise InputError(f"features must have unique column names; got {duplicate!r} twice")
        matrix = _convert_to_csr(features)
        n_rows, n_columns = matrix.shape
        offsets = np.zeros(n_columns)
        if (matrix.data == 1).all():
            return cls(None, names, offsets, None)

        # Unit norm would erase the magnitude of a measurement. Centring only dense columns keeps sparsity.
        dense_columns = np.flatnonzero(np.bincount(matrix.indices, minlength=n_columns) > n_rows / 2)
        offsets[dense_columns] = matrix[:, dense_columns].mean(axis=0)
        centered = _subtract_row(matrix, offsets)
        scales = abs(centered).max(axis=0).toarray().ravel()
        scales[scales <= 1e-9 * abs(offsets)] = np.inf  # A constant column is encoded as 0.
        mean_squared_norm = np.square(centered.data / scales[centered.indices]).sum() / n_rows
        return cls(None, names, offsets, scales * (np.sqrt(mean_squared_norm) or 1))

    @property
    def is_text(self) -> bool:
        return self.tokenizer is not None

    @property
    def n_features(self) -> int:
        return len(self.offsets)

    def transform(self, features: Any) -> sparse.csr_array:
        """Return φ, of shape (n_actions, n_features + 1). The last column is the constant."""
        if not self.n_features:
            matrix = sparse.csr_array((features.shape[0] if sparse.issparse(features) else len(features), 0))
        elif self.is_text != _is_text(features):
            expected, received = ("texts", "numbers") if self.is_text else ("numbers", "texts")
            raise InputError(f"features must be {expected}, as in fit; got {received}")
        elif self.tokenizer:
            analyzer = ANALYZERS[self.tokenizer]
            vectorizer = CountVectorizer(analyzer=analyzer, binary=True, vocabulary=self.names, dtype=float)
            matrix = vectorizer.transform(features)
        else:
            matrix = _convert_to_csr(self._select_columns(features))
        if matrix.shape[1] != self.n_features:
            raise InputError(f"features must have {self.n_features:,} columns; got {matrix.shape[1]:,}")
        if self.scales is not None:
            matrix = _subtract_row(matrix, self.offsets) @ sparse.diags_array(1 / self.scales)
        elif matrix.nnz:
            matrix = normalize(matrix)
        encoded = sparse.csr_array(sparse.hstack([matrix, np.ones((matrix.shape[0], 1))], format="csr"))
        encoded.sort_indices()
        return encoded

    def _select_columns(self, features: Any) -> Any:
        if not (self.names and isinstance(features, pd.DataFrame)):
            return features
        features = features.rename(columns=str)
        if missing_names := [name for name in self.names if name not in features]:
            raise InputError(f"features must have the columns used in fit; {missing_names[0]!r} is missing")
        return features[self.names]


def _is_text(features: Any) -> bool:
    if isinstance(features, str):
        raise InputError("features must be a list with one text per action; got a single str")
    if not isinstance(features, list | tuple | pd.Series) and getattr(features, "ndim", 0) != 1:
        return False
    is_string = [isinstance(item, str) for item in features]
    if any(is_string) and not all(is_string):
        raise InputError(
            f"features must be all text or all numbers; item {is_string.index(False)} is not text "
            "(write '' for an action without text)"
        )
    return any(is_string)


def _build_vocabulary(texts: Any) -> list[str]:
    vectorizer = CountVectorizer(analyzer=tokenize_text, binary=True, max_features=MAX_VOCABULARY_SIZE)
    try:
        return vectorizer.fit(texts).get_feature_names_out().tolist()
    except ValueError as error:
        raise InputError(
            "features must hold a word of at least two characters; the texts have none"
        ) from error


def _convert_to_csr(features: Any) -> sparse.csr_array:
    if isinstance(features, pd.DataFrame) and not features.shape[1]:
        features = features.to_numpy()
    try:
        checked = check_array(features, accept_sparse="csr", dtype=float, ensure_min_features=0, copy=True)
    except (ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"features must be texts or numbers of shape (n_actions, n_features); {cause}"
        ) from error
    matrix = sparse.csr_array(checked)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _subtract_row(matrix: sparse.csr_array, row: np.ndarray) -> sparse.csr_array:
    return matrix - sparse.csr_array(np.ones((matrix.shape[0], 1))) @ sparse.csr_array(row[None])
