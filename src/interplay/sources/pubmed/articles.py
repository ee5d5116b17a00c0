"""Which articles have which terms, as every route finds them, and the corpus built from that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay.corpus.lists import LabelLists
from interplay.corpus.records import Corpus
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.settings.pubmed import PubMedSource

FILE_FORMAT = FileFormat("pubmed articles")


@dataclass(frozen=True, eq=False)
class Mentions:
    """Distinct (article, term) pairs: the article `pmids[i]` has the term `labels[codes[i]]`."""

    labels: list[str]
    pmids: NDArray[np.int32]
    codes: NDArray[np.int32]

    def to_state(self) -> State:
        return {"labels": self.labels, "pmids": self.pmids, "codes": self.codes}

    def select_pairs(self, mask: NDArray[np.bool_]) -> Self:
        return replace(self, pmids=self.pmids[mask], codes=self.codes[mask])

    def list_pmids(self) -> NDArray[np.int32]:
        return np.sort(pd.unique(self.pmids))

    def to_label_lists(self, pmids: NDArray[np.int32]) -> LabelLists:
        """The terms of each of these articles, in alphabetical order."""
        rows = pd.Index(pmids).get_indexer(self.pmids)
        rows, codes = rows[rows >= 0], self.codes[rows >= 0]
        lengths = np.bincount(rows, minlength=len(pmids))
        return LabelLists.from_codes(codes[np.argsort(rows)], lengths, self.labels).drop_duplicates()


@dataclass(frozen=True, eq=False)
class Articles:
    """The mentions of both term lists, and a tally of what was read to find them."""

    symptoms: Mentions
    diseases: Mentions
    tally: dict[str, int]

    def save(self, path: PathLike) -> None:
        state = {"symptoms": self.symptoms.to_state(), "diseases": self.diseases.to_state()}
        FILE_FORMAT.save(path, state | {"tally": self.tally})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        state = FILE_FORMAT.load(path)
        return cls(Mentions(**state["symptoms"]), Mentions(**state["diseases"]), state["tally"])

    def to_corpus(self, settings: PubMedSource) -> Corpus:
        """Build a record for each article with a symptom and a disease. Its id and group are its PMID."""
        tally, min_count = dict(self.tally), settings.min_symptom_articles
        article_counts = np.bincount(self.symptoms.codes)
        is_rare = (article_counts > 0) & (article_counts < min_count)
        if is_rare.any():
            tally[f"symptoms dropped: in fewer than {min_count} articles"] = int(is_rare.sum())
        symptoms = self.symptoms.select_pairs(~is_rare[self.symptoms.codes])

        symptom_pmids, disease_pmids = symptoms.list_pmids(), self.diseases.list_pmids()
        pmids = np.intersect1d(symptom_pmids, disease_pmids, assume_unique=True)
        tally |= {
            "articles with a symptom": len(symptom_pmids),
            "articles with a disease": len(disease_pmids),
            "articles dropped: a symptom and no disease": len(symptom_pmids) - len(pmids),
            "articles dropped: a disease and no symptom": len(disease_pmids) - len(pmids),
        }
        if settings.sample < 1:
            is_sampled = np.random.default_rng(settings.seed).random(len(pmids)) < settings.sample
            tally["articles dropped: not in the sample"] = int((~is_sampled).sum())
            pmids = pmids[is_sampled]
        return Corpus(
            symptoms.to_label_lists(pmids),
            self.diseases.to_label_lists(pmids),
            pd.Categorical(pd.array(pmids.astype(str), dtype="str")),
            ids=pmids.astype(np.int64),
            tally=tally,
            drop_empty=True,
        )
