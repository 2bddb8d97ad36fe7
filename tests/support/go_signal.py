"""Simulated two-choice participants with known parameters."""

import functools

import numpy as np
import pandas as pd

from analysis.go_signal import fitting
from analysis.parallel import workers
from models.go_signal.decision_models import UNBOUNDED_WINDOW, RtWindow
from models.go_signal.likelihood import Grid
from models.go_signal.simulation import Agent, simulate


@functools.cache
def get_table(rsi_s=1.0, error_rsi_s=2.0, path_count=2500):
    """Return a likelihood table, simulated once per process; by default, a small one."""
    with workers(1):
        return fitting.get_likelihood_table(Grid(rsi_s, error_rsi_s), path_count=path_count)


def fit_trials(table, trials, window=UNBOUNDED_WINDOW, names=fitting.MODEL_NAMES):
    """Apply `window` to `trials` (rt_s, correct), bypass the reader, and return fits.csv's rows."""
    trials = pd.DataFrame({"participant": "a", "condition": "all", **trials})
    trials["is_timeout"] = window.is_censored & (trials["rt_s"] >= window.max_s)
    trials["rt_s"] = trials["rt_s"].mask(trials["is_timeout"], window.max_s)
    trials = trials[trials["rt_s"].between(window.min_s, window.max_s)]
    cells, _ = fitting.split_cells(trials.assign(max_rt_s=window.max_s), window)
    return fitting.tabulate_fits(fitting.fit_cells(cells, table, names=names), table)


def recover_parameters(
    table,
    snr_range,
    priority_range,
    contaminant_rate,
    participant_count,
    seed=0,
    deadline_s=np.inf,
    trial_count=1000,
    names=fitting.MODEL_NAMES,
):
    """Return the go-signal rows of the fits, with columns true_snr, true_lambda and true_t0_s."""
    rng = np.random.default_rng(seed)
    truths, frames = [], []
    for index in range(participant_count):
        ranges = (snr_range, priority_range, (0.15, 0.4))
        snr, priority, t0_s = (np.exp(rng.uniform(*np.log(limits))) for limits in ranges)
        trials = simulate(Agent(snr, priority, table.grid.get_delays(t0_s)), trial_count, rng)
        is_contaminant = rng.random(trial_count) < contaminant_rate
        rt_s = np.where(is_contaminant, rng.uniform(0, 10, trial_count), trials.time_s + t0_s)
        correct = np.where(is_contaminant, rng.random(trial_count) < 0.5, trials.correct)
        key = {"participant": str(index)}
        frames.append(pd.DataFrame(key | {"rt_s": rt_s, "correct": correct}))
        truths.append(key | {"true_snr": snr, "true_lambda": priority, "true_t0_s": t0_s})
    window = RtWindow(0, deadline_s, deadline_s < np.inf)
    fits = fit_trials(table, pd.concat(frames, ignore_index=True), window, names)
    return fits[fits["model"] == "go_signal"].merge(pd.DataFrame(truths))
