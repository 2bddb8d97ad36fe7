"""`fit_model`, its regressors, comparison and recovery."""

import math

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import timed_bandit as tb
from analysis.fit import scheduling
from analysis.report import fit_sections
from tests.support.assertions import assert_recovered
from tests.support.known_learners import NULL_LEARNERS, simulate_learner_study

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def trials():
    return simulate_learner_study(NULL_LEARNERS["rates close"], 8, 16, seed=0)


@pytest.fixture(scope="module")
def fits(trials):
    return {x: tb.fit_model(trials, "choice ~ mean + repeat", x) for x in ("bmt", "delta_rule")}


def test_delta_rule_matches_hbayesdm_reference(public_data):
    columns = {"participant": "subjID", "arm": "choice", "reward": "outcome"}
    trials = tb.read_trials(public_data / "bandit2arm_example.tsv", columns)
    fit = tb.fit_model(trials, "choice ~ mean", "delta_rule", bmt=tb.Bmt(prior_mean=0))
    np.testing.assert_array_less(abs(fit.summary["estimate"] - [0.805, 0.361]), [0.086, 0.054])
    assert fit.posterior["log_likelihood"].attrs["unit"] == "block of 10 trials"


def test_posterior_matches_quadrature_under_given_priors():
    rng, mean, rows = np.random.default_rng(0), np.zeros(2), []
    for _ in range(120):
        arm = int(rng.random() < special.expit(3 * (mean[1] - mean[0])))
        rows.append(("a", arm + 1, reward := float(rng.random() < (0.35, 0.65)[arm])))
        mean[arm] += 0.3 * (reward - mean[arm])
    weight, probit = np.meshgrid(np.linspace(-4, 12, 200), np.linspace(-4, 4, 200))
    log_density = stats.norm.logpdf(weight, 2, 3) + stats.norm.logpdf(probit, -0.5, 0.8)
    rate, mean = special.ndtr(probit), np.zeros((2, *weight.shape))
    for _, arm, reward in rows:
        log_density += special.log_expit(weight * (mean[arm - 1] - mean[2 - arm]))
        mean[arm - 1] += rate * (reward - mean[arm - 1])
    priors = {"mean": tb.Prior(2, 3), "learning_rate": tb.Prior(-0.5, 0.8)}
    table = pd.DataFrame(rows, columns=["participant", "arm", "reward"])
    fit = tb.fit_model(table, "choice ~ mean", "delta_rule", priors=priors, bmt=tb.Bmt(0))
    for row, values in zip(fit.summary.itertuples(), (weight, rate), strict=True):
        expected = np.average(values, weights=np.exp(log_density))
        sd = np.average((values - expected) ** 2, weights=np.exp(log_density)) ** 0.5
        assert row.estimate == pytest.approx(expected, abs=3.5 * sd / row.ess**0.5)


def test_fit_recovers_learning_rates_and_weights(fits):
    truth = [[0.25, 0.5, 0.3], [0.4, 0.3, 0.6]]
    assert_recovered(
        fits["delta_rule"].summary, "delta_rule", truth, ["mean", "repeat", "learning_rate"]
    )
    assert fits["delta_rule"].diagnostics.r_hat <= 1.01


def test_regressors_follow_each_participants_estimates(fits):
    fit = fits["delta_rule"]
    rows = fit.regressors.query("participant == 'sim003' and round == 2")
    estimates = fit.participants.query("participant == 'sim003' and condition == 'unlimited'")
    weight, repeat, rate = estimates["estimate"]
    mean, count, last, reward = np.full(4, 45.0), np.zeros(4), np.zeros(4), np.nan
    for row in rows.itertuples():
        arm, sd = row.arm - 1, (1 / 55 + count) ** -0.5
        expected = {
            "mean_3": mean[2],
            "uncertainty_2": sd[1],
            "relative_mean": mean[arm] - np.delete(mean, arm).mean(),
            "relative_uncertainty": sd[arm] - np.delete(sd, arm).mean(),
            "total_uncertainty": sd.mean(),
            "prediction_error": row.reward - mean[arm],
            "choice_probability": special.softmax(weight * mean + repeat * last)[arm],
            "is_repeat": last[arm] if last.any() else np.nan,
            "previous_reward": reward,
        }
        np.testing.assert_allclose(
            [getattr(row, x) for x in expected], list(expected.values()), atol=1e-9
        )
        mean[arm] += rate * (row.reward - mean[arm])
        count[arm] += 1
        last, reward = np.eye(4)[arm], row.reward


