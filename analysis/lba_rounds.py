"""Fit the LBA to every participant and round, saving each participant's fits as they end."""

from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from analysis.fit.cache import FitCache, compute_cache_key, compute_data_digests
from analysis.fit.data import ModelData, prepare_data
from analysis.fit.result import FORMAT_VERSION
from analysis.parallel import derive_seed, map_parallel
from analysis.reading import ROUND_KEYS
from analysis.result import NotEstimable
from analysis.settings import Settings
from models.likelihoods.linear import cap_rt_ms

SAVED_DRAWS_PER_CHAIN = 100
_RACE_PARAMETERS = ("A", "k", "tau_s")


def lba_rounds(trials: pd.DataFrame, settings: Settings | None = None) -> pd.DataFrame:
    """Fit the paper's linear ballistic accumulator to each round.

    Parameters
    ----------
    trials
        The trial table, with `rt_ms`.
    settings
        The seed, and where fits are saved.

    Returns
    -------
    One row per participant and round: the posterior means of each arm's drift, their mean `drift`,
    `A`, `k` and `tau_s`, with diagnostics. A round that has not `passed` has no estimates. Where
    round numbers restart, `round_index` identifies the round.
    """
    return fit_lba_rounds(prepare_data(trials, settings))


def fit_lba_rounds(data: ModelData) -> pd.DataFrame:
    arm_count = len(data.history["arm"].cat.categories)
    if arm_count < 2:
        raise NotEstimable("only one arm was ever chosen, so there is no race to model")
    trials = data.select_trials_with_rts().trials
    if trials.groupby(ROUND_KEYS)["time_condition"].nunique().max() > 1:
        raise NotEstimable("the time condition changes within a round, and this LBA fits rounds")
    digests = compute_data_digests(data.history, with_rts=True)[1]
    tasks = {}
    for participant, rows in trials.groupby("participant", sort=False):
        rt_s = cap_rt_ms(rows["rt_ms"].to_numpy()) / 1000
        responses = np.array([rows["round_index"], rt_s, rows["arm"].cat.codes], float)
        task = (str(participant), arm_count, int(data.settings.seed), digests[str(participant)])
        # Named by content, so that adding a participant or a round refits only that person.
        tasks[f"lba/{compute_cache_key(repr(task), responses)[:16]}"] = (responses, *task)

    cache = FitCache(data.settings.out)
    tables = {name: _read_summary(path) for name in tasks if (path := cache.find_file(name, name))}
    pending = {name: task for name, task in tasks.items() if name not in tables}
    trees = map_parallel(_fit_participant, list(pending.values()), "LBA per round")
    for name, tree in zip(pending, trees, strict=True):
        summary = tree["summary"].to_dataset().to_dataframe().reset_index()
        tables[name] = summary.assign(participant=tree.attrs["participant"])
        cache.save(name, name, tree)

    estimates = pd.concat([tables[x].assign(fit=f"fits/{x}.nc") for x in tasks], ignore_index=True)
    drifts = estimates.filter(regex="^drift_")
    estimates.insert(estimates.columns.get_loc("drift_1"), "drift", drifts.mean(axis="columns"))
    rounds = trials.drop_duplicates(ROUND_KEYS)
    rounds = rounds.filter(["participant", "session", "round", "round_index", "time_condition"])
    rounds = rounds.merge(estimates.rename(columns={"round": "round_index"}), on=ROUND_KEYS)
    if (rounds["round"] == rounds["round_index"]).all():
        del rounds["round_index"]
    return rounds.assign(passed=rounds["drift"].notna())


def _read_summary(path: Path) -> pd.DataFrame:
    with h5py.File(path) as file:  # xarray takes 16 times as long
        columns = {
            name: (column.asstr() if name == "failure" else column)[:]
            for name, column in file["summary"].items()
        }
        return pd.DataFrame(columns).assign(participant=file.attrs["participant"])


def _fit_participant(
    responses: np.ndarray, participant: str, arm_count: int, seed: int, data_digest: str
) -> xr.DataTree:
    """Fit each round in `responses`, whose rows are the round index, the RT in s and the arm."""
    from models.inference.round_lba import fit_round  # only workers pay to import PyMC

    names = [*(f"drift_{index + 1}" for index in range(arm_count)), *_RACE_PARAMETERS]
    rows, saved_draws = [], []
    for round_index in np.unique(responses[0]).astype(int):
        _, rt_s, arm = np.ascontiguousarray(responses[:, responses[0] == round_index])
        outcome = fit_round(
            rt_s, arm, arm_count, derive_seed(seed, "lba", participant, round_index)
        )
        convergence = outcome.convergence
        draws = outcome.value * (1 if convergence.passed else np.nan)
        thinning = draws.shape[1] // SAVED_DRAWS_PER_CHAIN
        saved_draws.append(draws[:, ::thinning][:, :SAVED_DRAWS_PER_CHAIN])
        rows.append(
            {"round": round_index}
            | dict(zip(names, draws.mean(axis=(0, 1)), strict=True))
            | asdict(convergence.diagnostics)
            | {"attempts": outcome.attempt_count, "failure": convergence.format_failures()}
        )
    summary = pd.DataFrame(rows).astype({"failure": object}).set_index("round").to_xarray()
    values = np.array(saved_draws, "f4").transpose(3, 1, 2, 0)
    posterior = {n: (("chain", "draw", "round"), x) for n, x in zip(names, values, strict=True)}
    attributes = {"participant": participant, "format_version": FORMAT_VERSION}
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs=attributes | {"data_digest": data_digest}),
            "posterior": xr.Dataset(posterior, summary.coords),
            "summary": summary,
        }
    )
