import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from models.likelihoods.logistic import build_logistic_model


@given(st.floats(-2000, 2000), st.integers(0, 100))
def test_logistic_matches_the_bernoulli_likelihood(x, chosen_count):
    model = build_logistic_model(np.array([[chosen_count], [0]]), np.array([[100], [0]]))
    value, gradient = model.likelihood(np.full((2, 1, 1), x), *model.data)
    expected = chosen_count * special.log_expit(x) + (100 - chosen_count) * special.log_expit(-x)
    assert value[0] == pytest.approx(expected, abs=1e-9)
    assert gradient[0, 0, 0] == pytest.approx(chosen_count - 100 * special.expit(x), abs=1e-9)
