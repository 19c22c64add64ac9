"""Measures the run time of calls, and the run time and peak memory of subprocesses."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PAIRS_EXECUTABLE = Path(sys.executable).with_name("pairs")
# A child's peak memory starts from its parent's, so the parent is a new, small process.
_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ProcessUsage(NamedTuple):
    seconds: float
    peak_mb: float


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Returns the elapsed seconds."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_process(*command: str | Path) -> ProcessUsage:
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", _MEASURE_SCRIPT, *map(str, command)]).split()
    return ProcessUsage(float(seconds), int(kilobytes) / 1024)
