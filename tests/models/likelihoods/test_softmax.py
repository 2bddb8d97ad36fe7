import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from models.inference.hierarchical_model import Cells
from models.learning.predictors import DEFAULT_PREDICTORS, PAPER_PREDICTORS
from models.likelihoods.softmax import build_softmax_model
from tests.support import reference_models
from tests.support.cells import SEEDS, draw_cells, sum_by_cell


@given(SEEDS, st.integers(2, 6), st.integers(1, 4), st.sampled_from([0.1, 3, 60, 1e4]))
def test_softmax_matches_the_formula_at_any_weight_scale(seed, arm_count, term_count, scale):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 300)
    x, arm = rng.normal(size=(n, arm_count, term_count)), rng.integers(arm_count, size=n)
    cells, weights = draw_cells(n, rng), rng.normal(0, scale, (2, term_count, 3))
    model = build_softmax_model(x, arm, cells, DEFAULT_PREDICTORS[:term_count])
    value, gradient = model.likelihood(weights, *model.data)

    log_p = special.log_softmax(np.matvec(x, weights[cells.condition, :, cells.participant]), 1)
    chosen = np.arange(n), arm
    np.testing.assert_allclose(value, np.bincount(cells.participant, log_p[chosen], 3), atol=1e-9)
    derivatives = x[chosen] - np.vecmat(np.exp(log_p), x)
    np.testing.assert_allclose(gradient, sum_by_cell(derivatives, cells), atol=1e-8)
    value32, gradient32 = model.likelihood(weights, *model.float32_data)
    np.testing.assert_allclose(value32, value, rtol=1e-6, atol=1e-6 * (1 + scale))
    np.testing.assert_allclose(gradient32, gradient, atol=1e-5 * (3 + scale))


def test_softmax_matches_the_pymc_reference_model():
    rng, participant = np.random.default_rng(0), np.arange(30) % 3
    x, arm, weights = (
        rng.normal(size=(30, 4, 2)),
        rng.integers(4, size=30),
        rng.normal(size=(1, 2, 3)),
    )
    model = build_softmax_model(x, arm, Cells(participant, 0 * participant, 3, 1), PAPER_PREDICTORS)
    reference = reference_models.build_softmax(x, arm, participant)
    expected = reference_models.evaluate_log_likelihood(reference, beta=weights[0].T)
    assert model.likelihood(weights, *model.data)[0].sum() == pytest.approx(expected)
