import pandas as pd
import pytest

from analysis.lba import drift_regression, lba_tests
from analysis.logistic import choice_logistic
from analysis.reading import as_trials
from analysis.rt import rt_regression
from analysis.settings import Settings, choose_bmt
from analysis.softmax import softmax_regression
from models.bmt import Bmt
from stimuli.errors import InputError
from tests.support.known_parameters import CHOICE_WEIGHTS, simulate_softmax_study


def test_choose_bmt_estimates_foreign_table_from_rewards():
    table = {"participant": "a", "round": 1, "arm": [1, 1, 2, 2, 2], "reward": [1.0, 3, 4, 7, 10]}
    trials = as_trials(pd.DataFrame(table))
    bmt, sources = choose_bmt(trials)
    assert bmt == Bmt(5, 12.5, 20 / 3) and set(sources.values()) == {"rewards"}
    bmt, sources = choose_bmt(trials, prior_mean=0)
    assert bmt == Bmt(0, 12.5, 20 / 3) and sources["prior_mean"] == "argument"


@pytest.mark.parametrize(
    ("parameter", "call"),
    [
        ("trials", lambda trials: softmax_regression("logs")),
        ("settings", lambda trials: softmax_regression(trials, ["softmax"])),
        ("models", lambda trials: softmax_regression(trials, models="softmax_habits")),
        ("models", lambda trials: softmax_regression(trials, models=[])),
        ("models", lambda trials: softmax_regression(trials, models={"a": ["novelty"]})),
        ("models", lambda trials: softmax_regression(trials, models={"../a": ["mean"]})),
        ("models", lambda trials: rt_regression(trials, models=3)),
        ("targets", lambda trials: choice_logistic(trials, targets=(None, 3))),
        ("targets", lambda trials: choice_logistic(trials, targets=[(None, 9)])),
        ("rounds", lambda trials: lba_tests(trials)),
        ("rounds", lambda trials: drift_regression(trials, Settings())),
        ("seed", lambda trials: Settings(seed=-1)),
        ("bmt", lambda trials: Settings(1)),
        ("out", lambda trials: Settings(out="fits")),
    ],
)
def test_invalid_argument_raises_error_naming_parameter(parameter, call):
    with pytest.raises((InputError, TypeError), match=f"`{parameter}`"):
        call(simulate_softmax_study(CHOICE_WEIGHTS, 2, 2, seed=0))
