"""The softmax and RT regressions and their checks, on public data and on known weights."""

import numpy as np
import pandas as pd
import pytest

from analysis import checks, halves
from analysis.output import Output
from analysis.reading import read_trials
from analysis.report.sections import softmax as softmax_section
from analysis.result import NotEstimable
from analysis.rt import rt_regression
from analysis.settings import Settings
from analysis.softmax import softmax_regression
from models.bmt import Bmt
from models.learning.predictors import DEFAULT_PREDICTOR_NAMES
from tests.support import known_parameters
from tests.support.assertions import assert_recovered, index_rows
from tests.support.known_parameters import CHOICE_WEIGHTS, RT_WEIGHTS, simulate_softmax_study

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def gershman(public_data):
    columns = {"participant": "subject", "round": "block", "arm": "choice", "rt_ms": "RT"}
    return read_trials([public_data / "gershman2019.csv"], columns), Settings(Bmt(0, 100, 16))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    trials = simulate_softmax_study(CHOICE_WEIGHTS, 12, 12, seed=0)
    return trials, Settings(out=Output(tmp_path_factory.mktemp("fits")))


@pytest.fixture(scope="module")
def small_study():
    return simulate_softmax_study(CHOICE_WEIGHTS, 4, 4, seed=1)


def test_softmax_matches_plain_pymc_on_gershman_2019(gershman):
    rows = softmax_regression(*gershman, ["softmax", "softmax_repeat"])
    means = [0.226, 0.082, 0.210, 0.218, 0.755]
    sds = np.array([0.015, 0.026, 0.015, 0.030, 0.106])
    np.testing.assert_array_less(abs(rows["estimate"] - means), sds / 4)
    np.testing.assert_allclose((rows["high"] - rows["low"]) / 3.92, sds, rtol=0.12)


def test_rt_regression_matches_mixedlm_on_gershman_2019(gershman):
    rows, errors = rt_regression(*gershman, ["rt_regression"]), np.array([0.0011, 0.0038])
    np.testing.assert_array_less(abs(rows["estimate"] - [-0.0117, 0.0057]), errors / 2)
    np.testing.assert_allclose((rows["high"] - rows["low"]) / 3.92, errors, rtol=0.2)


def test_softmax_recovers_known_weights(study):
    rows = softmax_regression(*study, "softmax_habit")
    assert_recovered(rows, "softmax_habit", CHOICE_WEIGHTS, DEFAULT_PREDICTOR_NAMES)
    assert index_rows(rows).loc[("softmax_habit", "unlimited-limited", "uncertainty"), "low"] > 0.2


@pytest.mark.parametrize("first_rt_factor", [1, 3])
def test_rt_regression_recovers_known_slopes_when_rounds_start_slowly(study, first_rt_factor):
    trials = study[0].copy()
    trials.loc[trials["trial"] == 1, "rt_ms"] *= first_rt_factor
    rows = rt_regression(trials, models=["rt_regression_repeat"])
    slopes = np.array(RT_WEIGHTS)[:, 1:]
    assert_recovered(rows, "rt_regression_repeat", slopes, ["mean", "uncertainty", "repeat"])


def test_predictive_check_passes_true_model_and_fails_model_without_habit(study):
    rows = checks.predictive_check(*study).set_index(["term", "condition"]).sort_index()
    true = rows[rows.index.get_level_values("term").str.startswith("softmax_habit:")]
    assert len(true) == 12 and true["observed"].between(true["low"], true["high"]).sum() >= 10
    trials = study[0]
    repeats = trials.groupby("round")["arm"].transform(lambda x: x.cat.codes.diff()).dropna() == 0
    expected = repeats.groupby(trials["time_condition"]).mean()
    np.testing.assert_allclose(rows.loc["softmax:repeat_rate", "observed"], expected)
    without_habit = rows.loc["softmax:repeat_rate", "unlimited"]
    assert without_habit["high"] < without_habit["observed"]


def test_model_comparison_prefers_generating_model(study):
    rows = halves.model_comparison(*study).set_index("term")
    assert (rows.filter(like="gain", axis=0)["low"] > 0).sum() == 3
    mean_only, full = rows.loc[["mean", halves.FULL_MODEL], "estimate"]
    assert np.log(1 / 4) < mean_only < full < 0


