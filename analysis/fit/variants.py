"""Fit variants of one regression, which differ in their predictors."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from analysis.fit.driver import fit_models
from analysis.fit.result import AnalysisResult, summarise_terms
from analysis.fit.spec import ModelSpec, index_cells
from analysis.formatting import format_list
from analysis.result import make_result_table
from analysis.settings import Settings
from models.learning.predictors import Predictor, resolve_predictors
from models.likelihoods.linear import build_linear_model
from stimuli.errors import InputError

type Variants = Mapping[str, Sequence[Predictor]]
type ModelChoice = str | Iterable[str] | Mapping[str, Sequence[str | Predictor]]


def select_variants(models: ModelChoice, built_in: Variants) -> Variants:
    """Resolve a public function's `models`: built-in names, or new names with their predictors."""
    if isinstance(models, Mapping) and models:
        if invalid := [name for name in models if not str(name).isidentifier()]:
            raise InputError(f"`models` has the name {invalid[0]!r}. Use letters, digits and _.")
        try:
            return {name: resolve_predictors(predictors) for name, predictors in models.items()}
        except (TypeError, ValueError) as error:
            raise InputError(f"`models` has invalid predictors: {error}") from None
    names = (
        list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    )
    if not names or not all(isinstance(name, str) and name in built_in for name in names):
        raise InputError(
            f"`models` is {models!r}; expected one or more of {format_list(built_in)}."
        )
    return {name: built_in[name] for name in names}


def fit_variants(
    build_spec: Callable[[str, Sequence[Predictor], np.ndarray], ModelSpec],
    variants: Variants,
    condition: pd.Series,
    settings: Settings,
    per_condition: str = "",
) -> AnalysisResult:
    """Fit each variant to all time conditions jointly, which also gives their differences.

    The variant named by `per_condition` takes each condition's weights from a separate fit, as in
    the paper. `build_spec` receives a fit's name, its predictors, and a mask of its rows.
    """
    plan = [(name, name, np.ones(len(condition), bool)) for name in variants]
    if per_condition in variants and condition.nunique() > 1:
        for number, level in enumerate(condition.cat.remove_unused_categories().cat.categories, 1):
            plan.append(
                (per_condition, f"{per_condition}_{number}", (condition == level).to_numpy())
            )
    specs = [build_spec(name, variants[analysis], mask) for analysis, name, mask in plan]
    fits = fit_models(specs, settings, plan[0][0].replace("_", " "))

    parts: dict[str, list[xr.DataArray]] = {name: [] for name in variants}
    # Separate fits first, so that the conditions come before their differences.
    for (analysis, name, _), spec, fit in sorted(
        zip(plan, specs, fits, strict=True), key=lambda item: item[0][0] == item[0][1]
    ):
        if fit.passed:
            differences_only = name == per_condition and len(spec.conditions) > 1
            first_index = len(spec.conditions) if differences_only else 0
            parts[analysis].append(fit.mu.isel(condition=slice(first_index, None)))
    rows = [
        row
        for name, predictors in variants.items()
        for part in parts[name]
        for row in summarise_terms(name, part, [predictor.name for predictor in predictors])
    ]
    draws = {name: xr.concat(x, "condition", join="inner") for name, x in parts.items() if x}
    return AnalysisResult(make_result_table(rows), fits, draws)


def build_linear_spec(
    name: str,
    regressors: Mapping[str, np.ndarray],
    outcome: np.ndarray,
    table: pd.DataFrame,
    scales: np.ndarray,
    data_digest: str,
) -> ModelSpec:
    """Specify a regression of `outcome`, by the participant and time condition in `table`."""
    cells, conditions, participants = index_cells(table)
    design_matrix = np.column_stack(list(regressors.values())) / scales
    model = build_linear_model(design_matrix, outcome, cells, tuple(regressors))
    scale = [1.0, *scales, 1.0]  # the intercept and the log residual SD are not scaled
    return ModelSpec(name, model, conditions, participants, scale, data_digest=data_digest)
