"""Compare fitted choice models by leave-one-out cross-validation (Vehtari et al., 2017)."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.stats

from analysis.formatting import format_list
from analysis.learner import ModelFit
from analysis.result import NotEstimable, make_result_table
from stimuli.errors import InputError

MAX_UNRELIABLE_SHARE = 0.05  # ours: of the units whose Pareto k is above ArviZ's limit


def compare_models(fits: Mapping[str, ModelFit]) -> pd.DataFrame:
    """Rank models by how well they predict rounds that were left out.

    Parameters
    ----------
    fits
        Results of `fit_model` for the same trials, by name. Withheld fits are left out.

    Returns
    -------
    One result row per model, best first. `term` is its name, and `estimate` its expected log
    predictive density in nats, with `se` and a 95% interval. `difference` and `difference_se`
    compare it with the best. Standard errors are over participants. `is_reliable` is false if the
    importance sampling is unreliable for over 5% of the units (`unreliable_share`), which also
    gives a warning.
    """
    validate_fits(fits)
    rows = rank_models(fits)
    if unreliable := format_list(rows.loc[~rows["is_reliable"], "term"]):
        warnings.warn(f"The cross-validation is unreliable for {unreliable}.", stacklevel=2)
    return rows


def validate_fits(fits: Mapping[str, ModelFit]) -> None:
    if not (
        isinstance(fits, Mapping) and fits and all(isinstance(x, ModelFit) for x in fits.values())
    ):
        raise InputError("`fits` must be a dict from names to results of fit_model.")
    if len({fit.study.data.choice_digest for fit in fits.values()}) > 1:
        raise InputError("`fits` must all score the same trials. Fit each model to one table.")
    if withheld := [name for name, fit in fits.items() if not fit.passed]:
        warnings.warn(f"Left out, since withheld: {format_list(withheld)}.", stacklevel=3)


def rank_models(fits: Mapping[str, ModelFit]) -> pd.DataFrame:
    from arviz_stats import loo  # deferred: it is slow to import

    scores, checks = {}, {}
    for name, fit in fits.items():
        if fit.passed:
            with warnings.catch_warnings(action="ignore"):  # the rows report its Pareto k
                result = loo(fit.posterior, pointwise=True)
            group = fit.posterior["log_likelihood"]
            participant, pointwise = group["participant"].to_numpy(), pd.Series(result.elpd_i.data)
            # A participant's rounds are not independent evidence about the population.
            scores[name] = (
                pointwise.groupby(participant).sum() if len(set(participant)) > 1 else pointwise
            )
            share = float((result.pareto_k > result.good_k).mean())
            checks[name] = {
                "p_loo": result.p,
                "unit": group.attrs["unit"],
                "unreliable_share": share,
            }
            checks[name] |= {"is_reliable": share <= MAX_UNRELIABLE_SHARE}
    if not scores:
        raise NotEstimable("every fit is withheld, so there is nothing to compare")
    table = pd.DataFrame(scores)
    totals, count = table.sum().sort_values(ascending=False, kind="stable"), len(table)
    differences = table.sub(table[totals.index[0]], axis="index")
    errors, difference_errors = table.std() * np.sqrt(count), differences.std() * np.sqrt(count)
    margins = scipy.stats.t.ppf(0.975, count - 1) * errors
    return make_result_table(
        {"analysis": "learner_comparison", "condition": "all", "term": name, "estimate": total}
        | {"low": total - margins[name], "high": total + margins[name], "se": errors[name]}
        | {"difference": differences[name].sum(), "difference_se": difference_errors[name]}
        | checks[name]
        for name, total in totals.items()
    )
