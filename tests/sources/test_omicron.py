import numpy as np
import pytest

from interplay import scan_interactions
from interplay.sources.omicron import MUTATIONS, load_omicron_corpus, load_published_coefficients

pytestmark = pytest.mark.usefixtures("data")


def test_corpus_holds_every_measured_genotype():
    corpus = load_omicron_corpus()
    assert corpus.record_count == 2**15 - 203 and corpus.outcome_kind == "numeric"
    assert sorted(corpus.inputs.labels) == sorted(MUTATIONS)
    # The file starts with the ancestral sequence, and then the last mutation alone.
    assert corpus.messages[:2] == [[], ["Y505H"]]
    assert corpus.outcome_values[:2] == pytest.approx([9.0337, 8.1284], abs=1e-4)


def test_pair_estimates_match_the_published_coefficients():
    published = {frozenset(pair): value for *pair, value in load_published_coefficients().to_numpy()}
    assert len(published) == 105 and max(published, key=published.get) == {"Q498R", "Y505H"}
    pairs = scan_interactions(load_omicron_corpus())
    expected = [published[frozenset(pair)] for pair in pairs[["input_1", "input_2"]].to_numpy()]
    assert len(pairs) == 105 and np.corrcoef(pairs["estimate"], expected)[0, 1] >= 0.97
