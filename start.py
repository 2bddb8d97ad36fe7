"""Set up timed-bandit, the first time only, and then use it.

python start.py               the experiment if there is a display, otherwise the demo
python start.py test          lint, type checks and the tests
python start.py test-windows  the tests of the Windows build, under Wine
python start.py COMMAND...    any timed-bandit command
"""

import ctypes.util
import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON_VERSIONS = {
    ".venv": (ROOT / ".python-version").read_text().strip(),
    ".venv-window": "3.12",  # the last that PsychoPy supports
}
# PsychoPy's dependencies for dialogs, video, eye trackers and its editor, which the task never
# imports. They are half of its size, and some have no wheel for Intel Macs or older macOS.
UNUSED_BY_TASK = """ffpyplayer imageio-ffmpeg jedi meshpy moviepy opencv-python pyarrow pyqt6
python-vlc tables zeroconf"""
TASK_OPTIONS = "--group task --excludes .venv-window/excludes.txt"
# Each component's environment, and its options for `uv pip install`.
COMPONENTS = {
    "task": (".venv-window", TASK_OPTIONS),
    "simulated": (".venv-window", f"{TASK_OPTIONS} --group simulated"),
    "analysis": (".venv", "-e ."),
    "cluster": (".venv", "-e .[cluster]"),
    "test": (".venv", "-e .[test]"),
}


def run_command(*command: object, cwd: Path = ROOT, remedy: str = "", **variables: str) -> None:
    """Run `command` to its end, even after Ctrl-C. On failure, exit with `remedy` or its status."""
    # The child receives Ctrl-C too. On KeyboardInterrupt, subprocess would kill it after 0.25 s.
    interrupts = []
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        status = subprocess.call(list(map(str, command)), cwd=cwd, env=os.environ | variables)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if status and remedy and interrupts:
        raise KeyboardInterrupt
    if status:
        raise SystemExit(remedy or (status if status > 0 else 128 - status))


def get_scripts_directory(venv: str) -> Path:
    return ROOT / venv / ("Scripts" if os.name == "nt" else "bin")


def install_system_packages(*packages: str) -> None:
    if not packages:
        return
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    remedy = f"Install these system packages, then try again: {' '.join(packages)}"
    if not all(map(shutil.which, [*sudo, "apt-get"])):
        raise SystemExit(remedy)
    print("Installing system packages:", *packages, flush=True)
    apt_get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    run_command(*apt_get, "update", remedy=remedy)
    run_command(*apt_get, "install", "-y", "--no-install-recommends", *packages, remedy=remedy)


def install_window_libraries(with_xvfb: bool) -> None:
    """Install what PsychoPy's window needs on Linux, and optionally a virtual display."""
    if sys.platform == "linux":
        libraries = {"GLU": "libglu1-mesa", "fontconfig": "libfontconfig1"}
        programs = {"Xvfb": "xvfb", "xauth": "xauth"} if with_xvfb else {}
        install_system_packages(
            *(package for name, package in libraries.items() if not ctypes.util.find_library(name)),
            *(package for name, package in programs.items() if not shutil.which(name)),
        )


def run_uv(*arguments: object, remedy: str, **variables: str) -> None:
    """Run uv, which finds or downloads a Python of any version, and installs into it."""
    scripts = get_scripts_directory(".venv-uv")
    if not shutil.which("uv", path=scripts):
        run_command(sys.executable, "-m", "venv", "--clear", scripts.parent)
        run_command(scripts / "python", "-m", "pip", "install", "-qc", "requirements.txt", "uv")
    run_command(scripts / "uv", "--quiet", "--system-certs", *arguments, remedy=remedy, **variables)


