"""Detect, in the slowest RTs, a response deadline or the removal of slow trials.

The tail of an RT distribution is close to exponential. If m trials beyond the slowest RT are
absent, the i-th spacing from the top is exponential with a rate proportional to m + i (Rényi,
1953). That gives a likelihood for m which needs no model fit and has no unit.
"""

import numpy as np
import pandas as pd
import scipy.stats

from models.go_signal.decision_models import RtWindow
from stimuli.errors import InputError

MIN_SPACING_COUNT, MAX_SPACING_COUNT = 8, 200
EDGE_LOG_RATIO = 12.0  # above what the lightest tails of the three models give
PILE_UP_P = 1e-5
NEGLIGIBLE_SHARE = 0.005  # of trials; fewer unanswered rows are refused only at a clear edge


def infer_windows(trials: pd.DataFrame, window: RtWindow, source_name: str) -> np.ndarray:
    """Return each trial's upper RT limit: `window.max_s`, or a lower edge that the RTs show.

    The study, each condition, each participant and each cell are tested in turn. Raises InputError
    if the RTs show a deadline other than that of `window`.
    """
    rt_s, is_timeout = trials["rt_s"].to_numpy(), trials["is_timeout"].to_numpy()
    max_rt_s = np.full(len(trials), window.max_s)
    for keys in ([], ["condition"], ["participant"], ["participant", "condition"]):
        groups = trials.groupby(keys or np.zeros(len(trials)), observed=True).indices
        for indices in groups.values():
            observed_s, limit_s = rt_s[indices][~is_timeout[indices]], max_rt_s[indices].max()
            timeout_count = len(indices) - len(observed_s)
            edge_s, evidence = find_edge(observed_s, limit_s), ""
            if pile_up := find_pile_up(observed_s):
                evidence = f"{pile_up[1]:,} RTs pile up at {pile_up[0]:g} s"
            elif (edge_s and timeout_count and window.is_censored) or (
                not window.is_censored
                and has_timeouts(observed_s, timeout_count, limit_s, len(groups))
            ):
                evidence = (
                    f"{timeout_count:,} trials have no response, and the other RTs stop at "
                    f"{observed_s.max():g} s"
                )
            if evidence:
                scope = "".join(f", {key} {trials[key].iloc[indices[0]]}" for key in keys)
                advice = _format_advice(window, is_subgroup=bool(keys))
                raise InputError(f"{source_name}{scope}: {evidence}, {advice}")
            if edge_s:
                max_rt_s[indices] = np.minimum(max_rt_s[indices], edge_s)
    return max_rt_s


def _format_advice(window: RtWindow, is_subgroup: bool) -> str:
    if window.is_censored:
        advice = f"which is not the stated `deadline_s={window.max_s:g}`. Correct it."
    else:
        advice = (
            "as under a response deadline, which would bias every estimate. Give the deadline with "
            "`deadline_s=X`; if there was none, remove those rows."
        )
    return advice + " If deadlines differ, fit each separately with `where`." * is_subgroup


def find_edge(rt_s: np.ndarray, limit_s: float = np.inf) -> float | None:
    """Return the slowest RT if the density stops abruptly there, clearly short of `limit_s`."""
    absent_counts = np.geomspace(1, 10 * max(len(rt_s), 1), 60)
    is_abrupt = _compute_log_ratios(rt_s, absent_counts).max() > EDGE_LOG_RATIO
    return float(rt_s.max()) if is_abrupt and not _is_near_limit(rt_s, limit_s) else None


def has_timeouts(
    rt_s: np.ndarray, unanswered_count: int, limit_s: float = np.inf, test_count: int = 1
) -> bool:
    """Test whether the unanswered trials are the tail of `rt_s`, cut off short of `limit_s`.

    Trials that are missing at random, such as fixation breaks, leave the tail intact. The
    likelihood ratio must exceed 3 × `test_count`, the number of groups that are being tested.
    """
    if not unanswered_count or not len(rt_s) or _is_near_limit(rt_s, limit_s):
        return False
    is_material = unanswered_count > max(2, NEGLIGIBLE_SHARE * len(rt_s))
    log_ratio = _compute_log_ratios(rt_s, np.array([unanswered_count]))[0]
    has_evidence = is_material and log_ratio > np.log(3 * test_count)
    return bool(has_evidence or (unanswered_count > 2 and find_edge(rt_s)))


def find_pile_up(rt_s: np.ndarray) -> tuple[float, int] | None:
    """Return the first RT and the trial count of a spike in the slower half, if there is one.

    Software logs a timeout as the deadline itself, or as up to a few frames later.
    """
    values, counts = np.unique(rt_s, return_counts=True)
    if len(values) < 10:
        return None
    resolution_s = np.diff(values).min()
    mode_s = values[np.argmax(counts * (values >= np.median(rt_s)))]
    for end_s in (values[-1], mode_s):
        for width_s in resolution_s * np.ceil(np.array([1e-9, 0.02, 0.05]) / resolution_s):
            start_s = end_s - width_s + resolution_s / 2
            spike = rt_s[(rt_s > start_s) & (rt_s <= end_s)]
            faster = np.sort(rt_s[rt_s <= start_s])
            if len(faster) < len(rt_s) / 4:  # the leading edge can be as steep as a spike
                continue
            # The reference spans a frame or more, since polled RTs cluster at frame boundaries.
            span_s = max(start_s - faster[-20:][0], 0.05)
            reference = faster[faster >= start_s - span_s]
            tie_count = np.unique(reference, return_counts=True)[1].max()
            # The null hypothesis allows 1.5 times the density of the reference.
            expected = 1.5 * max(len(reference) * width_s / span_s, tie_count - 1)
            trial_count = len(spike) + len(reference)
            share = expected / (expected + len(reference))
            if scipy.stats.binom.sf(len(spike) - 2, trial_count - 1, share) < PILE_UP_P:
                return float(spike.min()), len(spike)
    return None


def _compute_log_ratios(rt_s: np.ndarray, absent_counts: np.ndarray) -> np.ndarray:
    """Return the log likelihood of each of `absent_counts`, relative to that of none."""
    spacing_count = min(len(rt_s) // 4, MAX_SPACING_COUNT)
    if spacing_count < MIN_SPACING_COUNT:
        return np.zeros(len(absent_counts))
    spacings_s = -np.diff(np.sort(rt_s)[: -spacing_count - 2 : -1]) + 1e-12
    rates = np.append(0, absent_counts)[:, None] + np.arange(1, spacing_count + 1)
    log_likelihoods = np.log(rates).sum(axis=1) - spacing_count * np.log(rates @ spacings_s)
    return log_likelihoods[1:] - log_likelihoods[0]


def _is_near_limit(rt_s: np.ndarray, limit_s: float) -> bool:
    """Test whether the gap up to `limit_s` is within the range of the ten slowest distinct RTs."""
    slowest_s = np.unique(rt_s)[-10:]
    return bool(limit_s - slowest_s[-1] <= max(np.ptp(slowest_s), 0.02))
