"""The one cache of fits, in an output directory's fits/.

A file's `key` attribute decides whether it is reused. Its `data_digest` attribute identifies the
trials that it came from, and decides whether it may stay when other trials are analysed.
"""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePosixPath

import h5py
import joblib
import pandas as pd
import xarray as xr

from analysis.fit.result import FORMAT_VERSION, load_fit
from analysis.output import Output
from analysis.reading import ROUND_KEYS, get_scored_mask
from models.numerics.kernels import compute_source_digest

_CHOICE_COLUMNS = (*ROUND_KEYS, "time_condition", "payoff_condition", "arm", "reward")


class FitCache:
    """Load and save fits by name. With no `output`, nothing is stored."""

    def __init__(self, output: Output | None) -> None:
        self._output = output
        self._manifest = output.read_manifest() if output else {}

    def find_file(self, name: str, key: str) -> Path | None:
        """Return the path of fit `name`, if it has this `key` and no byte of it has changed."""
        if self._output and self._output.is_intact(f"fits/{name}.nc", self._manifest):
            path = self._output.directory / "fits" / f"{name}.nc"
            with h5py.File(path) as file:
                return path if file.attrs.get("key") == key else None
        return None

    def load(self, name: str, key: str) -> xr.DataTree | None:
        path = self.find_file(name, key)
        return load_fit(path).tree if path else None

    def save(self, name: str, key: str, tree: xr.DataTree) -> None:
        """Save `tree`, and as CSV any draws of its group means, replacing an earlier `name`."""
        tree.attrs["key"] = key
        if not self._output:
            return
        if "posterior" in tree and "mu" in tree["posterior"]:
            mu = tree["posterior"].to_dataset()["mu"]
            self._output.write_csv(f"fits/{name}.csv", _tabulate_draws(mu))
        elif f"fits/{name}.csv" in self._manifest:
            self._output.remove_files([f"fits/{name}.csv"])
        with self._output.open_file(f"fits/{name}.nc") as path:
            tree.to_netcdf(path, engine="h5netcdf")

    def remove_others(self, prefix: str, names: Iterable[str]) -> None:
        """Delete every fit whose name starts with `prefix` and is not among `names`."""
        if self._output:
            stems = {f"fits/{name}" for name in names}
            self._output.remove_files(
                file_name
                for file_name in self._manifest
                if file_name.startswith(f"fits/{prefix}")
                and str(PurePosixPath(file_name).with_suffix("")) not in stems
            )


def compute_cache_key(*content: object) -> str:
    """Hash `content` with the models' source code and the samplers' versions."""
    environment = compute_source_digest(), _get_library_versions(), FORMAT_VERSION
    return joblib.hash((content, environment), "sha1")


def compute_data_digests(trials: pd.DataFrame, with_rts: bool) -> tuple[str, dict[str, str]]:
    """Hash what models read from `trials`: for the whole study, and for each participant."""
    columns = [name for name in (*_CHOICE_COLUMNS, *["rt_ms"] * with_rts) if name in trials]
    table = trials[columns].assign(scored=get_scored_mask(trials))
    row_hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return hashlib.sha1(row_hashes).hexdigest(), {
        str(participant): hashlib.sha1(row_hashes[indices]).hexdigest()
        for participant, indices in trials.groupby("participant", observed=True).indices.items()
    }


def remove_stale_fits(output: Output, trials: pd.DataFrame) -> None:
    """Delete each saved fit that is damaged or came from other data, such as a withdrawn
    participant's."""
    manifest = output.read_manifest()
    names = [name for name in manifest if name.startswith("fits/") and name.endswith(".nc")]
    current_names = []
    if names:
        study_digest, participant_digests = compute_data_digests(trials, with_rts=True)
        digests = {study_digest, *participant_digests.values()}
        digests.add(compute_data_digests(trials, with_rts=False)[0])
        current_names = [
            name.removeprefix("fits/").removesuffix(".nc")
            for name in names
            if output.is_intact(name, manifest)
            and _is_current(output.directory / name, digests, participant_digests.keys())
        ]
    FitCache(output).remove_others("", current_names)


def _is_current(path: Path, digests: set[str], participants: Iterable[str]) -> bool:
    with h5py.File(path) as file:
        if "data_digest" in file.attrs:
            return file.attrs["data_digest"] in digests
        # A fit from release 0.1 records only its participants.
        if "participants" in file:
            return set(file["participants/participant"].asstr()[:]) <= set(participants)
        return "participant" not in file.attrs or file.attrs["participant"] in participants


@cache
def _get_library_versions() -> list[str]:
    return [version(name) for name in ("nutpie", "pymc", "numba", "timed-bandit")]


def _tabulate_draws(mu: xr.DataArray) -> pd.DataFrame:
    draws = mu.stack(row=("chain", "draw")).to_series().unstack(["condition", "term"])
    draws.columns = [f"{term}[{condition}]" for condition, term in draws.columns]
    draws = draws.round(9).rename_axis([".chain", ".iteration"]).reset_index()
    draws[[".chain", ".iteration"]] += 1
    return draws
