"""A finished hierarchical fit, and the result rows that summarise it."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from analysis.result import Row, make_result_table
from models.inference.diagnostics import Diagnostics, compute_hpd, compute_r_hat_and_ess
from stimuli.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class FitResult:
    """One hierarchical model's posterior, diagnostics and status.

    Attributes
    ----------
    tree
        The draws in ArviZ's layout. A withheld fit has only attributes.
    name
        The model's name, which is also its file's.
    passed
        Whether the fit met the convergence criteria. If not, `failure` states why.
    diagnostics
        The worst R-hat and ESS over all parameters, or None if nothing was sampled.
    mu
        Draws of the group's means: (chain, draw, condition, term).
    weights
        Thinned draws of each participant's weights: (chain, draw, condition, term, participant).
    estimates
        Each participant's `estimate`, `low` and `high`, from all draws.
    """

    tree: xr.DataTree

    @property
    def name(self) -> str:
        return self.tree.attrs["name"]

    @property
    def passed(self) -> bool:
        return "posterior" in self.tree

    @property
    def failure(self) -> str:
        return self.tree.attrs["failure"]

    @property
    def diagnostics(self) -> Diagnostics | None:
        values = [self.tree.attrs.get(name) for name in ("r_hat", "ess", "divergent_share")]
        return None if None in values else Diagnostics(*np.array(values).tolist())

    @property
    def mu(self) -> xr.DataArray:
        return self.tree["posterior"].to_dataset()["mu"]

    @property
    def weights(self) -> xr.DataArray:
        return self.tree["participants"].to_dataset()["weights"]

    @property
    def estimates(self) -> xr.Dataset:
        return self.tree["participants"].to_dataset()[["estimate", "low", "high"]]


@dataclass(frozen=True)
class AnalysisResult:
    """What a model-based analysis computes, from which the report builds a section."""

    rows: pd.DataFrame = field(default_factory=make_result_table)
    fits: list[FitResult] = field(default_factory=list)
    # By analysis: draws of the group means (chain, draw, condition, term), without withheld fits.
    draws: dict[str, xr.DataArray] = field(default_factory=dict)
    omissions: list[str] = field(default_factory=list)  # what was not computed, and why

    def list_warnings(self) -> list[str]:
        withheld_fits = [fit for fit in self.fits if not fit.passed]
        return self.omissions + [
            f"The fit {x.name} is withheld: {x.failure}." for x in withheld_fits
        ]

    def emit_rows(self) -> pd.DataFrame:
        """Return the rows to a public function's caller, and warn of any that are missing."""
        for message in self.list_warnings():
            warnings.warn(message, stacklevel=3)
        return self.rows

    def build_participant_table(self) -> pd.DataFrame:
        """Tabulate each participant's weights and 95% HPD intervals, from the fits that passed."""
        columns = ["fit", "participant", "condition", "term", "estimate", "low", "high"]
        tables = [
            fit.estimates.to_dataframe().reset_index().assign(fit=fit.name)[columns]
            for fit in self.fits
            if fit.passed
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def load_fit(path: str | Path) -> FitResult:
    """Load a saved fit.

    Parameters
    ----------
    path
        A file from an output directory, such as `report/fits/softmax_habit.nc`.

    Returns
    -------
    The fit, read into memory.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"`path` is {path}, which is not a file.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return FitResult(tree.load())
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a saved fit. Fit it again.") from error


def summarise_draws(draws: np.ndarray) -> dict[str, float]:
    """Compute a result row's numbers from `draws` of shape (chains, draws)."""
    low, high = compute_hpd(draws)
    r_hat, ess = compute_r_hat_and_ess(draws)
    summary = {"estimate": draws.mean(), "low": low, "high": high, "r_hat": r_hat, "ess": ess}
    return {name: float(value) for name, value in summary.items()}


def summarise_terms(analysis: str, draws: xr.DataArray, terms: Iterable[str]) -> list[Row]:
    """Build one row for each condition and term of `draws` (chain, draw, condition, term)."""
    terms = list(terms)
    return [
        {"analysis": analysis, "condition": str(condition), "term": term}
        | summarise_draws(draws.sel(condition=condition, term=term).to_numpy())
        for condition in draws["condition"].to_numpy()
        for term in terms
    ]
