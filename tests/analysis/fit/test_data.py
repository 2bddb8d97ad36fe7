"""Models learn from every trial, and score only those that are free and selected."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

from analysis import checks, halves
from analysis.fit.data import prepare_learning_data
from analysis.lba import drift_regression
from analysis.reading import as_trials
from analysis.rt import rt_regression
from analysis.settings import Settings
from analysis.softmax import build_softmax_spec, softmax_regression
from analysis.trial_lba import trial_lba
from models.bmt import Bmt
from models.learning.predictors import PAPER_PREDICTORS
from stimuli.errors import InputError
from tests.support.assertions import assert_recovered

pytestmark = pytest.mark.usefixtures("one_core")
WEIGHTS = (0.15, 0.3)


@pytest.fixture(scope="module")
def table():
    """A plain simulation whose rounds start with four forced trials, mostly of one arm."""
    rng, rows = np.random.default_rng(0), []
    for participant, round_index in np.ndindex(8, 30):
        true_means, mean, variance = rng.normal(45, 7, 3), np.full(3, 45.0), np.full(3, 55.0)
        for trial in range(10):
            log_p = log_softmax(WEIGHTS[0] * mean + WEIGHTS[1] * np.sqrt(variance))
            arm = [0, 0, 1, 0][trial] if trial < 4 else rng.choice(3, p=np.exp(log_p))
            reward, condition = (
                rng.normal(true_means[arm], 3),
                ["limited", "unlimited"][round_index % 2],
            )
            rows.append(
                (
                    f"p{participant}",
                    round_index + 1,
                    trial + 1,
                    condition,
                    arm + 1,
                    reward,
                    int(trial < 4),
                    log_p[arm],
                )
            )
            gain = variance[arm] / (variance[arm] + 1)
            mean[arm] += gain * (reward - mean[arm])
            variance[arm] *= 1 - gain
    columns = [
        "participant",
        "round",
        "trial",
        "time_condition",
        "arm",
        "reward",
        "forced",
        "log_p",
    ]
    return pd.DataFrame(rows, columns=columns).assign(rt_ms=rng.lognormal(6, 0.3, len(rows)))


@pytest.mark.parametrize("where", [None, "trial > 7", "trial % 2 == 0 and round < 9"])
def test_likelihood_sums_plain_log_probabilities_of_scored_trials(table, where):
    data = prepare_learning_data(as_trials(table, where=where), Settings(Bmt()))
    spec = build_softmax_spec("", PAPER_PREDICTORS, data)
    weights = np.tile((np.array(WEIGHTS) * spec.scale)[:, None], (2, 1, 8))
    expected = table.query(f"forced == 0 and ({where or 'trial > 0'})").groupby("participant")[
        "log_p"
    ]
    np.testing.assert_allclose(spec.model.likelihood(weights, *spec.model.data)[0], expected.sum())


def test_plain_dataframe_with_forced_trials_gives_true_weights_and_predictions(table):
    rows = softmax_regression(table, Settings(Bmt()), {"paper": ["mean", "uncertainty"]})
    assert_recovered(rows, "paper", [WEIGHTS] * 2, ["mean", "uncertainty"])
    check = checks.predictive_check(table.drop(columns="rt_ms"), Settings(Bmt()))
    expected = table.query("forced == 0").groupby("time_condition")["reward"].mean()
    np.testing.assert_allclose(check.query("term == 'softmax:reward'")["observed"], expected)
    assert check["observed"].between(check["low"], check["high"]).mean() > 0.7


@pytest.mark.parametrize(
    "analyse",
    [
        softmax_regression,
        rt_regression,
        trial_lba,
        checks.predictive_check,
        checks.sensitivity,
        halves.model_comparison,
        halves.reliability,
        lambda trials: drift_regression(trials, pd.DataFrame()),
    ],
)
@pytest.mark.parametrize("query", ["trial > 5", "not (round == 2 and trial == 6)"])
def test_learning_model_refuses_table_with_trials_removed(table, analyse, query):
    with pytest.raises(InputError, match="where"):
        analyse(as_trials(table).query(query))


def test_dropping_whole_rounds_and_participants_keeps_other_regressors(table):
    trials, settings = as_trials(table), Settings(Bmt())
    query = "round % 3 != 0 and participant != 'p2'"
    full, subset = (prepare_learning_data(x, settings) for x in (trials, trials.query(query)))
    expected = full.select_trials(full.trials.eval(query)).compute_regressors()
    np.testing.assert_array_equal(subset.compute_regressors(), expected)
