import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiment import scoring
from experiment.schedule import make_schedule
from experiment.storage.trial_log import compute_log_payout, make_row
from stimuli.design import Design, Payment

DESIGN = Design()
seeds = st.integers(0, 2**63 - 1)


def test_make_row_earns_zero_when_rt_exceeds_deadline():
    round_ = make_schedule(DESIGN, 1).practice[1]
    on_time, late = (make_row("P1", "human", DESIGN, round_, 0, 2, 0, rt) for rt in (400, 400.001))
    reward = round_.rewards[0, round_.arm_of_key[2]]
    assert (on_time.late, on_time.reward, on_time.earned) == (0, reward, reward)
    assert (late.late, late.reward, late.earned) == (1, reward, 0)


def test_is_late_accepts_arrays_and_missing_deadline():
    late = scoring.is_late(np.array([399, 401, 9999]), np.array([400, 400, np.nan]))
    assert scoring.compute_earned(np.array([5, 6, 7]), late).tolist() == [5, 0, 7]
    assert not scoring.is_late(1e9, None)


@pytest.mark.parametrize(
    ("points", "dollars"), [(0, 0), (500, 0.25), (900, 2.62), (1000, 4), (1200, 4)]
)
def test_bonus_is_fourth_power_of_ratio_capped_at_maximum(points, dollars):
    assert scoring.compute_bonus(points, 20, 50, Payment()) == dollars


@given(seeds, st.integers(0, 800))
def test_payout_draws_only_from_completed_rounds(seed, trial_count):
    schedule = make_schedule(DESIGN, seed)
    trials = [(round_, trial) for round_ in schedule.rounds for trial in range(round_.n_trials)]
    rows = [
        make_row("P1", "human", DESIGN, *trial, 0, 0, 100) for trial in trials[: 10 + trial_count]
    ]
    payout = compute_log_payout(schedule, rows)
    if trial_count < 20:
        assert (payout.paid_round, payout.total) == (None, 3)
    else:
        assert 1 <= payout.paid_round <= trial_count // 20
        paid_rows = [row for row in rows[10:] if row.round == payout.paid_round]
        best_mean = paid_rows[0].shift + (
            0 if paid_rows[0].payoff_condition == "equal_means" else 10
        )
        ratio = min(sum(row.earned for row in paid_rows) / (20 * best_mean), 1)
        assert payout.total == pytest.approx(3 + 4 * ratio**4, abs=0.00501)
