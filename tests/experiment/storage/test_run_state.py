import json
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from experiment.record import VERSION
from experiment.storage import log_reader
from experiment.storage.run_state import load_run
from experiment.storage.trial_log import COLUMNS, FLAGS
from experiment.ui.summary import summarise_run
from stimuli.design import load_design, serialise_design
from stimuli.errors import InputError

ROOT = Path(__file__).resolve().parents[3]


def test_prepare_files_repairs_log_truncated_at_any_byte(save_run):
    log_path = save_run(row_count=2)
    content = log_path.read_bytes()
    for size in range(len(content) + 1):
        expected = content[: max(content.rfind(b"\n", 0, size + 1), content.find(b"\n")) + 1]
        log_path.write_bytes(content[:size])
        load_run(log_path).prepare_files()
        assert log_path.read_bytes() == expected


def test_prepare_files_removes_trailing_null_bytes(save_run):
    content = (log_path := save_run()).read_bytes()
    log_path.write_bytes(content + bytes(90))
    load_run(log_path).prepare_files()
    assert log_path.read_bytes() == content


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:3] + lines[4:], "data row 3: trial is 4"),
        (lambda lines: lines + lines[-1:], "data row 16: trial is 5"),
        (lambda lines: [line.replace("007,", "7,", 1) for line in lines], "participant is 7"),
        (lambda lines: [line.replace(",", ";") for line in lines], "line 1.*spreadsheet"),
        (lambda lines: [*lines[:2], "007,main\n", *lines[3:]], "line 3 is damaged"),
    ],
)
def test_load_run_rejects_edited_log(save_run, edit, message):
    log_path = save_run("007")
    log_path.write_text("".join(edit(log_path.read_text().splitlines(keepends=True))))
    with pytest.raises(InputError, match=message):
        load_run(log_path)


@pytest.mark.parametrize("line_count", [0, 12, 80])
def test_load_run_rejects_completed_run_with_missing_rows(save_run, line_count):
    log_path = save_run(row_count=80, status="completed")
    log_path.write_text("".join(log_path.read_text().splitlines(keepends=True)[:line_count]))
    with pytest.raises(InputError, match="lost rows"):
        load_run(log_path)


def test_record_key_order_does_not_affect_schedule(save_run):
    record = save_run(row_count=80).with_suffix(".json")
    record.write_text(json.dumps(json.loads(record.read_text()), sort_keys=True))
    assert load_run(record.with_suffix(".csv")).is_finished


def test_load_run_rejects_log_of_another_schedule(save_run):
    record = save_run().with_suffix(".json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"seed": 8}))
    with pytest.raises(InputError, match="does not fit"):
        load_run(record.with_suffix(".csv"))


def test_format_1_sample_loads_and_pays():
    """The sample was played in the window, so this also pins the schedule that a seed gives."""
    samples = ROOT / "tests/samples/format-1"
    run = load_run(samples / "007.csv")
    assert run.is_finished
    assert summarise_run(run).payout.total == run.record.payment["total"]
    assert (
        json.loads(json.dumps(serialise_design(load_design(samples / "design.yaml"))))
        == run.record.design
    )
    assert run.schedule.design.id == run.record.design_id
    assert pd.read_csv(samples / "007.csv").shape == (12, len(COLUMNS))


def test_record_version_matches_installed_version():
    assert version("timed-bandit") == VERSION


def test_formats_page_documents_every_column_flag_and_record_field(save_run):
    manual = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
    names = [*COLUMNS, *FLAGS, *vars(load_run(save_run()).record)]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_read_log_fills_columns_that_older_format_lacks(save_run, monkeypatch):
    log_path = save_run(row_count=2)
    expected, _ = log_reader.read_log(log_path, 1)
    pd.read_csv(log_path, dtype=str).drop(columns="anticipations").to_csv(log_path, index=False)
    with pytest.raises(InputError, match="format_version 0"):
        log_reader.read_log(log_path, 0)
    columns = tuple(name for name in COLUMNS if name != "anticipations")
    older_format = log_reader.LogFormat(columns, {"anticipations": 0})
    monkeypatch.setitem(log_reader.LOG_FORMATS, 0, older_format)
    assert log_reader.read_log(log_path, 0) == (expected, b"")
