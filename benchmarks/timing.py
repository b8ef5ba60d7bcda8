"""Time measurement for the benchmarks."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

# The peak memory of a child starts from that of its parent, so a small process starts each command.
MEASURE_PROGRAM = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start_time, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
"""


class ResourceUsage(NamedTuple):
    seconds: float
    peak_memory_mb: float
    cpu_seconds: float


def measure_seconds(
    function: Callable[[], object],
    repeat_count: int,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """Return the median duration of a call."""
    durations = []
    for _ in range(repeat_count):
        start_time = clock()
        function()
        durations.append(clock() - start_time)
    return statistics.median(durations)


def measure_command(*arguments: object, repeat_count: int = 1) -> ResourceUsage:
    """Return the median times and the highest peak memory of a command."""
    command = [sys.executable, "-c", MEASURE_PROGRAM, *map(str, arguments)]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(repeat_count)]
    durations, peaks, cpu_times = zip(*runs, strict=True)
    return ResourceUsage(statistics.median(durations), max(peaks), statistics.median(cpu_times))


def measure_aeromap(*arguments: object, repeat_count: int = 1) -> ResourceUsage:
    return measure_command(sys.executable, "-m", "aeromap", *arguments, repeat_count=repeat_count)


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: object) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")
