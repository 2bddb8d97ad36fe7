"""How a large study's split halves are grouped and pooled. The fits here are test doubles."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from analysis import halves
from analysis.fit import FitResult
from analysis.fit.data import prepare_learning_data
from analysis.report.sections.checks import _build_reliability_part
from tests.support.known_parameters import LBA_WEIGHTS, simulate_lba_study

pytestmark = pytest.mark.filterwarnings("error")


def run_reliability(participant_count, monkeypatch, failing_name=""):
    """Use halves that correlate 0.5, with a scale and offset that differ between groups."""
    rng, participants_by_fit = np.random.default_rng(0), {}
    trials = simulate_lba_study(LBA_WEIGHTS, participant_count, 4, seed=0)
    truth = pd.Series(rng.normal(size=participant_count), trials["participant"].unique())

    def make_fit(index, spec):
        participants_by_fit[spec.name] = set(spec.participants)
        x = truth[spec.participants].to_numpy() + rng.normal(size=len(spec.participants))
        labels = {"condition": ["limited"], "term": ["mean"], "participant": spec.participants}
        x = xr.DataArray([[(x + 10) * (1 + index // 2)]], labels)
        groups = {"/": xr.Dataset(attrs={"name": spec.name, "failure": "ESS"})}
        if spec.name != failing_name:
            groups["participants"] = groups["posterior"] = xr.Dataset(
                {"estimate": x, "low": x, "high": x}
            )
        return FitResult(xr.DataTree.from_dict(groups))

    monkeypatch.setattr(
        halves, "fit_models", lambda specs, *_: [make_fit(*x) for x in enumerate(specs)]
    )
    return _build_reliability_part(prepare_learning_data(trials, None)), participants_by_fit


def test_reliability_fits_study_of_149_whole(monkeypatch):
    section, fitted = run_reliability(149, monkeypatch)
    assert len(fitted["half1_trial_lba"]) == len(fitted["half2_trial_lba"]) == 149
    assert not section.notes


def test_reliability_pools_passed_groups_of_large_study(monkeypatch):
    section, fitted = run_reliability(400, monkeypatch, failing_name="half2_trial_lba_group3")
    groups = [fitted[f"half1_trial_lba_group{number}"] for number in range(1, 6)]
    assert groups == [fitted[f"half2_trial_lba_group{number}"] for number in range(1, 6)]
    assert list(map(len, groups)) == [80] * 5 and set().union(*groups) == fitted["half1_rt"]
    row = section.rows.set_index("term").loc["trial_lba:mean"]
    assert row["n"] == 320 and row["statistic"] == pytest.approx(0.5, abs=3 * 0.75 / 320**0.5)
    assert "5 random groups" in section.notes[0] and "group3 is withheld" in section.notes[1]


@pytest.mark.parametrize("group_count", [1, 13])
def test_spearman_brown_interval_covers_known_reliability(group_count):
    rng = np.random.default_rng(0)
    studies = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (600, group_count, 75))
    rows = pd.DataFrame(halves._compute_spearman_brown(list(map(pd.DataFrame, x))) for x in studies)
    coverage = ((rows["low"] < 0.75) & (rows["high"] > 0.75)).mean()
    assert coverage == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / 600) ** 0.5)
