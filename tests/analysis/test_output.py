import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from analysis import output as output_module
from analysis.output import FileInUseError, Output
from stimuli.errors import InputError


@pytest.mark.parametrize("name", ["report.html", "figures/entropy.png"])
def test_output_refuses_foreign_file_before_writing(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("foreign")
    with pytest.raises(InputError, match="was not written by this command"):
        Output(tmp_path)
    with pytest.raises(InputError), Output(tmp_path, names=()).open_file(name):
        pass
    assert (tmp_path / name).read_text() == "foreign"


def test_output_replaces_its_file_unless_edited_or_from_another_command(tmp_path):
    Output(tmp_path).write_text("results.csv", "1")
    Output(tmp_path).write_text("results.csv", "2")
    assert (tmp_path / "results.csv").read_text() == "2"
    with pytest.raises(InputError):
        Output(tmp_path, "pilot")
    (tmp_path / "results.csv").write_text("2, edited")
    with pytest.raises(InputError, match="has been changed"):
        Output(tmp_path)


def test_interrupted_write_leaves_earlier_file(tmp_path):
    output = Output(tmp_path)
    output.write_text("fits/a.nc", "complete")
    with pytest.raises(KeyboardInterrupt), output.open_file("fits/a.nc") as path:
        path.write_text("comp")
        raise KeyboardInterrupt
    assert [path.read_text() for path in (tmp_path / "fits").iterdir()] == ["complete"]


def test_clear_keeps_fits_and_foreign_files_and_removes_temporary_files(tmp_path):
    output = Output(tmp_path)
    for name in ("fits/a.nc", "figures/old.png", "tables/old.csv"):
        output.write_text(name, "x")
    for name in ("figures/foreign.png", f"fits/.{'0a' * 16}.nc", f"tables/.{'0b' * 16}.csv"):
        (tmp_path / name).write_text("x")
    Output(tmp_path).clear()
    assert {path.name for path in tmp_path.glob("*/*")} == {"a.nc", "foreign.png"}


def test_lock_refuses_second_process_until_first_is_killed(tmp_path):
    script = (
        "import sys; from analysis.output import Output\n"
        "with Output(sys.argv[1]): print(flush=True); input()"
    )
    command, pipe = [sys.executable, "-c", script, tmp_path], subprocess.PIPE
    earlier = Output(tmp_path, "pilot")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=Path(__file__).parents[2]) as first:
        first.stdout.readline()
        for acquire in (lambda: Output(tmp_path), earlier.__enter__):
            with pytest.raises(InputError, match="being written by another"):
                acquire()
        first.kill()
    with Output(tmp_path) as output:
        output.write_text("results.csv", "1")


def test_unused_output_leaves_no_directory(tmp_path):
    with Output(tmp_path / "a" / "b"):
        pass
    assert not list(tmp_path.iterdir())


def test_file_held_by_another_program_raises_with_remedy(tmp_path, monkeypatch):
    def deny_access(*_):
        raise PermissionError

    Output(tmp_path).write_text("results.csv", "1")
    monkeypatch.setattr(output_module, "replace_file", deny_access)
    with pytest.raises(FileInUseError, match=r"results\.csv cannot be replaced\. Close it"):
        Output(tmp_path).write_text("results.csv", "2")
    monkeypatch.undo()
    Output(tmp_path).write_text("results.csv", "3")


def test_write_csv_escapes_formulas_and_keeps_numbers(tmp_path):
    frame = pd.DataFrame({"id": pd.Categorical(["=1+1", "@a", "007"]), "x": [-1.5, 0, 1]})
    Output(tmp_path).write_csv("t.csv", frame)
    assert (tmp_path / "t.csv").read_text() == "id,x\n'=1+1,-1.5\n'@a,0.0\n007,1.0\n"