def test_reliability_is_high_only_for_weight_that_varies_between_participants(monkeypatch):
    monkeypatch.setattr(known_parameters, "CHOICE_SDS", (0, 0, 1.2, 0))
    trials = simulate_softmax_study([[0.1, 0.1, 0.5, 0]] * 2, 20, 8, seed=0)
    with pytest.warns(UserWarning, match="No reliability for the models of RT"):
        rows = halves.reliability(trials.drop(columns="rt_ms")).set_index(["term", "condition"])
    assert rows.loc[("softmax_habit:repeat", "limited"), "low"] > 0.7
    assert rows.loc[("softmax_habit:mean", "limited"), "low"] == 0


def test_sensitivity_shows_prior_mean_trading_against_uncertainty(small_study):
    trials = small_study[small_study["time_condition"] == "unlimited"]
    rows = checks.sensitivity(trials).set_index("term")
    mean = softmax_regression(trials, models=["softmax_habit"])["estimate"].iloc[0]
    assert {"error variance 10", "error variance 100", "prior variance 220"} < set(rows.index)
    low, middle, high = rows.loc[["prior mean 37.6", "as analysed", "prior mean 52.4"], "estimate"]
    # An untried arm is worth mean × 7.4 more, and is 6.4 more uncertain.
    assert low - middle == pytest.approx(mean * 7.4 / 6.4, rel=0.25)
    assert middle - high == pytest.approx(mean * 7.4 / 6.4, rel=0.25)


@pytest.mark.parametrize("factor", [1e-4, 37.0])
def test_softmax_is_invariant_to_reward_scale_of_foreign_table(small_study, factor):
    table = small_study.drop(columns=["design_mean", "design_variance"])
    before, after = (
        softmax_regression(table.assign(reward=table["reward"] * x + 3), models=["softmax_repeat"])
        for x in (1, factor)
    )
    rescaled = after["estimate"] * np.where(after["term"] == "repeat", 1, factor)
    tolerance = (before["high"] - before["low"]) / 10
    np.testing.assert_array_less(abs(rescaled - before["estimate"]), tolerance)


def test_softmax_withholds_weight_bounded_only_by_prior():
    trials = simulate_softmax_study(CHOICE_WEIGHTS, 1, 4, seed=0)
    trials["arm"] = trials.groupby("round")["arm"].transform("first")  # never switches
    with pytest.warns(UserWarning, match="too regular to bound the weight on .*repeat"):
        assert softmax_regression(trials, models=["softmax_repeat"]).empty


def test_softmax_section_reports_single_participant(small_study):
    trials = small_study[small_study["participant"] == "sim0"]
    section = softmax_section.build_section(trials, Settings())
    assert len(section.files["trials"]) == len(trials)
    assert len(section.rows) == 3 * (2 + 3 + 4) and not section.notes


def test_three_time_conditions_are_each_contrasted_with_last(small_study):
    names = ["fast", "slow", "unlimited"]
    conditions = pd.Categorical.from_codes(small_study["round"] % 3, names)
    rows = rt_regression(
        small_study.assign(time_condition=conditions), models="rt_regression_repeat"
    )
    means = rows.query("term == 'repeat'").set_index("condition")["estimate"]
    assert list(means.index) == [*names, "unlimited-fast", "unlimited-slow"]
    assert means["unlimited-slow"] == pytest.approx(means["unlimited"] - means["slow"])


def test_inestimable_models_raise_with_reason(small_study):
    with pytest.raises(NotEstimable, match="rewards never vary"):
        softmax_regression(small_study.assign(reward=1.0))
    with pytest.raises(NotEstimable, match="never differ"):
        softmax_regression(small_study[small_study["trial"] == 1])
    with pytest.raises(NotEstimable, match="no rt_ms"):
        rt_regression(small_study.drop(columns="rt_ms"))
    with pytest.raises(NotEstimable, match="do not vary"):
        rt_regression(small_study.assign(rt_ms=300.0))
    with pytest.raises(NotEstimable, match="two rounds"):
        halves.model_comparison(small_study[small_study["round"] % 4 == 1])
