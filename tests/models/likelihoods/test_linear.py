import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from models.inference.hierarchical_model import Cells
from models.likelihoods.linear import build_linear_model
from tests.support import reference_models
from tests.support.cells import SEEDS, draw_cells, sum_by_cell


@given(SEEDS)
def test_sufficient_statistics_give_the_normal_likelihood(seed):
    rng = np.random.default_rng(seed)
    x, y, cells = rng.normal(size=(50, 2)), rng.normal(5, 1, 50), draw_cells(50, rng)
    weights = rng.normal(0, 3, (2, 4, 3))
    weights[:, 3] = weights[:, 3, :1]
    model = build_linear_model(x, y, cells, ("a", "b"))
    value, gradient = model.likelihood(weights, *model.data)

    trial_weights = weights[cells.condition, :, cells.participant]
    x = np.column_stack([np.ones(50), x])
    residual, sd = y - np.vecdot(x, trial_weights[:, :3]), np.exp(trial_weights[:, 3])
    expected = np.bincount(cells.participant, stats.norm.logpdf(residual, 0, sd), 3)
    np.testing.assert_allclose(value, expected)
    derivatives = np.column_stack([x * (residual / sd**2)[:, None], (residual / sd) ** 2 - 1])
    np.testing.assert_allclose(gradient, sum_by_cell(derivatives, cells), rtol=1e-6)


def test_linear_model_matches_the_pymc_reference_model():
    rng, participant = np.random.default_rng(0), np.arange(30) % 3
    x, y, weights = rng.normal(size=(30, 2)), rng.uniform(0.3, 1, 30), rng.normal(size=(1, 4, 3))
    weights[0, 3] = 0  # the reference's initial log residual SD
    model = build_linear_model(x, y, Cells(participant, 0 * participant, 3, 1), ("a", "b"))
    reference = reference_models.build_linear(x, y, participant)
    expected = reference_models.evaluate_log_likelihood(reference, beta=weights[0, :3].T)
    assert model.likelihood(weights, *model.data)[0].sum() == pytest.approx(expected)
