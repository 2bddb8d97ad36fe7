"""Install Python for Windows with the pinned Windows wheels, and run it under Wine."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import start
from tests.support.key_driver import ROOT, KeyDriver

TIMEOUT_S = 300  # on a busy machine, importing PsychoPy under Wine can take minutes
CACHE_DIRECTORY = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "timed-bandit/wine"
WINE_VARIABLES = {
    "HOME": str(CACHE_DIRECTORY),  # Wine links the Windows user's folders into HOME
    "WINEPREFIX": str(CACHE_DIRECTORY / "prefix"),
    "WINEARCH": "win64",
    "WINEDEBUG": "-all",
    # No installer dialogs, menu entries or debugger; and conda's C runtime before Wine's.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b",
    "LC_ALL": "C.UTF-8",
}
# Root can write to a read-only directory unless it drops that capability.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
# Python under Wine needs pipes as its standard streams. The marker follows its last output.
END_MARKER = "end of output"
PIPE_SCRIPT = f'exec "$@" < <(true) > >(cat; echo {END_MARKER}) 2>&1'


def to_windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def install_python(venv):
    """Install the Windows counterpart of start.py's environment `venv`. Return its directory."""
    version, directory = start.PYTHON_VERSIONS[venv], CACHE_DIRECTORY / venv.removeprefix(".")
    site_packages = directory / "Lib/site-packages"
    pins = (ROOT / "requirements.txt").read_text() + version + start.UNUSED_BY_TASK
    stamp = directory / f"installed-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    if not stamp.exists():
        shutil.rmtree(directory, ignore_errors=True)
        create = f"micromamba create -qy --platform win-64 -c conda-forge python={version} -p"
        result = subprocess.run([*create.split(), directory], capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"micromamba cannot download Python for Windows: {result.stderr[-300:]}")
        (directory / "excludes.txt").write_text("\n".join(start.UNUSED_BY_TASK.split()))
        task_options = ["--group", "task", "--excludes", directory / "excludes.txt"]
        options = task_options if venv == ".venv-window" else ["-r", "pyproject.toml"]
        options += ["--python", sys.executable, "--python-version", version]
        options += ["--python-platform", "x86_64-pc-windows-msvc", "--target", site_packages]
        install = "-m uv --quiet --system-certs pip install -c requirements.txt"
        subprocess.run([sys.executable, *install.split(), *options], cwd=ROOT, check=True)
        stamp.touch()
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), site_packages)
    # The equivalent of start.py's editable install.
    (site_packages / "timed_bandit.pth").write_text(to_windows_path(ROOT), encoding="utf-8")
    return directory


def build_wine_command(*arguments, **variables):
    assignments = [f"{name}={value}" for name, value in (WINE_VARIABLES | variables).items()]
    # PYTHONPATH would name Linux libraries, and PYTHONDONTWRITEBYTECODE doubles each start-up.
    removals = [f"--unset={name}" for name in os.environ if name.startswith("PYTHON")]
    return [*UNPRIVILEGED, "env", *removals, *assignments, *map(str, arguments)]


def build_python_command(python_directory, *arguments, **variables):
    """Return the command that runs a Windows Python. Each Path in `arguments` is translated."""
    dll_directories = (python_directory, python_directory / "Library/bin")
    return build_wine_command(
        *("wine", python_directory / "python.exe", "-u"),
        *(to_windows_path(value) if isinstance(value, Path) else value for value in arguments),
        WINEPATH=";".join(map(to_windows_path, dll_directories)),
        NUMBA_CACHE_DIR="C:\\numba",  # keep Windows machine code out of the checkout
        **variables,
    )


@contextmanager
def start_wine(display):
    """Boot the cached Wine prefix on `display`, and stop all of its processes on exit."""

    def run(*arguments, check=True):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(build_wine_command(*arguments, DISPLAY=display), check=check, **streams)

    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with (CACHE_DIRECTORY / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a prefix serves one display at a time
        try:
            run("wine", "winecfg", "-v", "win10")  # creates the prefix, if there is none
            # 150% display scaling. Without DpiScalingVer, Wine makes every process DPI-aware.
            for name, value in {"LogPixels": 144, "DpiScalingVer": 0x1000}.items():
                key = r"HKCU\Control Panel\Desktop"
                run("wine", "reg", "add", key, "/v", name, "/t", "REG_DWORD", "/d", value, "/f")
            yield
        finally:
            run("wineserver", "--kill", check=False)


class WineDriver(KeyDriver):
    """Starts a Windows Python on the display, and sends it key events."""

    def __init__(self, display, python_directory, arguments, cwd):
        command = build_python_command(python_directory, *arguments)
        super().__init__(display, ["bash", "-c", PIPE_SCRIPT, "bash", *command], cwd)

    def read_output(self):
        # A pipe on Windows uses the ANSI code page.
        return os.pread(self._output.fileno(), 100_000, 0).decode("cp1252", errors="replace")

    def wait_for_screen(self, pattern):
        wait_until(lambda: self.get_screen_name() or self.process.poll() is not None)
        return super().wait_for_screen(pattern)

    def wait_for_exit(self):
        status = self.process.wait(TIMEOUT_S)
        wait_until(lambda: END_MARKER in self.read_output())
        return status


class Probe:
    """Calls the functions of probe.py in a Windows process of its own."""

    def __init__(self, display, python_directory):
        script = Path(__file__).with_name("probe.py")
        command = build_python_command(python_directory, "-P", script, DISPLAY=display)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.call("release_files")  # returns once the process has started

    def call(self, function, *arguments):
        message = json.dumps([function, *arguments], default=to_windows_path)
        print(message, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        try:
            return json.loads(reply)
        except json.JSONDecodeError:
            raise RuntimeError(reply + self.process.communicate()[0]) from None


def wait_until(predicate, timeout_s=TIMEOUT_S):
    deadline_s = time.monotonic() + timeout_s
    while not predicate():
        assert time.monotonic() < deadline_s, f"still false after {timeout_s} s"
        time.sleep(0.05)
