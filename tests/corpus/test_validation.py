import numpy as np
import pytest

from interplay import Corpus
from interplay.corpus.validation import build_validation_folds, search_log_grid


@pytest.mark.parametrize("record_count", [300, 12_000])
def test_validation_holds_out_whole_groups(record_count):
    corpus = Corpus.from_lists(["a"] * record_count, ["x"] * record_count, np.arange(record_count) % 50)
    for train, validation in build_validation_folds(corpus, 0):
        assert len(validation) > 0 and len(train) + len(validation) == record_count
        assert set(train.groups).isdisjoint(validation.groups)


@pytest.mark.parametrize("maximum", [0.1, 7, 900])
def test_search_log_grid_finds_maximum(maximum):
    assert search_log_grid(lambda value: -(np.log(value / maximum) ** 2), 8) == pytest.approx(maximum)
