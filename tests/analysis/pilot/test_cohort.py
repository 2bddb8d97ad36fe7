import numpy as np
import pytest

from analysis.pilot.cohort import generate_rounds
from analysis.simulation import BUNDLED, get_population
from stimuli.design import Design, Payoff
from tests.support.published_population import (
    is_within_interval,
    read_published_means,
    simulate_cohort,
)


def test_agents_are_invariant_to_reward_scale():
    payoffs = {
        name: Payoff(tuple(100 * m for m in p.means), tuple(1e4 * v for v in p.variances))
        for name, p in Design().payoffs.items()
    }
    traits = BUNDLED.draw_traits(200, {"limited": 400}, np.random.default_rng(0))[:, 0]
    default, scaled = (
        generate_rounds(design, 200, 0).simulate(BUNDLED, traits, 0)[0]
        for design in (Design(), Design(payoffs=payoffs, shift=(3000, 6000)))
    )
    assert scaled.compute_entropy().mean() == pytest.approx(
        default.compute_entropy().mean(), abs=0.01
    )
    assert scaled.compute_reward().mean() / 100 == pytest.approx(
        default.compute_reward().mean(), abs=0.15
    )


def test_go_signal_agents_learn_and_speed_up_under_deadline():
    agents, rounds = get_population("go-signal"), generate_rounds(Design(repetitions=1), 20, 0)
    traits = agents.draw_traits(20, {"limited": 400, "unlimited": None}, np.random.default_rng(0))
    (_, limited_ms), (unlimited, unlimited_ms) = (
        rounds.simulate(agents, traits[:, c], c) for c in (0, 1)
    )
    assert np.median(limited_ms) < 0.9 * np.median(unlimited_ms)
    assert unlimited.compute_reward().mean() > 3


def test_bundled_population_matches_published_participants(public_data):
    published = read_published_means(public_data / "wu2022_participant_means.csv")
    simulated, *_ = simulate_cohort("softmax", 2000, np.random.default_rng(10))
    assert is_within_interval(published, simulated).sum() >= 14
    effect = np.diff(simulated.mean(axis=3))[..., 0]
    assert effect.mean(axis=0) / effect.std(axis=0) == pytest.approx([0.31, 0.41], abs=0.07)
    simulated_sds, published_sds = (x.mean(axis=3).std(axis=0) for x in (simulated, published))
    assert simulated_sds == pytest.approx(published_sds, rel=0.2)