def install_component(component: str) -> Path:
    """Install one of COMPONENTS at its pinned versions, once. Return its scripts directory."""
    # The kernel's version names the processor, even if this Python runs under Rosetta.
    if component != "task" and sys.platform == "darwin" and "X86_64" in platform.version():
        raise SystemExit(
            "This needs Numba, which has no build for Intel Macs. Use another computer: "
            "this one can do only `run` (without --simulated), `check` and `participants`."
        )
    venv, options = COMPONENTS[component]
    version = PYTHON_VERSIONS[venv]
    pins = [(ROOT / name).read_bytes() for name in ("requirements.txt", "pyproject.toml")]
    digest = hashlib.sha256(b"".join([version.encode(), bytes(ROOT), *pins])).hexdigest()
    stamp = ROOT / venv / f"installed-{digest[:12]}"
    if stamp.exists() and component in stamp.read_text().split():
        return get_scripts_directory(venv)
    print(f"Setting up {venv} with Python {version}. This takes a few minutes, once.", flush=True)
    if not stamp.exists():
        remedy = f"Python {version} was not found or fetched. Install it, then try again."
        # pyenv's shims run only the selected version.
        run_uv("venv", "--clear", "--python", version, venv, remedy=remedy, PYENV_VERSION=version)
    install = ["pip", "install", "--python", venv, "--compile-bytecode", "-c", "requirements.txt"]
    if os.name == "nt":
        install.append("--link-mode=copy")  # hard links fail inside OneDrive
    remedy = "Check the network and the free space, then try again."
    if venv == ".venv-window":
        (ROOT / venv / "excludes.txt").write_text("\n".join(UNUSED_BY_TASK.split()))
        run_uv(*install, "--no-deps", "-e", ".", remedy=remedy)
    run_uv(*install, *options.split(), remedy=remedy)
    with stamp.open("a") as file:  # each component includes its environment's first
        print("analysis" if venv == ".venv" else "task", component, file=file)
    return get_scripts_directory(venv)


def run_tests(pytest_arguments: list[str]) -> None:
    install_window_libraries(with_xvfb=True)
    install_component("simulated")
    scripts = install_component("test")
    run_command(scripts / "ruff", "check")
    run_command(scripts / "ruff", "format", "--check", "--quiet")
    run_command(scripts / "mypy")
    run_command(scripts / "lint-imports")
    xdist_options = ["-n", "3", "--dist", "loadfile", "--no-loadscope-reorder"]
    run_command(scripts / "pytest", "-q", *xdist_options, *pytest_arguments)


def run_windows_tests(pytest_arguments: list[str]) -> None:
    try:
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise SystemExit("They run under Wine, on x86-64 Linux.")
        if not shutil.which("micromamba"):
            raise SystemExit("Install micromamba, which downloads Python for Windows.")
        install_window_libraries(with_xvfb=True)
        if not shutil.which("wine"):
            install_system_packages("wine", "wine64")
    except SystemExit as reason:
        print(f"Skipped the Windows tests. {reason}")
        return
    run_command(install_component("test") / "pytest", "-q", "tests/windows", *pytest_arguments)


def select_component(arguments: list[str]) -> str:
    """Return the component that the timed-bandit command line `arguments` needs."""

    def has_option(name: str) -> bool:  # argparse accepts any unambiguous prefix
        return any(len(word) > 3 and name.startswith(word.split("=")[0]) for word in arguments)

    # An assistant's commands share one environment, which then works offline.
    if arguments[0] in ("run", "check", "participants"):
        return "simulated" if has_option("--simulated") else "task"
    return "cluster" if has_option("--scheduler") else "analysis"


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["test"]:
        return run_tests(arguments[1:])
    if arguments[:1] == ["test-windows"]:
        return run_windows_tests(arguments[1:])
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY")
    arguments = arguments or ["run" if has_display else "demo"]
    if has_display and arguments[0] in ("run", "check"):
        install_window_libraries(with_xvfb=False)
    program = install_component(select_component(arguments)) / "timed-bandit"
    os.environ["TIMED_BANDIT_AS"] = "python start.py"
    if os.name == "posix":  # replace this process, so that every signal reaches the command
        os.execv(program, [program, *arguments])
    run_command(program, *arguments, cwd=Path.cwd())


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        raise SystemExit(130) from None
