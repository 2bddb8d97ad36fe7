import logging
import warnings

import pytest

import timed_bandit as tb
from timed_bandit.cli import main
from timed_bandit.commands import participants


@pytest.fixture
def run_as_command(monkeypatch):
    """Return a function that runs its argument as the body of a command."""

    def run(function):
        monkeypatch.setattr(participants, "run", lambda _: function())
        return main(["participants"])

    return run


def test_version_option_prints_version(capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["--version"])
    assert capsys.readouterr().out == f"timed-bandit {tb.__version__}\n"


def test_log_records_and_warnings_are_plain_lines_naming_options(run_as_command, capsys):
    def emit_messages():
        logging.getLogger("timed_bandit").debug("Hidden.")
        logging.getLogger("timed_bandit").info("Left out %d trials by `max_rt_ms`.", 3)
        warnings.warn("5% are -99. Pass `missing=[-99]`.", stacklevel=1)

    for _ in range(2):  # a second command must not repeat a line
        assert run_as_command(emit_messages) == 0
        expected = "Left out 3 trials by --max-rt-ms.\nWarning: 5% are -99. Pass --missing=-99.\n"
        assert capsys.readouterr() == ("", expected)
    assert not logging.getLogger("timed_bandit").handlers


def test_runtime_warning_keeps_default_handling(run_as_command):
    with pytest.warns(RuntimeWarning, match="`x`"):
        run_as_command(lambda: warnings.warn("overflow in `x`", RuntimeWarning, stacklevel=1))


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_text"),
    [
        (tb.InputError("Pass `pool_designs=True`."), 2, "Pass --pool-designs."),
        (PermissionError(13, "Denied", "results.csv"), 1, "results.csv: Denied. If another prog"),
        (OSError(28, "No space left"), 1, "No space left. Check the path"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_error_becomes_message_and_status(
    run_as_command, capsys, error, expected_status, expected_text
):
    def raise_error():
        raise error

    assert run_as_command(raise_error) == expected_status
    assert expected_text in capsys.readouterr().err
