import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.bmt import Bmt
from models.learning.regressors import compute_regressors

TRIALS = st.lists(st.tuples(st.integers(0, 3), st.floats(-100, 100)), min_size=1, max_size=30)


@given(TRIALS, st.floats(-50, 50), st.floats(0.1, 1000), st.floats(0.01, 100))
def test_bmt_equals_conjugate_posterior_of_earlier_rewards(trials, mean, variance, error_variance):
    arm, reward = map(np.array, zip(*trials, strict=True))
    bmt = Bmt(mean, variance, error_variance)
    actual = compute_regressors(arm, reward, np.zeros(len(arm)), 4, bmt, ["mean", "uncertainty"])
    for t, j in np.ndindex(len(arm), 4):
        rewards = reward[:t][arm[:t] == j]
        precision = 1 / variance + len(rewards) / error_variance
        expected = [(mean / variance + rewards.sum() / error_variance) / precision, precision**-0.5]
        np.testing.assert_allclose(actual[t, j], expected, rtol=1e-9, atol=1e-9)
