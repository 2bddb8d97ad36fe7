"""Combine timing, choices and power into a forecast for each candidate deadline."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.pilot import draws
from analysis.pilot.calibration import calibrate_to_pilot, calibrate_to_published
from analysis.pilot.effects import MEASURES, compute_power, find_sample_size
from analysis.pilot.pilot_data import PilotData, extract_pilot_data
from analysis.pilot.prediction import LATE_RATES, Prediction, predict_behaviour
from analysis.pilot.timing import DRAW_COUNT, RT_PERCENTILES, AssumedTiming, MeasuredTiming
from analysis.simulation import BUNDLED
from models.population import Agents, Population
from models.pressure import PUBLISHED_DEADLINE_MS
from stimuli.design import Design
from stimuli.errors import InputError

MAX_DEADLINES, MAX_RECOMMENDED_MS = 20, 10_000
SAMPLE_SIZES = (5, 10, 15, 20, 30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500)


@dataclass(frozen=True)
class Forecast:
    """Each estimate `x` in a table has its 95% interval in `x_low` and `x_high`."""

    design: Design
    agents: Agents
    pilot: PilotData | None
    target_late_rate: float
    fixed_measures: tuple[str, ...]  # the MEASURES whose effect the caller set
    candidates_ms: np.ndarray
    recommended_ms: tuple[float, ...]  # estimate, low and high; inf if none meets the target
    compared: pd.DataFrame  # a row for each candidate, and for a pilot's recommended deadline
    unlimited: dict[str, float]  # RTs, reward and entropy with no deadline
    power: pd.DataFrame

    @property
    def deadlines(self) -> pd.DataFrame:
        """A row for each candidate: pilot.csv."""
        is_candidate = self.compared["deadline_ms"].isin(self.candidates_ms)
        return self.compared[is_candidate].reset_index(drop=True)


def forecast(
    design: Design,
    deadlines_ms: Iterable[float],
    trials: pd.DataFrame | None = None,
    *,
    target_late_rate: float = 0.05,
    effects: Mapping[str, float] | None = None,
    effects_d: Mapping[str, float] | None = None,
    agents: Agents = BUNDLED,
    seed: int = 0,
) -> Forecast:
    """Forecast a study in which half the rounds have a deadline and half have none.

    Parameters
    ----------
    design
        The planned study. Its own deadlines are ignored.
    deadlines_ms
        Up to 20 candidates, each from 20 to 60,000 ms.
    trials
        A pilot's trial table, or a DataFrame with a log's columns. Only scored trials calibrate
        the forecast. Without it, late rates are assumed.
    target_late_rate
        The proportion of late responses for which a deadline is recommended.
    effects
        The true effect (no deadline minus the deadline) on any of `reward` (points), `entropy`
        (nats) and `uncertainty` (softmax weight).
    effects_d
        The same, as Cohen's d of the paired differences.
    agents
        The simulated population.
    seed
        Determines every simulation.

    Returns
    -------
    The forecast, whose `deadlines` is the table of pilot.csv and `power` that of power.csv.
    """
    candidates_ms = np.unique(np.array(list(deadlines_ms), float))
    effects, effects_d = effects or {}, effects_d or {}
    _check_arguments(design, candidates_ms, target_late_rate, [*effects, *effects_d])
    if trials is not None and not isinstance(agents, Population):
        raise InputError("Only softmax agents are calibrated to logs. Use those, or give no logs.")
    pilot = None if trials is None else extract_pilot_data(trials, design)

    def predict_at(compared_ms: np.ndarray) -> Prediction:
        simulated_ms = np.union1d(compared_ms, [PUBLISHED_DEADLINE_MS, np.inf])
        return predict_behaviour(design, simulated_ms, agents, seed)

    timing: MeasuredTiming | AssumedTiming
    if pilot:
        timing = MeasuredTiming(pilot.rts, seed)
        recommended_ms = _recommend_deadline_ms(timing, target_late_rate, candidates_ms)
        compared_ms = np.union1d(candidates_ms, [x for x in recommended_ms[:1] if x < np.inf])
        planned = predict_at(compared_ms)
    else:
        compared_ms, planned = candidates_ms, predict_at(candidates_ms)
        timing = AssumedTiming(planned.rts, seed)
        recommended_ms = _recommend_deadline_ms(timing, target_late_rate, candidates_ms)
    observed_ms = pilot.rts.deadlines_ms if pilot else np.array([PUBLISHED_DEADLINE_MS])
    observed_rates = dict(zip(observed_ms, pilot.late_rates, strict=True)) if pilot else {}
    calibration = calibrate_to_published(planned)
    if pilot and pilot.played:
        calibration = calibrate_to_pilot(pilot.played, observed_ms, design, planned, agents, seed)

    unlimited_rts_ms = timing.draw_rts_ms(np.inf)
    *unlimited, unlimited_bonus = draws.draw_outcomes(planned, calibration, np.inf, design, seed)
    overhead_s = draws.draw_overhead_s(design, pilot, seed)
    trial_count = design.repetitions * len(design.payoffs) * design.trials_per_round
    rows, curves = [], []
    for deadline_ms in compared_ms:
        late, rts_ms = timing.draw_late_rates(deadline_ms), timing.draw_rts_ms(deadline_ms)
        *outcomes, bonus = draws.draw_outcomes(planned, calibration, deadline_ms, design, seed)
        bonus *= np.interp(late.quantiles, LATE_RATES, planned.bonus_fractions).mean(axis=1)
        trials_ms = trial_count * (rts_ms[0] + unlimited_rts_ms[0] + 2 * design.feedback_ms)
        row = {
            "deadline_ms": deadline_ms,
            **_summarise_draws("late_rate", late.overall),
            **_summarise_draws("slowest_late_rate", late.slowest),
            "basis": "pilot" if pilot else "assumed",
            "extrapolated": int(draws.compute_extrapolation(observed_ms, deadline_ms) > 0),
            "observed_late_rate": observed_rates.get(deadline_ms, np.nan),
            **_summarise_behaviour(rts_ms, *outcomes),
            **_summarise_draws("duration_min", (trials_ms / 1000 + overhead_s) / 60),
            **_summarise_draws("payment", design.payment.base + (bonus + unlimited_bonus) / 2),
        }
        effect_draws, sds = draws.draw_effects(planned, calibration, deadline_ms, seed)
        for measure, effect, sd in zip(MEASURES, effect_draws, sds, strict=True):
            if measure in effects:
                effect = np.full(DRAW_COUNT, effects[measure])
            d = np.divide(effect, sd, out=np.zeros(DRAW_COUNT), where=sd > 0)
            if measure in effects_d:
                effect, d = effects_d[measure] * sd, np.full(DRAW_COUNT, effects_d[measure])
            columns, curve = _summarise_power(measure, d)
            row |= _summarise_draws(f"{measure}_effect", effect) | columns
            curves.append(pd.DataFrame({"deadline_ms": deadline_ms, "measure": measure} | curve))
        rows.append(row)

    return Forecast(
        design,
        agents,
        pilot,
        target_late_rate,
        (*effects, *effects_d),
        candidates_ms,
        recommended_ms,
        pd.DataFrame(rows),
        _summarise_behaviour(unlimited_rts_ms, *unlimited),
        pd.concat(curves, ignore_index=True),
    )


def _check_arguments(
    design: Design, deadlines_ms: np.ndarray, target: float, measures: list[str]
) -> None:
    if not isinstance(design, Design):
        raise TypeError(f"design must be a Design, as from load_design; got {design!r}.")
    if not 1 <= len(deadlines_ms) <= MAX_DEADLINES:
        raise InputError(f"There are {len(deadlines_ms)} deadlines. Give 1 to {MAX_DEADLINES}.")
    if invalid := [ms for ms in deadlines_ms if not 20 <= ms <= 60_000]:
        raise InputError(f"deadlines_ms has {invalid[0]:g}; expected milliseconds, 20 to 60,000.")
    if not 0 < target < 1:
        raise InputError(f"`target_late_rate` is {target:g}; expected 0 to 1, such as 0.05.")
    if design.trials_per_round < 2:
        raise InputError("A round of one trial has no learning to pilot. Raise trials_per_round.")
    for name in measures:
        if name not in MEASURES or measures.count(name) > 1:
            raise InputError(
                f"Cannot set the effect on {name}. Set each of {', '.join(MEASURES)} at most once."
            )


def _recommend_deadline_ms(
    timing: MeasuredTiming | AssumedTiming, target: float, candidates_ms: np.ndarray
) -> tuple[float, ...]:
    """Find the deadline, to 10 ms, from which the late rate and its bounds each meet `target`."""
    grid_ms = np.union1d(np.geomspace(50, MAX_RECOMMENDED_MS, 36).round(), candidates_ms)[::-1]
    rates = [[*_summarise_draws("", timing.draw_late_rates(ms).overall).values()] for ms in grid_ms]
    max_rates = np.maximum.accumulate(rates)  # at this deadline or any longer one
    log_ms = [np.interp(target, rate, np.log(grid_ms), left=np.inf) for rate in max_rates.T]
    return tuple((np.ceil(np.exp(log_ms).round(6) / 10) * 10).tolist())


def _summarise_draws(name: str, values: np.ndarray) -> dict[str, float]:
    median, low, high = np.quantile(values, [0.5, 0.025, 0.975]).tolist()
    return {name: median, f"{name}_low": low, f"{name}_high": high}


def _summarise_behaviour(rts_ms: np.ndarray, *outcomes: np.ndarray) -> dict[str, float]:
    names = ["rt_mean_ms", *(f"rt_p{level}_ms" for level in RT_PERCENTILES), "reward", "entropy"]
    columns: dict[str, float] = {}
    for name, values in zip(names, [*rts_ms, *outcomes], strict=True):
        columns |= _summarise_draws(name, values)
    return columns


def _summarise_power(measure: str, d: np.ndarray) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Return a measure's columns of pilot.csv, and its power at each of SAMPLE_SIZES."""
    columns = _summarise_draws(f"{measure}_d", d)
    median, low, high = columns.values()
    min_d = 0.0 if low < 0 < high else min(abs(low), abs(high))
    max_d, sizes = max(abs(low), abs(high)), np.array(SAMPLE_SIZES)
    for suffix, value in {"": median, "_low": max_d, "_high": min_d}.items():
        columns[f"{measure}_n80{suffix}"] = find_sample_size(value)
    bounds = {"power": median, "power_low": min_d, "power_high": max_d}
    return columns, {"participants": sizes} | {
        k: compute_power(x, sizes) for k, x in bounds.items()
    }
