from functools import partial

import numpy as np
import pandas as pd
import pytest

from analysis.go_signal import fitting, paper_simulations
from analysis.output import Output
from models.go_signal.simulation import Agent, simulate
from tests.support.go_signal import get_table
from timed_bandit.cli import main


def write_table(tmp_path, text):
    (tmp_path / "trials.csv").write_text(text)
    return tmp_path / "trials.csv"


def test_figures_writes_four_figures_and_their_numbers(tmp_path, monkeypatch):
    small = partial(
        paper_simulations.PaperConfig, trial_count=1000, learning_trial_count=30, run_count=5
    )
    monkeypatch.setattr(paper_simulations, "PaperConfig", small)
    options = ["--lambdas", "1,0", "--snrs", "1,10", "--snr", "10", "--jobs", "1"]
    assert main(["go-signal", "figures", "--out", str(tmp_path), *options]) == 0
    assert len(list(tmp_path.glob("figures/figure[1-4].p*"))) == 8
    assert pd.read_csv(tmp_path / "figure1.csv")["decision"].sum() == 2
    fits = pd.read_csv(tmp_path / "figure2.csv").query("trials == 'all'")
    assert list(fits["mean_s"]) == pytest.approx([0.4279, 0.3663], rel=0.04)
    points = pd.read_csv(tmp_path / "figure3.csv").query("model == 'go signal'")
    assert (points["time_over_delay"] > 1.3 * points["optimal_time_over_delay"]).all()
    last = pd.read_csv(tmp_path / "figure4.csv").query("trial == 30")
    assert last.loc[last["snr"].idxmax(), "lambda"] == 0


@pytest.fixture
def trials(monkeypatch):
    """Two simulated participants, to be fitted with the small likelihood table."""
    table = get_table()
    monkeypatch.setattr(fitting, "get_likelihood_table", lambda *_: table)
    decisions = simulate(Agent(2, 1, table.grid.get_delays(0.3)), 600, np.random.default_rng(0))
    columns = {"correct": 1.0 * decisions.correct, "rt_ms": 1000 * decisions.time_s + 300}
    return pd.DataFrame({"who": ["007", "<b>"] * 300} | columns)


def run_fit(path, *arguments):
    options = ["--column", "participant=who", "--rsi-s", "1", "--error-rsi-s", "2", "--jobs", "1"]
    return main(
        ["go-signal", "fit", str(path), "--out", str(path.parent / "out"), *options, *arguments]
    )


def test_fit_reports_each_participant_and_dropped_rows(tmp_path, trials):
    assert (
        run_fit(write_table(tmp_path, trials.to_csv(index=False) + "few,1,500\n007,,\n007,1,-4\n"))
        == 0
    )
    fits = pd.read_csv(tmp_path / "out" / "fits.csv", dtype={"participant": str})
    assert list(fits["participant"]) == ["007"] * 3 + ["<b>"] * 3
    assert list(fits.query("model == 'go_signal'")["snr"]) == pytest.approx([2, 2], rel=0.3)
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("few (all)", "No choice or no RT", "A choice with no RT"))
    assert "<td><b>" not in page


def test_fit_requires_deadline_then_replaces_earlier_output(tmp_path, capsys, trials):
    trials.loc[trials["rt_ms"] > 1200, ["correct", "rt_ms"]] = np.nan
    path = write_table(tmp_path, trials.to_csv(index=False))
    assert run_fit(path) == 2
    assert "--deadline-s" in capsys.readouterr().err
    assert run_fit(path, "--deadline-s", "1.2") == 0
    fits = pd.read_csv(tmp_path / "out" / "fits.csv").query("model == 'go_signal'")
    assert list(fits["snr"]) == pytest.approx([2, 2], rel=0.3)
    assert "right-censored" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert run_fit(path, "--deadline-s", "1.2", "--exclude", "007") == 0
    assert not (tmp_path / "out" / "figures" / "rt_distributions_1.png").exists()
    assert not any("\n007," in x.read_text() for x in tmp_path.glob("out/**/*.csv"))


def test_fit_reports_default_truncation(tmp_path, capsys, trials):
    assert run_fit(write_table(tmp_path, trials.query("rt_ms < 1000").to_csv(index=False))) == 0
    assert "truncated there in 2 of 2 fits" in capsys.readouterr().out


@pytest.mark.parametrize("action", ["fit", "figures"])
def test_locked_output_directory_is_refused(tmp_path, trials, action):
    path = write_table(tmp_path, trials.to_csv(index=False))
    arguments = [str(path), "--column", "participant=who"] if action == "fit" else []
    with Output(tmp_path / "out"):
        assert (
            main(["go-signal", action, *arguments, "--rsi-s", "1", "--out", str(tmp_path / "out")])
            == 2
        )
    assert not (tmp_path / "out" / "report.html").exists()
