"""Apply the declared codes for a missing value, and refuse codes that were not declared."""

import re

import numpy as np
import pandas as pd

from analysis.formatting import format_count
from analysis.reading.label_validation import is_one_edit_apart
from analysis.reading.options import ReadOptions
from analysis.reading.row_pool import RowPool
from analysis.reading.table_parsing import format_cell

# The conventional codes of two or more digits: 99, -99, 999, 888, 9998 and so on.
_NINES = [10**digits - 1 for digits in range(2, 8)]
_MAGNITUDES = [*_NINES, *(n - 1 for n in _NINES[1:]), 777, 888, 7777, 8888]
LARGE_CODES = np.array([*_MAGNITUDES, *(-n for n in _MAGNITUDES), -66, -77, -88, -98], float)
_SMALL_CODES = (-1.0, -9.0)
_MISS_WORD = re.compile(
    r"(?i)time.?out|miss(ed|ing)?|no.?resp\w*|too.?slow|omi(ssion|tted)|[-.?]{2,}"
)


def get_numeric_codes(options: ReadOptions) -> list[float]:
    return list(pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna())


def format_code_remedy(code: str | float) -> str:
    text = format_cell(code)
    values = [int(text) if re.fullmatch(r"-?\d+", text) else text]
    return f"Add `missing={values}` if it is one, or `accept={values}` if it is real."


def apply_missing_codes(pool: RowPool) -> None:
    """Clear the responses, RTs and rewards that hold a numeric code of `missing`."""
    rows, rt_name = pool.rows, pool.schema.rt_column
    for code in get_numeric_codes(pool.options):
        is_used = False
        if rt_name in rows:
            is_code = pool.get_written_rts() == code
            rows[rt_name], is_used = rows[rt_name].mask(is_code), is_code.any()
        for name in pool.get_columns(*pool.schema.responses):
            is_code = rows[name] == f"{code:.15g}"
            if not is_code.any() or (name != pool.schema.option_column and code in (0, 1)):
                continue
            outcomes = rows.loc[is_code, pool.get_columns("reward", rt_name)]
            has_rts = rt_name in rows and (outcomes[rt_name] > 0).mean() > 0.5
            if abs(code) <= 1 and has_rts and "reward" in rows and outcomes.nunique().min() > 1:
                cause = (
                    "which `missing` lists, but its trials have rewards and RTs like any option's."
                )
                pool.raise_cell_error(
                    is_code, name, f"{cause} Omit the code: an RT of 0 or less needs none."
                )
            rows[name], is_used = rows[name].mask(is_code).cat.remove_unused_categories(), True
        if pool.get_columns("reward"):
            _clear_reward_code(pool, code, is_used)


def _clear_reward_code(pool: RowPool, code: float, marks_responses: bool) -> None:
    """Clear `code` from the rewards, unless it marks missed responses and is a plausible reward."""
    rewards, is_answered = pool.rows["reward"], pool.get_answered_mask()
    is_code = rewards == code
    others = rewards[is_answered & ~is_code].dropna().unique()
    is_inside = len(others) and others.min() < code < others.max()
    if marks_responses and (code == 0 or is_inside or (abs(code) == 1 and len(others) <= 3)):
        if count := int((is_code & is_answered).sum()):
            pool.cautions.append(
                f"{code:g} is listed in `missing`, but is also an ordinary reward. It is kept as "
                f"the reward of {format_count(count, 'answered trial')}."
            )
        is_code &= ~is_answered
    pool.rows["reward"] = rewards.mask(is_code)


def find_outlying_codes(values: pd.Series, options: ReadOptions) -> list[float]:
    """Return the conventional codes in `values` that lie far outside all the other values."""
    distinct = np.sort(values.dropna().unique())
    codes = []
    for code in np.intersect1d(distinct, [*LARGE_CODES, *_SMALL_CODES]):
        is_small = code in _SMALL_CODES
        others = np.setdiff1d(distinct, [*LARGE_CODES, code])
        if len(others) < (5 if is_small else 2) or options.is_accepted(code):
            continue
        distance = max(others[0] - code, code - others[-1])
        threshold = max(3 * np.diff(others).max(), 2 * values[values.isin(others)].std())
        if distance > threshold or (not is_small and code < 0 <= others[0]):
            codes.append(float(code))
    return codes


