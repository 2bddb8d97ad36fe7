import numpy as np
import pandas as pd
import pytest
import scipy.stats

from analysis.result import NotEstimable
from analysis.stats import anova


def test_anova_bayes_factor_matches_r_package(public_data):
    puzzles = pd.read_csv(public_data / "puzzles.csv").sort_values(["ID", "shape"])
    values = puzzles["RT"].to_numpy().reshape(12, 2, 2)
    assert anova.compute_anova_bayes_factor(values) == pytest.approx(2.865, abs=0.001)


def test_anova_bayes_factor_matches_monte_carlo_integral():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 3)) + rng.normal(size=(6, 1)) + [0, 0.5, 1]
    y = (values - values.mean()).ravel()
    participant_design = np.kron(np.eye(6) - 1 / 6, np.ones((3, 3)))
    effect = np.kron(np.ones((6, 6)), np.eye(3) - 1 / 3)
    g_participant, g_effect = 1 / rng.chisquare(1, (2, 20_000, 1, 1))

    def compute_evidence(covariance):
        quadratic = np.linalg.solve(covariance, y) @ y
        return np.mean(np.linalg.det(covariance) ** -0.5 * quadratic ** (-17 / 2))

    null = np.eye(18) + g_participant * participant_design
    expected = compute_evidence(null + 0.25 * g_effect * effect) / compute_evidence(null)
    assert anova.compute_anova_bayes_factor(values[..., None]) == pytest.approx(expected, rel=0.04)


def test_anova_rejects_variance_from_rounding_error():
    with pytest.raises(NotEstimable, match="no variance"):
        anova.run_repeated_measures_anova(np.add.outer([0.1, 0.7, 2.3, 10.9], [0, 0.1, 0.3]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [2, 9])
def test_two_level_anova_equals_paired_t_test(n):
    values = np.random.default_rng(0).normal(size=(n, 2))
    row, expected = anova.run_repeated_measures_anova(values), scipy.stats.ttest_rel(*values.T)
    assert row["statistic"] == pytest.approx(expected.statistic**2)
    assert row["p"] == row["p_greenhouse_geisser"] == pytest.approx(expected.pvalue)


@pytest.mark.filterwarnings("error")
def test_anova_with_fewer_participants_than_levels_is_finite():
    row = anova.run_repeated_measures_anova(np.random.default_rng(0).normal(size=(2, 5)))
    assert np.isfinite(list(row.values())).all()
