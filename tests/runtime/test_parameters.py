from numbers import Real

import numpy as np
import pytest

from interplay import InputError
from interplay.runtime.parameters import Interval, check_parameters

CONSTRAINTS = {"alpha": [Interval(Real, 0, 1), "auto", None], "directed": [bool], "order": ["any"]}


@pytest.mark.parametrize("alpha", [0, 1, 0.5, np.float32(0.5), "auto", None])
def test_check_parameters_accepts_each_alternative(alpha):
    assert check_parameters(CONSTRAINTS, alpha=alpha, directed=np.True_, order="any", unlisted=[1]) is None


@pytest.mark.parametrize("alpha", [-1, 1.5, np.nan, True, "0.5", [0.5], np.array([0.1, 0.2])])
def test_check_parameters_names_expected_and_received_value(alpha):
    with pytest.raises(InputError) as error:
        check_parameters(CONSTRAINTS, alpha=alpha)
    assert str(error.value) == f"alpha must be a float in [0, 1], 'auto' or None; got {alpha!r}"


def test_check_parameters_applies_common_constraints():
    with pytest.raises(InputError, match=r"n_clusters must be an int in \[1, 256\]; got 2.5"):
        check_parameters(n_clusters=2.5)
