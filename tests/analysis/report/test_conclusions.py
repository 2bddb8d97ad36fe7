"""Neither habit nor learning is reported as an attitude to uncertainty, but a real one is."""

import numpy as np
import pytest

from analysis.report import conclusions
from analysis.report.conclusions import FIXED_RULE_CAVEAT
from analysis.report.sections import learner, softmax, trial_lba
from analysis.result import get_interval_sign, make_result_table, select_term_rows
from analysis.settings import Settings
from analysis.softmax import softmax_regression
from tests.support.assertions import THREE_SDS, assert_recovered
from tests.support.known_learners import NULL_LEARNERS, simulate_learner_study
from tests.support.known_parameters import (
    LBA_WEIGHTS,
    simulate_lba_study,
    simulate_softmax_study,
)

pytestmark = pytest.mark.usefixtures("one_core")
# The weights on the last choice and on the trace, in limited and then unlimited rounds.
HABITS = {"one trial long": [[1.5, 0], [0.3, 0]], "fading": [[0, 0.9], [0, 0.2]]}
AVOIDANCE, SEEKING = "avoided less-sampled arms", "preferred less-sampled arms"
CONTRAST = "uncertainty was lower in limited"
CONDITIONS = ["limited", "unlimited", "unlimited-limited"]


def assert_no_claim(text):
    assert not any(claim in text for claim in (AVOIDANCE, SEEKING, CONTRAST))


def get_signs(rows, analysis):
    return list(map(get_interval_sign, select_term_rows(rows, analysis, "uncertainty").values()))


def make_uncertainty_rows(analysis, estimates):
    return make_result_table(
        {"analysis": analysis, "condition": name, "term": "uncertainty"}
        | {"estimate": x, "low": x - 0.01, "high": x + 0.01}
        for name, x in zip(CONDITIONS, estimates, strict=False)
    )


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_habit_terms_remove_spurious_avoidance_from_softmax(habit):
    weights = np.column_stack([[0.11, 0.19], [0, 0], habit])
    section = softmax.build_section(simulate_softmax_study(weights, 14, 12, seed=0), Settings())
    assert get_signs(section.rows, "softmax")[0] == -1
    limited, unlimited, contrast = get_signs(section.rows, "softmax_habit")
    assert -1 not in (limited, unlimited) and contrast != 1
    assert "The paper's model, which has no habit term, disagrees" in section.findings[0]
    assert FIXED_RULE_CAVEAT in section.findings[0]
    assert_no_claim(section.findings[0])


@pytest.mark.parametrize("name", NULL_LEARNERS)
def test_learner_section_does_not_report_learning_as_attitude(name):
    trials = simulate_learner_study(NULL_LEARNERS[name], 10, 40, seed=0)
    fixed_rows = softmax_regression(trials, models="softmax_habit")
    section = learner.build_section(trials, Settings(), fixed_rows)
    preference, learning = section.headlines.values()
    assert_no_claim(preference)
    assert ("fixes learning to the BMT disagrees" in preference) == any(
        get_signs(fixed_rows, "softmax_habit")
    )
    expected = {"forgetting": "forgetting was higher", "generalisation": "generalisation was lower"}
    assert f"{expected.get(name, 'learning rate was lower')} in limited" in learning


def test_learner_section_reports_effect_of_published_size():
    trials = simulate_learner_study({}, 10, 16, seed=0, uncertainty=(-0.1, 0.26))
    section = learner.build_section(trials, Settings())
    assert f"{AVOIDANCE} in limited" in section.findings[0] and CONTRAST in section.findings[0]
    assert f"{SEEKING} in unlimited" in section.findings[0]
    assert_recovered(section.rows, "softmax_flexible", [[-0.1], [0.26]], ["uncertainty"])


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_trial_lba_does_not_fit_habit_as_avoidance(habit):
    weights = np.array(LBA_WEIGHTS)
    weights[:, 1], weights[:, 2:4] = 0, np.divide(habit, 2)
    section = trial_lba.build_section(simulate_lba_study(weights, 10, 12, seed=0), Settings())
    limited, unlimited, contrast = get_signs(section.rows, "trial_lba")
    assert -1 not in (limited, unlimited) and contrast != 1 and 0 in (limited, unlimited)
    assert FIXED_RULE_CAVEAT in section.findings[0]  # since the learner was not fitted
    assert_no_claim(section.findings[0])


@pytest.mark.parametrize(
    ("drift", "choice", "expected_avoidance", "expects_contrast"),
    [
        ((-0.029, -0.026, 0.003), (0.004, -0.003, -0.007), [], False),  # only slower
        ((-0.1, -0.03, 0.07), (-0.1, 0.0, 0.1), ["limited"], True),
        ((-0.1, -0.03, 0.07), (0.0, 0.1, 0.1), [], True),
        ((-0.1, -0.03, 0.07), (), [], False),  # the learner is withheld
    ],
)
def test_describe_drift_claims_avoidance_only_where_flexible_learner_agrees(
    drift, choice, expected_avoidance, expects_contrast
):
    rows = (
        make_uncertainty_rows("trial_lba", drift),
        make_uncertainty_rows("softmax_flexible", choice),
    )
    text = conclusions.describe_drift(*rows, CONDITIONS[:2], 99)
    assert [name for name in CONDITIONS if f"{AVOIDANCE} in {name}" in text] == expected_avoidance
    assert (CONTRAST in text) == expects_contrast
    assert ("fits learning disagrees" if choice else FIXED_RULE_CAVEAT) in text and " ." not in text


def test_trial_lba_section_recovers_effect_and_parameters_despite_1_ms_responses():
    trials = simulate_lba_study(LBA_WEIGHTS, 30, 12, seed=0)
    trials.loc[trials.groupby("participant").head(1).index, "rt_ms"] = 1.0
    flexible_rows = make_uncertainty_rows("softmax_flexible", (-0.1, 0.26, 0.36))
    section = trial_lba.build_section(trials, Settings(), flexible_rows)
    assert f"{AVOIDANCE} in limited rounds" in section.findings[0]
    assert CONTRAST in section.findings[0]

    rows = section.rows.set_index(["condition", "term"])
    for condition, weights in zip(["limited", "unlimited"], LBA_WEIGHTS, strict=True):
        pace_s, tau_share = np.exp(weights[5]), 1 / (1 + np.exp(-weights[8]))
        truth = dict(
            zip(["mean", "uncertainty", "repeat", "trace", "drift"], weights, strict=False)
        )
        truth |= {"tau": pace_s * tau_share, "threshold": 3 * pace_s * (1 - tau_share)}
        for term, value in truth.items():
            row = rows.loc[condition, term]
            assert abs(row["estimate"] - value) < THREE_SDS * (row["high"] - row["low"]), term
        assert rows.loc[(condition, "tau"), "low"] > 0.03
    replays = section.rows.query("analysis == 'trial_lba_check'")
    assert replays["observed"].between(replays["low"], replays["high"]).sum() >= 10
