"""t-tests on per-participant values, with Cohen's d and the JZS Bayes factor.

Non-finite values are dropped. pingouin is imported on use, because its import takes a second.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from numpy.typing import ArrayLike

from analysis.result import NotEstimable, Row

JZS_SCALE = math.sqrt(2) / 2
_LOG_SMALLEST_FLOAT = -700


def compute_mean_interval(values: ArrayLike) -> dict[str, float]:
    """Return the mean as `estimate` and, if the values vary, its 95% confidence interval."""
    sample = _drop_missing(values)
    row = {"estimate": float(sample.mean()) if len(sample) else math.nan}
    if _has_variance(sample):
        row["low"], row["high"] = scipy.stats.ttest_1samp(sample, 0).confidence_interval()
    return row


def run_one_sample_test(values: ArrayLike) -> dict[str, float]:
    """Test a mean against zero. Raises NotEstimable unless two or more `values` differ."""
    sample = _drop_missing(values)
    if len(sample) < 2:
        subject = "one" if len(sample) else "none"
        raise NotEstimable(
            f"a test needs at least two participants, and {subject} has the data for it"
        )
    if not _has_variance(sample):
        raise NotEstimable("every participant has the same value, so there is no variance to test")
    test = scipy.stats.ttest_1samp(sample, 0)
    bf10 = compute_jzs_bayes_factor(test.statistic, len(sample))
    return _make_test_row(sample.mean(), test, _compute_cohens_d(sample, np.zeros(1)), bf10)


def run_paired_test(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Test `first` minus `second`. Series are paired by index; unpaired values are dropped."""
    return run_one_sample_test(pd.Series(first, dtype=float) - pd.Series(second, dtype=float))


def run_welch_test(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Test `first` minus `second` between groups. d and the Bayes factor use the pooled SD."""
    a, b = _drop_missing(first), _drop_missing(second)
    if min(len(a), len(b)) < 2:
        raise NotEstimable("a test between groups needs at least two participants in each")
    if not (_has_variance(a) or _has_variance(b)):
        raise NotEstimable("no one differs from their group, so there is no variance to test")
    with warnings.catch_warnings(action="ignore"):  # one group may have no variance
        test = scipy.stats.ttest_ind(a, b, equal_var=False)
    d = _compute_cohens_d(a, b)
    bf10 = compute_jzs_bayes_factor(d / math.sqrt(1 / len(a) + 1 / len(b)), len(a), len(b))
    return _make_test_row(a.mean() - b.mean(), test, d, bf10)


def summarise_conditions(values: pd.DataFrame, analysis: str, term: str) -> list[Row]:
    """Return result rows for `values` (participants by time conditions): means, then contrasts."""
    labels = {"analysis": analysis, "term": term}
    rows = [labels | {"condition": name} | summarise_mean(x) for name, x in values.items()]
    for name, (last, other) in get_contrasts(list(values)).items():
        rows.append(labels | {"condition": name} | compare_means(values[last], values[other]))
    return rows


def summarise_mean(values: pd.Series, test: bool = False) -> Row:
    """Return the mean, its interval and `n`; with `test`, also a t-test or a `note` on why not."""
    row: Row = compute_mean_interval(values) | {"n": int(values.count())}
    try:
        return row | run_one_sample_test(values) if test else row
    except NotEstimable as reason:
        return row | {"note": f"Not tested: {reason}."}


def compare_means(first: pd.Series, second: pd.Series) -> Row:
    """Test `first` minus `second`: within participants, or between them if no one has both."""
    differences = first - second
    if differences.count() or min(first.count(), second.count()) < 2:
        return summarise_mean(differences, test=True)
    row = {"estimate": first.mean() - second.mean(), "n": int(first.count() + second.count())}
    try:
        return row | run_welch_test(first, second) | {"note": "Welch's test, between participants."}
    except NotEstimable as reason:
        return row | {"note": f"Not tested: {reason}."}


def compute_effect_size(first: np.ndarray, second: np.ndarray) -> float:
    """Return the d of `compare_means` for aligned arrays, without its test; NaN if it has none."""
    differences, a, b = map(_drop_missing, (first - second, first, second))
    if len(differences):
        return _compute_cohens_d(differences, np.zeros(1)) if _has_variance(differences) else np.nan
    is_testable = min(len(a), len(b)) > 1 and (_has_variance(a) or _has_variance(b))
    return _compute_cohens_d(a, b) if is_testable else np.nan


def get_contrasts(conditions: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Pair the last time condition with each other one, under names like `unlimited-limited`."""
    return {f"{conditions[-1]}-{other}": (conditions[-1], other) for other in conditions[:-1]}


def compute_jzs_bayes_factor(t: float, n: int, n_other: int | None = None) -> float:
    """Return BF10 for `t` (Rouder et al., 2009), from one sample or two; inf on overflow."""
    import pingouin

    df = n - 1 if n_other is None else n + n_other - 2
    if -(df + 1) / 2 * math.log1p(t**2 / df) < _LOG_SMALLEST_FLOAT:
        return math.inf  # pingouin would divide by zero
    return float(pingouin.bayesfactor_ttest(float(t), n, n_other, r=JZS_SCALE))


def _compute_cohens_d(sample: np.ndarray, reference: np.ndarray) -> float:
    import pingouin

    return float(pingouin.compute_effsize(sample, reference))


def _make_test_row(estimate: float, test: Any, d: float, bf10: float) -> dict[str, float]:
    values = (estimate, *test.confidence_interval(), test.statistic, test.df, test.pvalue, d, bf10)
    names = ("estimate", "low", "high", "statistic", "df", "p", "d", "bf10")
    return dict(zip(names, map(float, values), strict=True))


def _drop_missing(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, float)
    return array[np.isfinite(array)]


def _has_variance(values: np.ndarray) -> bool:
    """Whether `values` differ by more than rounding error, which would give a huge d."""
    return len(values) > 1 and bool(np.ptp(values) > 1e-9 * np.abs(values).max() + 1e-13)