def check_for_undeclared_codes(pool: RowPool) -> None:
    """Refuse an option, reward or RT that is evidently a code for "no value"."""
    is_answered = pool.get_answered_mask()
    cause = "which looks like a code for a missing value"
    if (name := pool.schema.option_column) in pool.rows and not pool.get_columns("n_arms"):
        for label in _find_option_codes(pool, is_answered):
            if not pool.options.is_accepted(label):
                message = f"{cause}, or a typing error. {format_code_remedy(label)}"
                pool.raise_cell_error(pool.rows[name] == label, name, message)
    if pool.get_columns("reward"):
        rewards = pool.rows["reward"].where(is_answered)
        if len(names := pool.get_columns("arm_mean", "shift", "arm_variance")) == 3:
            mean, shift, variance = (pool.rows[name] for name in names)
            is_expected = (rewards - mean - shift).abs() <= 6 * variance**0.5 + 1
        else:
            is_expected = pd.Series(False, rewards.index)
        for code in find_outlying_codes(rewards, pool.options):
            message = f"{cause}. {format_code_remedy(code)}"
            pool.require((rewards != code) | is_expected, "reward", message)
        sums = dict.fromkeys(log.headings["reward"] for log in pool.files.logs)
        for heading in (x for text in sums if "+" in text for x in text.split("+")):
            if heading in pool.rows:  # the other term of a sum can hide a code
                terms = pd.to_numeric(pool.rows[heading], errors="coerce").where(rewards.notna())
                for code in find_outlying_codes(terms.astype(float), pool.options):
                    pool.require(terms != code, heading, f"{cause}. {format_code_remedy(code)}")
    if pool.schema.rt_column in pool.rows:
        rts = pool.get_written_rts().where(is_answered)
        for code in _find_rt_codes(rts[rts > 0].to_numpy()):
            if not pool.options.is_accepted(code):
                pool.raise_cell_error(
                    rts == code, pool.schema.rt_column, f"{cause}. {format_code_remedy(code)}"
                )


def _find_rt_codes(rts: np.ndarray) -> list[float]:
    """Return the codes that are twice any other RT, or far commoner than the RTs around them."""
    is_code = np.isin(rts, LARGE_CODES)
    others, codes = rts[~is_code], []
    for code, count in zip(*np.unique(rts[is_code], return_counts=True), strict=True):
        _, nearby_counts = np.unique(others[abs(others / code - 1) < 0.2], return_counts=True)
        is_spike = count >= 3 + 4 * nearby_counts.max(initial=0)
        if is_spike or (len(others) >= 3 and code > 2 * others.max()):
            codes.append(float(code))
    return codes


def _find_option_codes(pool: RowPool, is_answered: np.ndarray) -> list[str]:
    """Return the option labels that do not fit the others, or whose trials have no outcome."""
    name, rt_name = pool.schema.option_column, pool.schema.rt_column
    rows = pool.rows.loc[is_answered, pool.get_columns(name, "reward", rt_name)]
    rows = rows.reindex(columns=[name, "reward", rt_name])
    rewards, rts = rows["reward"], rows[rt_name].where(rows[rt_name] > 0)
    counts = rows[name].value_counts(ascending=True).loc[lambda counts: counts > 0]
    if not 2 <= len(counts) <= 200:
        return []
    numbers = pd.to_numeric(counts.index.astype(str).to_series(), errors="coerce")
    participant_count = pool.rows["participant"].nunique()
    return [
        label
        for label in counts.index
        if _is_foreign_label(label, numbers, counts, participant_count)
        or _lacks_outcomes(rows[name] == label, rewards, rts, numbers[label], numbers.drop(label))
    ]


def _is_foreign_label(
    label: str, numbers: pd.Series, counts: pd.Series, participant_count: int
) -> bool:
    """Whether `label` is a code or a word among numbers, or a rare stray among common labels."""
    number, others = numbers[label], numbers.drop(label)
    if _MISS_WORD.fullmatch(label):
        return True
    if len(others) < 2:
        return False
    rarity = counts.drop(label).min() / counts[label] if counts[label] <= 2 else 0
    if others.hasnans:
        words = [x for x in others.index if len(x) > 3 and not re.search(r"\d|[\W_].$", x)]
        return rarity >= 50 or (rarity >= 5 and any(is_one_edit_apart(label, x) for x in words))
    low, high = others.min(), others.max()
    # A real option can be rare, above all the next in sequence, or in one person's data.
    if number % 1 or not low - 1 <= number <= high + 1:
        min_rarity = 5
    else:
        min_rarity = 10 if number == 0 and participant_count >= 3 else 50
    is_outside = high - low < len(others) and (number % 1 or not low <= number <= high)
    return bool(
        np.isnan(number)
        or (number in (9, *LARGE_CODES) and abs(number) > 2 * max(high, -low))
        or (number < 0 <= low and set(numbers) != {-1, 0, 1})
        or (is_outside and rarity >= min_rarity)
    )


def _lacks_outcomes(
    mask: pd.Series, rewards: pd.Series, rts: pd.Series, number: float, other_numbers: pd.Series
) -> bool:
    """Whether the trials in `mask` look unanswered: no RT, no reward, or a constant for each."""
    count, label_rewards = mask.sum(), rewards[mask]
    is_below_others = len(other_numbers) > 1 and number <= 0 < other_numbers.min()
    is_constant = label_rewards.nunique() <= 1
    is_unpaid = is_constant and label_rewards.fillna(0).isin([0, number]).all()
    lacks_rts, lacks_rewards = (
        values[mask].isna().all() and values[~mask].notna().mean() > 0.9
        for values in (rts, rewards)
    )
    has_fixed_rt = count >= 3 and rts[mask].nunique() == 1 and rts[~mask].nunique() > count
    matches = rewards[~mask].isin(label_rewards.unique())
    probability = ((matches.sum() + 1) / (len(matches) + 1)) ** count  # if the option is real
    return bool(
        ((lacks_rts or lacks_rewards) and (is_below_others or (is_constant and count > 1)))
        or (is_unpaid and (lacks_rts or has_fixed_rt or (is_below_others and probability < 1e-3)))
    )
