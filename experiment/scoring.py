"""Score trials and compute payments.

`is_late`, `compute_earned` and `compute_bonus` accept scalars or arrays.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiment.schedule import Round, Schedule
from stimuli.design import Payment


def is_late(rt_ms: Any, deadline_ms: Any) -> Any:
    """Return whether the RT exceeds the deadline. None, NaN and infinity mean no deadline."""
    return rt_ms > (np.inf if deadline_ms is None else deadline_ms)


def compute_earned(reward: Any, late: Any) -> Any:
    """Return the points earned: `reward`, or 0 if the response was late."""
    return reward * (1 - late)


def compute_bonus(points: Any, trial_count: Any, best_mean: Any, payment: Payment) -> Any:
    """Return min(points / (trial_count × best_mean), 1)^exponent × max_bonus, rounded."""
    ratio = np.minimum(points / (trial_count * best_mean), 1)
    return np.round(ratio**payment.exponent * payment.max_bonus, payment.decimals)


def compute_round_bonus(round_: Round, points: int, payment: Payment) -> float:
    return float(compute_bonus(points, round_.n_trials, round_.best_mean, payment))


@dataclass(frozen=True)
class Payout:
    """What a participant is owed. The fields are the keys of the record's `payment`."""

    base: float
    paid_round: int | None
    bonus: float
    total: float
    currency: str


def compute_payout(schedule: Schedule, points_by_round: Mapping[int, int]) -> Payout:
    """Add to the base the bonus of one completed main round, drawn from `points_by_round`."""
    payment = schedule.design.payment
    number = next((number for number in schedule.pay_order if number in points_by_round), None)
    bonus = 0.0
    if number is not None:
        bonus = compute_round_bonus(schedule.main[number - 1], points_by_round[number], payment)
    total = round(payment.base + bonus, payment.decimals)
    return Payout(payment.base, number, bonus, total, payment.currency)
