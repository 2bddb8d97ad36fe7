import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.inference.hierarchical_model import Cells
from models.likelihoods.trial_lba import build_trial_lba_model, compute_contaminant_means
from models.numerics.blocking import BLOCK_SIZE
from tests.support import reference_models
from tests.support.cells import SEEDS, draw_cells, sum_by_cell


@pytest.mark.parametrize("arm_count", [2, 4])
def test_trial_lba_matches_the_pytensor_reference_with_responses_before_tau(arm_count):
    rng = np.random.default_rng(arm_count)
    x, arm = rng.normal(size=(200, arm_count, 4)), rng.integers(arm_count, size=200)
    rt, cells = rng.lognormal(0, 1, 200), draw_cells(200, rng)
    model = build_trial_lba_model(x, arm, rt, cells)
    symbol = pt.dmatrix()
    contaminant_mean = compute_contaminant_means(rt, cells)[cells.index]
    logp = reference_models.compute_trial_lba_log_likelihood(symbol, x, arm, rt, contaminant_mean)
    reference = pytensor.function([symbol], [logp, pt.grad(logp, symbol)], mode="FAST_COMPILE")
    for _ in range(5):
        weights = (
            rng.normal([0, 0, 0, 0, 1.5, 0, 0, -3, -1], 0.4, (3, 2, 9)).transpose(1, 2, 0).copy()
        )
        value, gradient = model.likelihood(weights, *model.data)
        expected, derivatives = reference(weights[cells.condition, :, cells.participant])
        assert value.sum() == pytest.approx(expected, rel=1e-9)
        np.testing.assert_allclose(gradient, sum_by_cell(derivatives, cells), rtol=1e-5, atol=1e-6)


@given(
    SEEDS,
    st.lists(st.sampled_from([0, 1, 20, BLOCK_SIZE - 1, BLOCK_SIZE, 500]), min_size=1, max_size=6),
)
def test_participant_likelihood_is_independent_of_block_boundaries(seed, sizes):
    rng, participant = np.random.default_rng(seed), np.repeat(range(len(sizes) + 1), [*sizes, 1])
    x, rt = rng.normal(size=(len(participant), 3, 4)), rng.lognormal(0, 1, len(participant))
    model = build_trial_lba_model(
        x, 0 * participant, rt, Cells(participant, 0 * participant, len(sizes) + 1, 1)
    )
    weights = rng.normal(size=(1, 9, len(sizes) + 1))
    values, gradient = model.likelihood(weights, *model.data)
    for p, size in enumerate(sizes):
        data = [np.ascontiguousarray(column[..., participant == p]) for column in model.data[:3]]
        value, derivatives = model.likelihood(weights[..., [p]].copy(), *data, np.array([0, size]))
        assert values[p] == pytest.approx(value[0])
        np.testing.assert_allclose(gradient[..., [p]], derivatives, atol=1e-7)


@given(SEEDS)
def test_gradient_matches_finite_differences_at_initial_points(seed):
    rng = np.random.default_rng(seed)
    x, rt = rng.normal(size=(60, 3, 4)), rng.lognormal(0, 2, 60)
    model = build_trial_lba_model(x, rng.integers(3, size=60), rt, draw_cells(60, rng))
    weights, step = rng.normal(0, 2, (2, 9, 3)), rng.normal(0, 1e-5, (2, 9, 3))
    up, down = (model.likelihood(weights + s, *model.data)[0].sum() for s in (step, -step))
    derivative = (model.likelihood(weights, *model.data)[1] * step).sum()
    assert (up - down) / 2 == pytest.approx(derivative, rel=1e-3, abs=1e-7)


@given(SEEDS)
def test_float32_matches_float64_for_rts_up_to_the_cap(seed):
    # Its error grows as t² / (A k). The next test covers larger ratios.
    rng = np.random.default_rng(seed)
    x, rt = rng.normal(size=(60, 3, 4)), np.minimum(rng.lognormal(0, 2, 60), 5 / 0.3)
    model = build_trial_lba_model(x, rng.integers(3, size=60), rt, draw_cells(60, rng))
    weights = rng.normal([0, 0, 0, 0, 1.5, 0, 0, -3, -1], 1, (3, 2, 9)).transpose(1, 2, 0).copy()
    value, gradient = model.likelihood(weights, *model.data)
    value32, gradient32 = model.likelihood(weights, *model.float32_data)
    np.testing.assert_allclose(value32, value, atol=0.01)
    np.testing.assert_allclose(gradient32, gradient, atol=0.001 * np.abs(gradient).max())


def test_sampling_data_stay_float64_when_rounding_error_is_large():
    rng = np.random.default_rng(0)
    x, rt = rng.normal(size=(600, 3, 4)), rng.lognormal(0, 0.5, 600)
    model = build_trial_lba_model(x, rng.integers(3, size=600), rt, draw_cells(600, rng))
    theta = np.zeros((3, 18))
    assert model.select_sampling_data(theta)[0].dtype == np.float32
    theta[:, model.get_parameter_index("logit_start")] = -13  # A near 0 causes cancellation
    assert model.select_sampling_data(theta)[0].dtype == np.float64
