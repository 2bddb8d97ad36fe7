import html
import json
import re
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from analysis import behaviour_plots, output
from analysis.fit import load_fit
from analysis.report.section import Section
from analysis.result import NotEstimable, make_result_table
from analysis.simulation import write_logs
from stimuli.design import load_design
from timed_bandit.cli import main
from timed_bandit.commands import demo


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_logs(load_design("short"), 4, "my logs")
    return "my logs"


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(behaviour_plots, "PLOT_FUNCTIONS", ())


def read_page_text(directory):
    text = (directory / "report.html").read_text(encoding="utf-8")
    return html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", text, flags=re.S))


def stub_sections(monkeypatch, **sections):
    """Replace slow sections, to test the report around them."""
    for name, section in sections.items():
        monkeypatch.setitem(
            sys.modules, f"analysis.report.sections.{name}", SimpleNamespace(build_section=section)
        )


def test_behaviour_report_is_complete_without_importing_sampler(logs, tmp_path):
    script = (
        "import sys; from timed_bandit.cli import main; "
        "sys.exit(main(sys.argv[1:]) or 'pymc' in sys.modules or 'psychopy' in sys.modules)"
    )
    arguments = ["analyze", logs, "--out", "r", "--only", "behaviour"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    results = pd.read_csv("r/results.csv")
    assert ",".join(results.columns[:13]) == (
        "analysis,condition,term,estimate,low,high,statistic,df,p,d,bf10,r_hat,ess"
    )
    names = {"reward", "learning", "entropy", "log_rt", "payoff_contrast", "rt_anova"}
    assert set(results["analysis"]) == names
    assert set(results["source"]) == {"simulated"}
    assert sorted(x.suffix for x in tmp_path.glob("r/figures/*")) == [".pdf"] * 4 + [".png"] * 4
    source = (tmp_path / "r" / "report.html").read_text(encoding="utf-8")
    assert all(x.startswith(("data:", "#")) for x in re.findall(r'(?:src|href)="(.*?)"', source))
    text = read_page_text(tmp_path / "r")
    assert "These data are simulated" in text
    assert "Of 344 rows in 4 files, 320 are analysed. Left out: practice (24)." in text
    assert "Beside Wu" not in text  # the short design is not the paper's
    assert "Unfinished" not in text


def test_command_in_report_regenerates_report(logs, tmp_path, no_figures):
    options = ["--exclude", "sim002", "--max-rt-ms", "900", "--prior-mean=-1e3", "--seed", "5"]
    assert main(["analyse", logs, "--out", "it's", "--only", "behaviour", *options]) == 0
    first = read_page_text(tmp_path / "it's")
    assert "excluded by name (86)" in first
    command = shlex.split(first.split("To regenerate this report:")[1])
    (tmp_path / "it's" / "report.html").unlink()
    assert main(command[1:]) == 0
    assert read_page_text(tmp_path / "it's") == first


def test_interrupted_report_keeps_finished_sections_and_lists_pending(
    logs, tmp_path, monkeypatch, no_figures
):
    def raise_not_estimable(trials, settings):
        raise NotEstimable("there are too few RTs")

    def raise_interrupt(trials, settings):
        raise KeyboardInterrupt

    def build_learner(trials, settings, earlier_rows):
        assert "reward" in set(earlier_rows["analysis"])
        rows = make_result_table([{"analysis": "softmax", "estimate": settings.bmt.error_variance}])
        return Section("Learner", ["The headline."], rows=rows, files={"weights": rows})

    stub_sections(monkeypatch, learner=build_learner, rt=raise_not_estimable, lba=raise_interrupt)
    run = ["analyse", logs, "--out", "r", "--error-variance", "16", "--only"]
    assert main([*run, "lba,rt,learner,behaviour"]) == 130
    text = read_page_text(tmp_path / "r")
    assert "Still to come: Evidence accumulation, round by round." in text
    assert "Skipped: there are too few RTs." in text
    assert text.index("The headline.") < text.index("Compared with")
    assert list(pd.read_csv("r/results.csv").query("analysis == 'softmax'")["estimate"]) == [16]

    assert main([*run, "behaviour"]) == 0
    assert "softmax" not in set(pd.read_csv("r/results.csv")["analysis"])
    assert not (tmp_path / "r" / "tables" / "weights.csv").exists()


def test_published_values_require_paper_design_and_bmt(tmp_path, monkeypatch, no_figures):
    fitted = {"analysis": "softmax", "condition": "limited", "term": "mean", "r_hat": 1}
    rows = make_result_table([fitted | {"estimate": 0.5, "low": 0.25, "high": 0.75}])
    stub_sections(monkeypatch, softmax=lambda trials, settings: Section("Softmax", rows=rows))
    write_logs(load_design(), 2, tmp_path / "logs")
    run = ["analyse", str(tmp_path / "logs"), "--out", str(tmp_path), "--only=behaviour,softmax"]
    assert main(run) == 0
    assert "0.50 [0.25, 0.75].11 [.10, .13]" in read_page_text(tmp_path)
    assert main([*run, "--error-variance", "50"]) == 0
    assert ".11 [.10, .13]" not in read_page_text(tmp_path)
    assert "t = 3.1, d = 0.3" in read_page_text(tmp_path)


def test_report_lists_unfinished_and_flagged_runs(logs, tmp_path, no_figures):
    path = tmp_path / logs / "sim001.json"
    record = json.loads(path.read_text(encoding="utf-8"))
    record |= {"status": "stopped", "sessions": [{"display": {"vsync": False}}]}
    path.write_text(json.dumps(record))
    log = pd.read_csv(path.with_suffix(".csv")).head(30).drop(index=12)
    log.assign(flags=[""] * 28 + ["late_flip|paused"]).to_csv(path.with_suffix(".csv"))
    assert main(["analyse", logs, "--out", "r", "--only", "behaviour"]) == 0
    text = read_page_text(tmp_path / "r")
    assert "1 run had a display with no vsync (sim001)" in text
    assert "Unfinished, or shorter than most: sim001." in text
    assert "1 trial was flagged (late_flip: 1 and paused: 1)" in text
    assert "skip 1 trial" in text


def test_output_inside_data_directory_is_not_read(logs, tmp_path, no_figures, capsys):
    run = ["analyse", logs, "--out", f"{logs}/report", "--only", "behaviour"]
    assert main(run) == 0
    first = (tmp_path / logs / "report" / "results.csv").read_bytes()
    assert main(run) == 0
    assert (tmp_path / logs / "report" / "results.csv").read_bytes() == first
    assert "Not read" not in capsys.readouterr().err


def test_invalid_input_exits_2_and_keeps_previous_report(logs, tmp_path, no_figures, capsys):
    run = ["analyse", logs, "--out", "r", "--only", "behaviour"]
    assert main(run) == 0
    assert main([*run, "--column", "rt_ms=latency"]) == 2
    assert "no column latency" in capsys.readouterr().err
    assert "Mean reward" in read_page_text(tmp_path / "r")
    with pytest.raises(SystemExit, match="2"):
        main([*run, "--only", "everything"])


def test_demo_reruns_without_overwriting_foreign_logs(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "SECTIONS", ("behaviour",))
    monkeypatch.setattr(demo, "PARTICIPANT_COUNT", 3)
    assert [main(["demo"]), main(["demo", "--seed", "1"])] == [0, 0]
    assert "3 simulated participants" in read_page_text(tmp_path / "demo")
    assert main(["analyse", "demo/logs", "--out", "report", "--only", "behaviour"]) == 0
    assert main(["demo", "--out", "report"]) == 2
    write_logs(load_design("short"), 1, "other/logs")
    before = (tmp_path / "other/logs/sim001.csv").read_bytes()
    assert main(["demo", "--out", "other"]) == 2
    assert (tmp_path / "other/logs/sim001.csv").read_bytes() == before


def test_concurrent_analyse_is_refused_and_later_one_reuses_directory(
    logs, tmp_path, monkeypatch, no_figures
):
    arguments = ["analyse", logs, "--out", "r", "--only"]
    command, processes = [sys.executable, "-m", "timed_bandit", *arguments, "behaviour"], []

    def run_second_process(trials, settings):
        processes.append(subprocess.run(command, capture_output=True, text=True))
        return Section("Softmax", ["From the first process."])

    stub_sections(monkeypatch, softmax=run_second_process)
    assert main([*arguments, "behaviour,softmax"]) == 0
    assert processes[0].returncode == 2
    assert "another timed-bandit command" in processes[0].stderr and "--out" in processes[0].stderr
    assert "From the first process." in read_page_text(tmp_path / "r")
    assert main([*arguments, "behaviour"]) == 0
    assert "From the first process." not in read_page_text(tmp_path / "r")


def test_exclude_leaves_no_result_of_excluded_participant(logs, tmp_path, no_figures):
    table = pd.concat(map(pd.read_csv, sorted((tmp_path / logs).glob("*.csv"))))
    table.assign(participant=table["participant"].str.replace("sim0", "P")).to_csv(
        "study.csv", index=False
    )
    arguments = ["analyse", "study.csv", "--out", "r", "--jobs", "1", "--only"]
    assert main([*arguments, "behaviour,rt"]) == 0
    fits = {path: path.read_bytes() for path in tmp_path.glob("r/fits/*.nc")}
    assert fits and all("P01" in load_fit(path).weights["participant"] for path in fits)
    assert main([*arguments, "behaviour"]) == 0
    assert {path: path.read_bytes() for path in tmp_path.glob("r/fits/*.nc")} == fits

    assert main([*arguments, "behaviour", "--exclude", "P01"]) == 0
    assert not any(path.exists() for path in fits)
    files = {path.name: path.read_bytes() for path in tmp_path.glob("r/**/*") if path.is_file()}
    assert b"P02" in files["participant_means.csv"]
    lines = [x for name in files.keys() - {"report.html"} for x in files[name].splitlines()]
    assert all(b"--exclude" in line for line in lines if b"P01" in line)
    page_lines = read_page_text(tmp_path / "r").splitlines()
    assert all("exclude" in line for line in page_lines if "P01" in line)


@pytest.mark.parametrize("is_closed_in_time", [True, False])
def test_results_file_in_use_fails_only_final_write(
    logs, tmp_path, monkeypatch, no_figures, capsys, is_closed_in_time
):
    blocked, replace_file = {"results.csv"}, output.replace_file

    def replace_unless_blocked(source, destination):
        if destination.name in blocked:
            raise PermissionError
        replace_file(source, destination)

    def build_last_section(trials, settings):
        if is_closed_in_time:
            blocked.clear()
        return Section("Softmax", ["The last section."])

    monkeypatch.setattr(output, "replace_file", replace_unless_blocked)
    stub_sections(monkeypatch, softmax=build_last_section)
    status = main(["analyse", logs, "--out", "r", "--only", "behaviour,softmax"])
    assert status == (0 if is_closed_in_time else 2)
    assert (tmp_path / "r/results.csv").exists() == is_closed_in_time
    assert "The last section." in read_page_text(tmp_path / "r")
    assert capsys.readouterr().err.count("cannot be updated") == 1


def test_page_shows_library_parameters_as_options(tmp_path, no_figures):
    frame = pd.DataFrame({"participant": "a", "arm": [1, 2, 1], "reward": [3, 4, 6]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert (
        main(["analyse", str(tmp_path / "a.csv"), f"--out={tmp_path}/r", "--only=behaviour"]) == 0
    )
    text = read_page_text(tmp_path / "r")
    assert "--column rt_ms=YOURS" in text and "`" not in text