@pytest.mark.filterwarnings("ignore:Estimated shape")  # ArviZ warns of even one high Pareto k
def test_comparison_prefers_generating_learner_and_agrees_with_arviz(fits):
    best, other = tb.compare_models(fits).to_dict("records")
    assert best["term"] == "delta_rule" and best["is_reliable"] and best["unit"] == "round"
    assert other["difference"] < -2 * other["difference_se"]
    loo = arviz.loo(fits["delta_rule"].posterior)
    assert loo.n_data_points == 8 * 16 and loo.elpd == pytest.approx(best["estimate"], rel=1e-5)
    in_sample = np.log(fits["delta_rule"].regressors["choice_probability"]).sum()
    assert in_sample - 3 * best["p_loo"] < best["estimate"] < in_sample


def test_comparison_flags_unreliable_importance_sampling_and_refuses_other_data(fits, trials):
    fit = tb.fit_model(trials.query("participant == 'sim000' and round <= 2"))
    fit.posterior["log_likelihood"]["choice"] = fit.posterior["log_likelihood"]["choice"] * 10
    with pytest.warns(UserWarning, match="unreliable for small"):
        assert not tb.compare_models({"small": fit})["is_reliable"].any()
    with pytest.raises(tb.InputError, match="same trials"):
        tb.compare_models(fits | {"small": fit})


def test_recovery_finds_generating_learner_and_its_parameters(fits, monkeypatch):
    recovery = tb.recover_models(fits, 1)
    np.testing.assert_array_equal(recovery.confusion, np.eye(2))
    rates = recovery.participants.query(
        "term == 'learning_rate' and condition != 'unlimited-limited'"
    )
    assert rates["true"].corr(rates["estimate"]) > 0.8
    assert recovery.summary["coverage"].mean() > 0.75
    monkeypatch.setattr(fit_sections, "recover_models", lambda *_: recovery)
    (finding,) = fit_sections.build_recovery_section(fits, 1).findings
    assert "predicted best in 100% for bmt and 100% for delta_rule" in finding


def test_simulation_keeps_binary_rewards_and_forced_trials():
    rng, trial = np.random.default_rng(0), np.tile(np.arange(1, 81), 3)
    arm = rng.integers(1, 3, 240)
    table = {"participant": np.repeat(list("abc"), 80), "arm": arm, "forced": (trial < 5) * 1}
    table = pd.DataFrame(table | {"reward": 1.0 * ((arm == 1) == (trial <= 40))})  # a reversal
    simulated = tb.fit_model(table).simulate(seed=1)
    assert set(simulated["reward"]) == {0, 1} and set(simulated["source"]) == {"simulated"}
    assert simulated["arm"][trial < 5].tolist() == arm[trial < 5].tolist()
    assert (simulated["reward"] == ((simulated["arm"] == 1) == (trial <= 40))).mean() > 0.9


