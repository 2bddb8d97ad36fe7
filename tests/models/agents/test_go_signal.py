import numpy as np

from models.agents.go_signal import GoSignalAgents
from models.bmt import Bmt
from models.go_signal.bandit import BanditParameters, compute_optimal_threshold, simulate_rounds
from models.population import RoundBatch

IGT = np.random.default_rng(0).normal([35, 35, 55, 55], 3, (60, 20, 4))


def simulate_agent(deadline_ms, rewards=IGT, bmt=None, **parameters):
    rng = np.random.default_rng(1)
    return simulate_rounds(rewards, deadline_ms, BanditParameters(**parameters), bmt or Bmt(), rng)


def test_agent_learns_to_choose_best_arms():
    arms, _ = simulate_agent(np.inf)
    assert (arms[:, 0] >= 2).mean() < 0.7
    assert (arms[:, 10:] >= 2).mean() > 0.85


def test_deadline_shortens_rts_and_allows_late_choices():
    _, rt_ms = simulate_agent([200, None] * 30)
    assert np.median(rt_ms[::2]) < 0.75 * np.median(rt_ms[1::2])
    assert (rt_ms[::2] > 200).any()


def test_deadline_has_no_effect_at_zero_priority():
    np.testing.assert_array_equal(
        simulate_agent(300, IGT[:5], priority=0), simulate_agent(None, IGT[:5], priority=0)
    )


def test_threshold_increases_with_deadline():
    thresholds = [
        compute_optimal_threshold(ms, 4, BanditParameters()) for ms in (300, 400, 600, 1000, np.inf)
    ]
    assert np.all(np.diff(thresholds) > 0)


def test_unattainable_deadline_does_not_force_repeats():
    arms, _ = simulate_agent(20)
    assert (arms[:, 1:] == arms[:, :-1]).mean() < 0.95


def test_repeat_bias_increases_repeat_rate():
    repeats = [np.mean(np.diff(simulate_agent(None, repeat=r)[0]) == 0) for r in (0, 1)]
    assert repeats[1] > repeats[0] + 0.1


def test_choices_are_invariant_to_reward_scale():
    scaled = simulate_agent(400, 4 * IGT[:5], Bmt(4 * 45, 16 * 55, 16))
    np.testing.assert_array_equal(scaled, simulate_agent(400, IGT[:5]))


def test_population_uses_each_rounds_participant_and_deadline():
    agents, rng = GoSignalAgents(), np.random.default_rng(0)
    traits = agents.draw_traits(2, {"limited": 200, "unlimited": None}, rng)
    traits["t0_ms"][1] = 2000
    rounds = RoundBatch(IGT, np.tile(traits.ravel(), 15), Bmt(), 1.0, 400.0)
    _, rt_ms = agents.simulate_responses(rounds, rng)
    limited_ms, unlimited_ms, *slow_ms = (np.median(rt_ms[index::4]) for index in range(4))
    assert limited_ms < 0.75 * unlimited_ms < 1000 < min(slow_ms)
