"""One-way repeated-measures ANOVA, with the default Bayes factor of Rouder et al. (2012)."""

import warnings

import numpy as np
import pandas as pd
import scipy.special
import scipy.stats

from analysis.result import NotEstimable

FIXED_SCALE, RANDOM_SCALE = 0.5, 1.0  # the defaults of the R package BayesFactor


def run_repeated_measures_anova(values: np.ndarray) -> dict[str, float]:
    """Return F, partial η² (`estimate`) and BF10 for `values` (participants, conditions)."""
    import pingouin  # deferred: the import takes a second

    if len(values) < 2:
        raise NotEstimable("it needs at least two participants with data in every condition")
    _, participant_ss, error_ss = _compute_sums_of_squares(values[..., None])
    if error_ss <= max(1e-18 * np.sum(values**2), 1e-13 * participant_ss):  # rounding error
        raise NotEstimable("every participant shows the same differences, so there is no variance")
    long = pd.DataFrame(values).reset_index().melt("index", var_name="condition")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # from its pandas
        table = pingouin.rm_anova(
            long, "value", "condition", "index", correction=True, effsize="np2"
        )
    anova = table.iloc[0]
    return {
        "estimate": anova["np2"],
        "statistic": anova["F"],
        "df": anova["ddof1"],
        "df_error": anova["ddof2"],
        "p": anova["p_unc"],
        "p_greenhouse_geisser": anova.get("p_GG_corr", anova["p_unc"]),  # two levels: ε = 1
        "bf10": compute_anova_bayes_factor(values[..., None]),
    }


def compute_anova_bayes_factor(values: np.ndarray) -> float:
    """Return BF10 of condition + participant against participant alone.

    `values` has the shape (participants, conditions, repeats). In a balanced design the effects
    integrate out in closed form. Each factor's g is then integrated on a grid of log g, so there
    is no Monte Carlo error.
    """
    n, level_count, repeat_count = values.shape
    effect_ss, participant_ss, error_ss = _compute_sums_of_squares(values)
    participant_shrinkage, participant_weight = _make_g_grid(
        RANDOM_SCALE, level_count * repeat_count, n - 1, min(0.1, n**-0.5)
    )
    shrinkage, effect_weight = _make_g_grid(FIXED_SCALE, n * repeat_count, level_count - 1, 0.1)
    exponent = -(values.size - 1) / 2
    residual_ss = error_ss + participant_ss * participant_shrinkage
    null = participant_weight + exponent * np.log(residual_ss + effect_ss)
    full = participant_weight + effect_weight[:, None]
    full += exponent * np.log(residual_ss + effect_ss * shrinkage[:, None])
    with np.errstate(over="ignore"):
        return float(np.exp(scipy.special.logsumexp(full) - scipy.special.logsumexp(null)))


def _make_g_grid(scale: float, level_size: int, df: int, step: float) -> tuple[np.ndarray, ...]:
    """Return the unexplained fraction of a factor's sum of squares, and the log weight, per g."""
    g = np.exp(np.arange(-10, 40, step))
    log_prior = scipy.stats.invgamma.logpdf(g, 0.5, scale=scale**2 / 2) + np.log(g * step)
    return 1 / (1 + level_size * g), log_prior - df / 2 * np.log1p(level_size * g)


def _compute_sums_of_squares(values: np.ndarray) -> tuple[float, float, float]:
    """Return the condition, participant and residual sums of squares."""
    centred = values - values.mean()
    effect, participant = (
        np.broadcast_to(centred.mean(axis=axes, keepdims=True), values.shape)
        for axes in ((0, 2), (1, 2))
    )
    return np.sum(effect**2), np.sum(participant**2), np.sum((centred - effect - participant) ** 2)
