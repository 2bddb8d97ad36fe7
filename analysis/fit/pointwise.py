"""A choice model's log likelihood for each unit that cross-validation leaves out.

A round's trials are not independent: each choice and reward shapes the next beliefs. So the unit is
the round. If participants have too few rounds for that, it is a block of consecutive trials, which
are still predicted from all the earlier ones.
"""

import numpy as np
import xarray as xr

from analysis.fit.choice import ChoiceStudy
from analysis.fit.result import FitResult
from analysis.parallel import map_parallel

MIN_ROUNDS_PER_CELL = 4  # per participant and time condition, at the median
BLOCK_SIZE = 10


def index_units(study: ChoiceStudy) -> tuple[np.ndarray, str]:
    """Return each scored trial's unit index, and the kind of unit."""
    trials = study.data.trials
    cells = trials.groupby(["participant", "time_condition"], observed=True)
    position = trials.groupby(["participant", "round_index"], observed=True).cumcount()
    if (
        cells["round_index"].nunique().median() >= MIN_ROUNDS_PER_CELL
        or position.max() < BLOCK_SIZE
    ):
        return (position == 0).cumsum().to_numpy() - 1, "round"
    return (position % BLOCK_SIZE == 0).cumsum().to_numpy() - 1, f"block of {BLOCK_SIZE} trials"


def compute_log_likelihood_group(study: ChoiceStudy, fit: FitResult) -> xr.Dataset:
    """Build ArviZ's `log_likelihood` group, for the saved draws of the participants' parameters."""
    unit, kind = index_units(study)
    tasks = [(study, chain, unit) for chain in fit.weights]
    values = np.array(list(map_parallel(_compute_chain, tasks, "log likelihood")), "f4")
    first_trials = study.data.trials.iloc[np.unique(unit, return_index=True)[1]]
    coords = {
        "chain": fit.mu["chain"],
        "draw": fit.mu["draw"][:: fit.mu.sizes["draw"] // values.shape[1]],
        "unit": np.arange(values.shape[2]),
        "participant": ("unit", first_trials["participant"].to_numpy(object)),
        "round_index": ("unit", first_trials["round_index"].to_numpy()),
    }
    return xr.Dataset({"choice": (("chain", "draw", "unit"), values)}, coords, {"unit": kind})


def _compute_chain(study: ChoiceStudy, draws: xr.DataArray, unit: np.ndarray) -> list[np.ndarray]:
    is_scored = study.history.is_scored
    return [
        np.bincount(unit, study.compute_log_probability(study.expand_to_trials(draw))[is_scored])
        for draw in draws.to_numpy()
    ]
