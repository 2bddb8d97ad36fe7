from pathlib import Path

import pytest

from experiment.storage.data_directory import (
    check_writable,
    lock_participant_id,
    validate_participant_id,
)
from stimuli.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "",
        "../P1",
        "a/b",
        "a\\b",
        "P:1",
        "P1.",
        "CON",
        "nul.x",
        "Lpt1",
        "=1+1",
        "-1",
        "@a",
        "NA",
        "a,b",
        "P\n1",
        "x" * 41,
    ],
)
def test_validate_participant_id_rejects_unsafe_id(text):
    with pytest.raises(InputError, match="such as P07"):
        validate_participant_id(text)


def test_validate_participant_id_only_strips_and_normalises():
    assert [validate_participant_id(t) for t in ("007", " P-1_b ", "Zoe\u0308", "7")] == [
        "007",
        "P-1_b",
        "Zoë",
        "7",
    ]


def test_check_writable_tries_one_name_and_reports_denial(tmp_path, monkeypatch):
    attempts = []

    def deny_open(path, *_, **__):
        attempts.append(path)
        raise PermissionError(13, "Access is denied")

    check_writable(tmp_path)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(Path, "open", deny_open)
    with pytest.raises(InputError, match=r"cannot be saved here \(Access is denied\)"):
        check_writable(tmp_path)
    assert len(attempts) == 1


def test_lock_excludes_same_id_in_any_case_until_closed(tmp_path):
    with lock_participant_id(tmp_path, "Pa1"), lock_participant_id(tmp_path, "Pa2"):  # noqa: SIM117
        with pytest.raises(InputError, match="already running"):
            lock_participant_id(tmp_path, "pA1")
    lock_participant_id(tmp_path, "pA1").close()
