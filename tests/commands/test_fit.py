import pandas as pd
import pytest

from tests.support.known_learners import NULL_LEARNERS, simulate_learner_study
from timed_bandit.cli import main


@pytest.fixture
def arguments(tmp_path):
    trials = simulate_learner_study(NULL_LEARNERS["rates far apart"], 4, 16, seed=0)
    columns = ["participant", "round", "trial", "time_condition", "arm", "reward", "source"]
    trials[columns].assign(electrode="Cz").to_csv(tmp_path / "study.csv", index=False)
    return ["fit", str(tmp_path / "study.csv"), "--out", str(tmp_path / "out"), "--jobs", "1"]


def test_fit_writes_report_results_and_regressors_then_removes_unused_fits(arguments, tmp_path):
    output, options = (
        tmp_path / "out",
        ["--formula", "choice ~ mean + repeat", "--where", "trial > 1"],
    )
    assert main([*arguments, *options, "--learner", "delta_rule,bmt"]) == 0
    analyses = {"delta_rule", "bmt", "learner_comparison", "predictive_check"}
    assert set(pd.read_csv(output / "results.csv")["analysis"]) == analyses
    table = pd.read_csv(output / "tables" / "trials.csv")
    assert len(table) == 4 * 16 * 20 and set(table["model"]) == {"delta_rule"}
    assert {"electrode", "mean_4", "prediction_error", "log_rt"} < set(table)
    page = (output / "report.html").read_text("utf-8")
    assert "delta_rule predicted held-out choices best" in page
    assert "learning rate was lower in limited" in page and "--learner delta_rule,bmt" in page

    assert main([*arguments, *options, "--recover", "1"]) == 0
    assert "recovery" in set(pd.read_csv(output / "results.csv")["analysis"])
    assert sorted(path.name for path in output.glob("fits/*")) == ["bmt.csv", "bmt.nc"]
    assert not list(output.rglob("*delta_rule*"))


@pytest.mark.parametrize("option", ["--learner", "--formula"])
def test_fit_refuses_invalid_model_before_writing(arguments, tmp_path, capsys, option):
    assert main([*arguments, option, "choice ~ kalman"]) == 2
    assert capsys.readouterr().err.startswith(option) and not (tmp_path / "out").exists()
