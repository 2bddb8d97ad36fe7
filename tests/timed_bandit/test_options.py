import argparse

from tests.support.trial_frames import make_frame
from timed_bandit import options


def test_format_reading_arguments_round_trips_every_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_frame().rename(columns={"arm": "my choice"}).to_csv("t.csv", index=False)
    (tmp_path / "p.csv").write_text("participant,age\nS01,20\nS02,30\nS03,40\n")
    parser = argparse.ArgumentParser()
    options.add_study_arguments(parser)
    options.add_exclusion_arguments(parser)
    arguments = (
        "t.csv --out o --missing=-99,x --accept 999 --participants-table p.csv --exclude S04"
    )
    arguments += " --source unstated --pool-designs --min-trials 2 --min-rt-ms 0 --drop-flagged-rts"
    args = parser.parse_args(
        [*arguments.split(), "--column", "arm=my choice", "--where", "age > 25"]
    )
    assert parser.parse_args(options.format_reading_arguments(args)) == args
    assert options.load_study(args).account["rows"].tolist() == [48, 24, 24]