def test_user_learner_and_predictor_drive_simulation_fit_and_cache(tmp_path, monkeypatch):
    def define_rule(sign):
        def leak(arm, rate, bonus=tb.Parameter(-math.inf, math.inf)):  # noqa: B008
            return (
                arm.mean + rate * (arm.reward - arm.mean)
                if arm.is_chosen
                else arm.mean + sign * bonus
            )

        return leak

    def untried(arm, previous):
        return arm.reward_count == 0

    weights = {"mean": 0.3, tb.Predictor("untried", untried): 1.0}
    parameters = {"limited": {"rate": 0.4, "bonus": -0.5}, "unlimited": {"rate": 0.8, "bonus": 0.5}}
    agents = tb.KnownWeights(dict.fromkeys(parameters, weights), (), define_rule(1), parameters)
    trials = tb.simulate_trials(tb.load_design(), 2, population=agents)
    options = {"formula": "choice ~ mean + untried", "predictors": [untried], "out": tmp_path}
    fit = tb.fit_model(trials, learner=define_rule(1), **options)
    truth = [[0.3, 1, 0.4, -0.5], [0.3, 1, 0.8, 0.5]]
    assert_recovered(fit.summary, "leak", truth, ["mean", "untried", "rate", "bonus"])
    assert {"untried_4", "relative_untried"} < set(fit.regressors)

    monkeypatch.setattr(scheduling, "sample_chain", lambda *_: {})  # any new fit is withheld
    pd.testing.assert_frame_equal(
        tb.fit_model(trials, learner=define_rule(1), **options).summary, fit.summary
    )
    with pytest.warns(UserWarning, match="withheld"):
        assert tb.fit_model(trials, learner=define_rule(-1), **options).summary.empty


def test_learning_parameters_are_shared_where_rounds_mix_conditions(trials):
    trials = trials.query("participant < 'sim003'")
    mixed = trials.assign(time_condition=np.where(trials["trial"] % 2, "limited", "unlimited"))
    rows = tb.fit_model(mixed, "choice ~ mean + repeat", "delta_rule", lapse=True).summary
    rates = rows[rows["term"] == "learning_rate"]
    assert (
        rates["condition"].tolist() == ["limited", "unlimited"] and np.ptp(rates["estimate"]) < 1e-6
    )
    assert rows.query("term == 'lapse'")["estimate"].max() < 0.1


def test_summary_notes_parameter_at_its_upper_limit(trials):
    def raise_unchosen(arm, bonus=tb.Parameter(0, 0.001, "point")):  # noqa: B008
        return arm.reward if arm.is_chosen else arm.mean + bonus

    fit = tb.fit_model(
        trials.query("participant == 'sim000'"),
        "choice ~ mean",
        raise_unchosen,
        priors={"bonus": tb.Prior(3, 1)},
    )
    assert (
        fit.summary["note"].dropna().str.contains("bonus reaches its limit of 0.00742").sum() == 2
    )


def return_nothing_when_unchosen(arm, rate):
    if arm.is_chosen:
        return arm.mean + rate


def use_dictionary_method(arm, rate):
    return arm._asdict()["mean"] + rate


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learner": "delta"}, "`learner` is 'delta'.*delta_rule"),
        ({"learner": lambda arm, rate: arm.value}, "`learner` lambda failed.*reward_count"),
        ({"learner": return_nothing_when_unchosen}, "returned None when is_chosen was False"),
        ({"learner": use_dictionary_method}, "`learner` .*cannot be compiled"),
        ({"learner": lambda arm, trace: arm.mean}, "named like another term"),
        ({"formula": "choice ~ men"}, "`formula` has the term 'men'"),
        ({"formula": "choice ~ repeat", "learner": "delta_rule"}, "cannot be fitted"),
        ({"predictors": [lambda arm: 1]}, "`predictors`"),
        ({"priors": {"learning_rate": tb.Prior()}}, "`priors` names 'learning_rate'"),
        ({"priors": {"mean": (0, 1)}}, "`priors` gives mean"),
        ({"name": "../a"}, "`name`"),
    ],
)
def test_invalid_argument_raises_error_naming_it(trials, arguments, message):
    with pytest.raises(tb.InputError, match=message):
        tb.fit_model(trials, **arguments)
