"""Time a function or a command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil


def measure_cpu_s(function: Callable[[], Any]) -> tuple[float, Any]:
    start_s = time.process_time()
    result = function()
    return time.process_time() - start_s, result


def measure_command(
    *arguments: object, env: dict[str, str] | None = None
) -> tuple[float, float, float]:
    """Run Python with `arguments`; return wall time, CPU time and peak GB per process."""
    start_s, cpu_s_by_pid, peak_bytes = time.perf_counter(), {}, 0
    command = [sys.executable, *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | (env or {}))
    while process.poll() is None:
        try:
            for child in [process, *process.children(recursive=True)]:
                cpu_s_by_pid[child.pid] = sum(child.cpu_times()[:2])
                peak_bytes = max(peak_bytes, child.memory_info().rss)
        except psutil.Error:
            pass  # a process exited after it was listed
        time.sleep(0.2)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start_s, sum(cpu_s_by_pid.values()), peak_bytes / 1e9
