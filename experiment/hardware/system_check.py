"""Test whether a PC is fit for the study: the `check` command and each session's quick check."""

import platform
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from experiment.hardware import keyboard
from experiment.hardware.refresh_rate import RefreshRate
from experiment.hardware.window import RunAborted, Window, open_window
from experiment.record import get_timestamp, get_versions
from experiment.storage.data_directory import check_writable
from experiment.ui.instructions import check_keys
from experiment.ui.screens import Screens
from stimuli.design import Design, describe_design
from stimuli.errors import InputError
from stimuli.fonts import BUNDLED_FONT, check_glyphs
from stimuli.localisation import MessageCatalogue, load_catalogue

FULL_CHECK_FRAME_COUNT = 300
KEY_CHECK_TIMEOUT_S = 20
MIN_FREE_BYTES = 10_000_000


class CheckResult(NamedTuple):
    name: str
    problem: str
    success_message: str = ""


def load_checked_catalogue(design: Design) -> MessageCatalogue:
    """Load the design's messages, and check its glyphs and key names. No window is needed."""
    catalogue = load_catalogue(design)
    characters = catalogue.get_characters() | set("".join(design.labels))
    check_glyphs(design.font or BUNDLED_FONT, characters)
    keyboard.check_key_names(design.keys)
    return catalogue


def diagnose_display(refresh_rate: RefreshRate) -> str:
    if not refresh_rate.vsync:
        return (
            "Flips do not wait for the display (no vsync), so onsets are uncertain by a frame. "
            "Turn vertical sync on in the graphics driver, and use no remote desktop or virtual "
            "machine."
        )
    if refresh_rate.dropped_share > 0.05 or refresh_rate.frame_sd_s > 0.001:
        return (
            f"The refresh is unsteady (SD {refresh_rate.frame_sd_s * 1000:.1f} ms, "
            f"{refresh_rate.dropped_share:.0%} of frames dropped). Close other programs, use one "
            "screen, and plug a laptop in."
        )
    return ""


def diagnose_disk_space(data_directory: Path) -> str:
    if shutil.disk_usage(data_directory).free < MIN_FREE_BYTES:
        return f"The disk of {data_directory} is nearly full. Free some space."
    return ""


def collect_session_info(window: Window, data_directory: Path) -> dict[str, Any]:
    """Run the quick check, and return this session's entry in the record."""
    import psychopy
    import psychtoolbox
    from pyglet.gl import gl_info

    refresh_rate = window.refresh_rate
    problems = (diagnose_display(refresh_rate), diagnose_disk_space(data_directory))
    return {
        "started": get_timestamp(),
        "ended": None,
        "versions": {
            **get_versions(),
            "psychopy": psychopy.__version__,
            "psychtoolbox": getattr(psychtoolbox, "__version__", ""),
        },
        "machine": {
            "host": platform.node(),
            "system": platform.platform(),
            "graphics": gl_info.get_renderer(),
        },
        "keyboard_backend": keyboard.BACKEND,
        "key_names": "physical",
        "keys_checked": False,
        "priority_raised": False,
        "display": {
            "vsync": refresh_rate.vsync,
            "refresh_hz": round(1 / refresh_rate.frame_s, 2) if refresh_rate.vsync else None,
            "frame_ms": round(refresh_rate.frame_s * 1000, 3),
            "frame_sd_ms": round(refresh_rate.frame_sd_s * 1000, 3),
            "dropped_share": round(refresh_rate.dropped_share, 3),
            "size_px": window.size_px,
            "full_screen": bool(window.psychopy_window.fullscr),
        },
        "problems": [problem for problem in problems if problem],
    }


def run_full_check(design: Design, data_directory: Path, windowed: bool) -> bool:
    """Print each result and the verdict, and return whether the PC is fit."""
    results = []
    try:
        check_writable(data_directory)
        problem = diagnose_disk_space(data_directory)
    except InputError as error:
        problem = str(error)
    results.append(CheckResult("Data folder", problem, f"{data_directory} can be written"))
    step = "Keyboard backend"
    try:
        keyboard.import_psychopy_keyboard()
        results.append(CheckResult(step, "", "Psychtoolbox stamps each key-down"))
        step = "Design"
        catalogue = load_checked_catalogue(design)
        results.append(CheckResult(step, "", ". ".join(describe_design(design))))
        step = "Display"
        with open_window(windowed, FULL_CHECK_FRAME_COUNT) as window:
            rate = window.refresh_rate
            description = (
                f"{1 / rate.frame_s:.1f} Hz with vsync, SD {rate.frame_sd_s * 1000:.2f} ms, "
                f"{rate.dropped_share:.1%} of frames dropped"
            )
            results.append(CheckResult(step, diagnose_display(rate), description))
            step = "Response keys"
            missing_keys = check_keys(Screens(window, catalogue), timeout_s=KEY_CHECK_TIMEOUT_S)
        problem = ", ".join(missing_keys) and (
            f"{', '.join(missing_keys)} did not arrive within {KEY_CHECK_TIMEOUT_S} s. Press each "
            "key when asked. If you did, try another keyboard, or set keys in the design to the "
            "names shown."
        )
        results.append(CheckResult(step, problem, f"{', '.join(design.keys)} arrived"))
    except InputError as error:
        results.append(CheckResult(step, str(error)))
    except RunAborted:
        results.append(CheckResult(step, "The check was stopped. Run it again."))

    for name, problem, success_message in results:
        print(f"{'PROBLEM' if problem else 'ok':8} {name}: {problem or success_message}")
    is_fit = not any(result.problem for result in results)
    print(
        "\nThis PC is fit for the study." if is_fit else "\nThis PC is NOT fit for the study yet."
    )
    return is_fit
