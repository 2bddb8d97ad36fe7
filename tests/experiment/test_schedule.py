from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiment.schedule import make_schedule
from stimuli.design import Design, Payoff

DESIGN = Design()
seeds = st.integers(0, 2**63 - 1)


@pytest.fixture(scope="module")
def sampled_rounds():
    return [round_ for seed in range(100) for round_ in make_schedule(DESIGN, seed).main]


@given(seeds)
def test_schedule_has_published_structure(seed):
    schedule = make_schedule(DESIGN, seed)
    cells = Counter((round_.time_condition, round_.payoff_condition) for round_ in schedule.main)
    assert list(cells.values()) == [5] * 8
    assert [(r.deadline_ms, r.n_trials) for r in schedule.practice] == [(None, 5), (400, 5)]
    assert len({round_.sign_index for round_ in schedule.rounds}) == 42
    assert sorted(schedule.pay_order) == list(range(1, 41))
    assert all(sorted(round_.arm_of_key) == [0, 1, 2, 3] for round_ in schedule.rounds)


def test_key_mapping_is_uniform_over_permutations(sampled_rounds):
    counts = Counter(round_.arm_of_key for round_ in sampled_rounds)
    assert len(counts) == 24
    assert stats.chisquare(list(counts.values())).pvalue > 0.001
    assert len({round_.arm_of_key for round_ in sampled_rounds[:40]}) > 12


def test_condition_order_differs_between_seeds(sampled_rounds):
    assert len({(r.time_condition, r.payoff_condition) for r in sampled_rounds[::40]}) == 8


def test_shifts_and_rewards_have_published_distributions(sampled_rounds):
    assert stats.kstest([r.shift for r in sampled_rounds], stats.uniform(30, 30).cdf).pvalue > 0.001
    igt = np.concatenate(
        [r.rewards - r.shift for r in sampled_rounds if r.payoff_condition == "igt"]
    )
    assert igt.mean(axis=0) == pytest.approx([-10, -10, 10, 10], abs=0.3)
    assert igt.var(axis=0) == pytest.approx([10, 100, 10, 100], rel=0.05)


def test_reward_below_one_is_resampled_not_clipped():
    design = Design(shift=(1, 1), repetitions=50, payoffs={"a": Payoff((0,) * 4, (100,) * 4)})
    rewards = np.array([round_.rewards for round_ in make_schedule(design, 1).main])
    assert rewards.min() == 1
    assert rewards.mean() == pytest.approx(stats.truncnorm(-0.05, np.inf, 1, 10).mean(), abs=0.25)
