"""The learners' kernel, against a plain loop that follows the equations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from models.bmt import Bmt
from models.inference.hierarchical_model import Cells
from models.learning.predictors import DEFAULT_PREDICTORS, MEAN, Predictor
from models.learning.rules import RULES, build_learner
from models.likelihoods.learner import ChoiceHistory, ChoiceModel, build_learner_model

BMT = Bmt(0.5, 2.0, 0.7)
# A user's predictor that depends on the fitted state and on its own past.
PEAK = Predictor("peak", lambda arm, previous: 0.5 * previous + arm.mean * arm.sd)


def draw_history(rng, arm_count, round_count, max_length, mixes_conditions):
    lengths = rng.integers(1, max_length + 1, round_count)
    round_index = np.arange(round_count).repeat(lengths)
    count = len(round_index)
    condition = rng.integers(2, size=count) if mixes_conditions else round_index % 2
    reward = np.where(rng.random(count) < 0.1, np.nan, rng.integers(-1, 3, count))
    is_scored = np.append(True, rng.random(count - 1) < 0.8)
    cells = Cells(round_index * 3 // round_count, condition, 3, 2)
    starts = np.diff(round_index, prepend=-1) > 0
    return ChoiceHistory(
        rng.integers(arm_count, size=count), reward, starts, is_scored, cells, arm_count
    )


def compute_plain_log_likelihood(name, history, values):
    totals, arm_count = np.zeros(3), history.arm_count
    for trial, (c, y) in enumerate(zip(history.arm, history.reward, strict=True)):
        participant = history.cells.participant[trial]
        p = {term: x[history.cells.condition[trial], participant] for term, x in values.items()}
        if history.round_starts[trial]:
            m, v, n, last, trace = (np.full(arm_count, x, float) for x in (0.5, 2, 0, 0, 0))
            peak = m * np.sqrt(v)
        x = {"mean": m, "uncertainty": np.sqrt(v), "repeat": last, "trace": trace, "peak": peak}
        probability = softmax(sum(p.get(term, 0) * x[term] for term in x))[c]
        lapse, last = p.get("lapse", 0), np.eye(arm_count)[c]
        totals[participant] += history.is_scored[trial] * np.log(
            (1 - lapse) * probability + lapse / arm_count
        )
        if not np.isnan(y):
            n[c] += 1
            rate = v[c] / (v[c] + 0.7)
            v[c] *= 1 - rate
            rate = p.get("learning_rate", rate)
            rate = p.get(f"learning_rate_{'positive' if y > m[c] else 'negative'}", rate)
            if name == "flexible":
                rate = p["asymptotic_rate"] + (p["initial_rate"] - p["asymptotic_rate"]) / n[c]
                m[n == 0] += p["generalisation"] * (y - m[n == 0])
                m[last == 0] += p["forgetting"] * (0.5 - m[last == 0])
            m[c] += rate * (y - m[c])
            if name == "kalman_filter":
                m = p["decay"] * m + (1 - p["decay"]) * p["decay_centre"]
                v = p["decay"] ** 2 * v + p["diffusion_sd"] ** 2
        trace, peak = 0.6 * trace + last, 0.5 * peak + m * np.sqrt(v)
    return totals


@pytest.mark.parametrize(
    ("name", "predictors"),
    [*((name, DEFAULT_PREDICTORS) for name in RULES), ("delta_rule", (PEAK, MEAN))],
)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32),
    arm_count=st.integers(2, 7),
    shape=st.sampled_from([(3, 60), (70, 4), (9, 9)]),
    has_lapse=st.booleans(),
    mixes_conditions=st.booleans(),
)
def test_kernel_matches_plain_likelihood_and_its_gradient(
    name, predictors, seed, arm_count, shape, has_lapse, mixes_conditions
):
    rng = np.random.default_rng(seed)
    history = draw_history(rng, arm_count, *shape, mixes_conditions)
    choice_model = ChoiceModel(build_learner(name, BMT), predictors, has_lapse)
    links = choice_model.get_links({predictor.name: 2.0 for predictor in predictors})
    model = build_learner_model(choice_model, history, links, choice_model.get_default_priors())
    weights, direction = rng.normal(0, 1, (2, 2, len(model.terms), 3))
    if mixes_conditions:  # the conditions then share the learning parameters
        shared = slice(len(predictors) + has_lapse, None)
        weights[1, shared], direction[1, shared] = weights[0, shared], direction[0, shared]

    def compute_expected(weights):
        values = {x: links[x].invert(weights[:, index]) for index, x in enumerate(model.terms)}
        return compute_plain_log_likelihood(name, history, values)

    value, gradient = model.likelihood(weights, *model.data)
    np.testing.assert_allclose(value, compute_expected(weights), rtol=1e-10, atol=1e-12)
    slope = (
        compute_expected(weights + 1e-6 * direction) - compute_expected(weights - 1e-6 * direction)
    ) / 2e-6
    np.testing.assert_allclose((gradient * direction).sum(axis=(0, 1)), slope, rtol=2e-3, atol=5e-3)
    if name == "flexible":
        rounded_value, rounded_gradient = model.likelihood(weights, *model.float32_data)
        np.testing.assert_allclose(rounded_value, value, atol=1e-4)
        np.testing.assert_allclose(rounded_gradient, gradient, rtol=0.02, atol=0.05)
