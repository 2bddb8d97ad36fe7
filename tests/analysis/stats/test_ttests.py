import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.result import NotEstimable
from analysis.stats import ttests


def test_jzs_bayes_factor_matches_r_package():
    assert ttests.compute_jzs_bayes_factor(3.1, 99) == pytest.approx(9.6688, abs=1e-4)
    assert ttests.compute_jzs_bayes_factor(-4.062128, 10) == pytest.approx(17.2589, abs=1e-4)


@given(st.floats(0, 300), st.integers(2, 10_000))
def test_jzs_bayes_factor_increases_with_t(t, n):
    assert 0 < ttests.compute_jzs_bayes_factor(t, n) <= ttests.compute_jzs_bayes_factor(t + 1, n)


def test_paired_test_rejects_variance_from_rounding_error():
    values = np.array([0.1, 0.7, 2.3, 10.9])
    with pytest.raises(NotEstimable, match="no variance"):
        ttests.run_paired_test(values + 0.3, values)


def test_one_sample_test_matches_closed_form():
    row = ttests.run_one_sample_test([1, 2, np.nan, 3])
    margin = 4.302653 / np.sqrt(3)
    assert [row[x] for x in ("low", "high", "d")] == pytest.approx([2 - margin, 2 + margin, 2])


@given(st.lists(st.tuples(*[st.sampled_from([np.nan, np.nan, 0, 1, 2.5])] * 2), min_size=1))
def test_effect_size_equals_d_of_compare_means(pairs):
    table = pd.DataFrame(pairs, dtype=float)
    for first, second in [(table[0], table[1]), (table[0], table[1].where(table[0].isna()))]:
        expected = ttests.compare_means(first, second).get("d", np.nan)
        actual = ttests.compute_effect_size(first.to_numpy(), second.to_numpy())
        assert actual == pytest.approx(expected, nan_ok=True)
