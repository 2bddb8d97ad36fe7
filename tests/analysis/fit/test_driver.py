"""Retries, withheld fits and the cache, under every hierarchical fit."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from analysis.fit import load_fit, scheduling
from analysis.fit.cache import remove_stale_fits
from analysis.fit.data import prepare_learning_data
from analysis.fit.draws import sample_chain, stack_chains
from analysis.fit.driver import fit_models
from analysis.fit.spec import ModelSpec
from analysis.output import Output
from analysis.report.sections.rt import build_section
from analysis.rt import rt_regression
from analysis.settings import Settings
from analysis.simulation import simulate_trials
from analysis.softmax import softmax_regression
from analysis.trial_lba import build_trial_lba_spec
from models.bmt import Bmt
from models.inference.laplace import approximate_posterior
from models.inference.posterior import Posterior
from models.inference.retry_policy import HIERARCHICAL_POLICY, SamplerConfig
from models.likelihoods.logistic import build_logistic_model
from stimuli.design import load_design
from tests.support.known_parameters import simulate_softmax_study

pytestmark = pytest.mark.usefixtures("one_core")
MODEL = "rt_regression_repeat"
CHOSEN, TOTAL = np.array([[3, 9, 5], [8, 12, 4]]), np.full((2, 3), 20)
FORMAT_1_FIT = Path(__file__).parents[2] / "samples" / "format-1" / "fit.nc"


@pytest.fixture(scope="module")
def trials():
    return simulate_softmax_study([[0.1, 0, 0.5, 0]] * 2, 5, 4, seed=0)


def list_fit_files(output_directory):
    return sorted(path.name for path in output_directory.glob("fits/*"))


def test_trial_lba_approximation_avoids_spurious_mode():
    # Unbounded Newton steps end, for this study, with A at 99.8% of the threshold and -5,328 nats.
    trials = simulate_trials(load_design("short"), 77, 5).query("round % 2 == 0")
    model = build_trial_lba_spec("", prepare_learning_data(trials, Settings(Bmt()))).model
    weights = model.compute_weights(approximate_posterior(model).theta.T)
    assert model.likelihood(weights, *model.data)[0].sum() > -5000


def test_near_miss_is_extended_with_new_draws(trials, tmp_path, monkeypatch):
    criteria = replace(HIERARCHICAL_POLICY.criteria, min_ess=9000)
    monkeypatch.setattr(
        scheduling, "HIERARCHICAL_POLICY", replace(HIERARCHICAL_POLICY, criteria=criteria)
    )
    rows = rt_regression(trials, Settings(out=Output(tmp_path)), MODEL)
    fit = load_fit(tmp_path / "fits" / f"{MODEL}.nc")
    assert fit.tree.attrs["attempts"] > 1 and fit.mu.sizes["draw"] > 1000
    assert rows["ess"].min() > 9000
    assert fit.mu.sizes["draw"] == fit.tree.attrs["draws"]
    assert len(np.unique(fit.mu[..., 0, 0])) > 0.8 * fit.mu[..., 0, 0].size  # no draw is duplicated

    monkeypatch.undo()
    rt_regression(trials, Settings(out=Output(tmp_path / "short")), MODEL)
    first_attempt = load_fit(tmp_path / "short" / "fits" / f"{MODEL}.nc").mu
    np.testing.assert_array_equal(fit.mu[:, : first_attempt.sizes["draw"]], first_attempt)


def test_long_run_of_large_study_thins_only_participant_draws(monkeypatch):
    monkeypatch.setattr("analysis.fit.draws.MAX_CHAIN_VALUES", 1)
    model = build_logistic_model(CHOSEN, TOTAL)
    task = (
        ModelSpec("", model, [], []),
        approximate_posterior(model),
        SamplerConfig(50, 2000, 0.8),
        0,
    )
    draws = stack_chains([sample_chain(*task)], stack_chains([sample_chain(*task)], {}))
    assert draws["mu"].shape[1] == draws["diverging"].shape[1] == 4000
    monkeypatch.undo()
    unthinned = sample_chain(*task)["theta"]
    np.testing.assert_array_equal(draws["theta"][0], np.concatenate([unthinned, unthinned])[::4])


def test_unconverged_fit_is_withheld_and_replaces_earlier_draws(trials, tmp_path, monkeypatch):
    rt_regression(trials, Settings(seed=1, out=Output(tmp_path)), MODEL)
    policy = replace(HIERARCHICAL_POLICY, initial_config=SamplerConfig(20, 20, 0.8), max_attempts=2)
    for module in ("analysis.fit.scheduling", "models.inference.retry_policy"):
        monkeypatch.setattr(f"{module}.HIERARCHICAL_POLICY", policy)
    section = build_section(trials, Settings(out=Output(tmp_path)))
    assert section.rows.empty and not section.plots and section.files["rt_participants"].empty
    assert len(section.notes) == 4 and all("withheld" in x and "ESS" in x for x in section.notes)
    fit = load_fit(tmp_path / "fits" / f"{MODEL}.nc")
    assert not fit.passed and fit.diagnostics.ess < 400 and not list(tmp_path.glob("fits/*.csv"))
    with pytest.warns(UserWarning, match="withheld"):
        assert rt_regression(trials, models=MODEL).empty


@pytest.mark.parametrize("is_skewed", [False, True])
def test_fit_without_initial_point_is_withheld_and_next_fit_runs(is_skewed, monkeypatch):
    def compute_log_density(self, point, original=Posterior.compute_log_density):
        return original(self, point) if len(point) == 10 else (np.nan, point)

    monkeypatch.setattr(Posterior, "compute_log_density", compute_log_density)
    invalid = replace(build_logistic_model(CHOSEN[:, :2], TOTAL[:, :2]), is_skewed=is_skewed)
    valid = build_logistic_model(CHOSEN, TOTAL)
    specs = [ModelSpec("invalid", invalid, "ab", "pq"), ModelSpec("valid", valid, "ab", "pqr")]
    first, second = fit_models(specs, Settings(), "")
    assert "no starting point" in first.failure and not first.passed and second.passed


def test_cache_reuses_fit_unless_stale_or_damaged(trials, tmp_path, monkeypatch):
    settings, chains, path = Settings(out=Output(tmp_path)), [], tmp_path / "fits" / f"{MODEL}.nc"
    monkeypatch.setattr(scheduling, "sample_chain", lambda *x: chains.append(1) or sample_chain(*x))

    def is_refitted(trials, settings, expected_rows=None):
        chains.clear()
        rows = rt_regression(trials, settings, MODEL)
        if expected_rows is not None:
            pd.testing.assert_frame_equal(rows, expected_rows)
        return bool(chains)

    rows = rt_regression(trials, settings, MODEL)
    assert not is_refitted(trials.copy(), settings, rows)
    with h5py.File(path, "r+") as file:  # still a valid file, with the same key
        file["posterior/mu"][0, :100] += 5
    assert is_refitted(trials, settings, rows)
    path.write_bytes(b"truncated")
    assert is_refitted(trials, settings, rows)
    trials = trials.assign(rt_ms=trials["rt_ms"].where(trials.index != 7, 900))
    assert is_refitted(trials, settings)
    for change in ({"seed": 1}, {"bmt": Bmt(error_variance=2)}):
        settings = replace(settings, **change)
        assert is_refitted(trials, settings)
    monkeypatch.setattr("analysis.fit.cache.compute_source_digest", lambda: "a later release")
    assert is_refitted(trials, settings)


def test_remove_stale_fits_keeps_only_fits_that_match_the_data(trials, tmp_path):
    output = Output(tmp_path)
    rt_regression(trials, Settings(out=output), MODEL)
    softmax_regression(trials, Settings(out=output), "softmax_repeat")
    remove_stale_fits(output, trials)
    assert len(list_fit_files(tmp_path)) == 4
    remove_stale_fits(output, trials.assign(rt_ms=trials["rt_ms"].where(trials["rt_ms"] < 400)))
    assert list_fit_files(tmp_path) == ["softmax_repeat.csv", "softmax_repeat.nc"]
    remove_stale_fits(output, trials[trials["participant"] != "sim1"])
    assert not list_fit_files(tmp_path) and not output.read_manifest()


def test_remove_stale_fits_keeps_format_1_fit_until_a_participant_is_excluded(trials, tmp_path):
    output = Output(tmp_path)
    with output.open_file("fits/rt_regression.nc") as path:
        shutil.copyfile(FORMAT_1_FIT, path)
    names = load_fit(FORMAT_1_FIT).weights["participant"].to_numpy()
    trials = trials.assign(participant=names[pd.factorize(trials["participant"])[0]])
    remove_stale_fits(output, trials)
    assert list_fit_files(tmp_path) == ["rt_regression.nc"]
    remove_stale_fits(output, trials[trials["participant"] != names[0]])
    assert not list_fit_files(tmp_path)


def test_saved_draws_open_in_arviz_and_as_csv(trials, tmp_path):
    import arviz

    rows = rt_regression(trials, Settings(out=Output(tmp_path)), MODEL)
    expected = rows.set_index(["condition", "term"]).loc[("limited", "repeat"), "estimate"]
    mu = arviz.from_netcdf(tmp_path / "fits" / f"{MODEL}.nc").posterior["mu"]
    assert mu.sel(condition="limited", term="repeat").mean() == pytest.approx(expected)
    table = pd.read_csv(tmp_path / "fits" / f"{MODEL}.csv")
    assert table["repeat[limited]"].mean() == pytest.approx(expected)
    assert set(table[".chain"]) == {1, 2, 3, 4}


def test_load_fit_opens_format_1():
    fit = load_fit(FORMAT_1_FIT)
    assert fit.name == "rt_regression" and fit.passed and not fit.failure
    assert fit.weights.dims == ("chain", "draw", "condition", "term", "participant")
    assert fit.weights.shape == (4, 5, 1, 4, 5)
    assert fit.mu.sel(term="intercept").mean() == pytest.approx(5, abs=0.5)
    assert (fit.estimates["low"] < fit.estimates["high"]).all()
