from analysis.reading import read_study
from analysis.report.sections.data import build_section
from tests.support.trial_frames import make_frame, set_cells


def test_build_section_accounts_for_every_row(tmp_path):
    frame = set_cells(make_frame(), [2], arm=None).drop(9).eval("forced = trial == 1")
    path = tmp_path / "t.csv"
    path.write_text(frame.assign(flags="call Jo").to_csv(index=False) + "Total,,,,,4711,,,\n")
    section = build_section(read_study(path, where="round < 4"))
    assert section.findings[0].startswith("Of 96 rows in 1 file, 58 are analysed.")
    assert section.files["rows"]["rows"].tolist() == [58, 1, 1, 16, 20]
    assert section.files["rows"]["fate"].iloc[-1].endswith("(--where)")
    assert section.files["participants"]["scored_trials"].tolist() == [13, 15, 15, 15]
    assert "skip 1 trial within rounds (participant S01)" in section.findings[-1]
    assert "Jo" not in " ".join(section.findings)
