"""What the benchmarks share: where the data is, and how to time and print a comparison."""

import os
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("LIMEN_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
LIMEN = (sys.executable, "-m", "limen")

# A child inherits its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_time(function, repeats=3):
    """Return the shortest wall time of several calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def run_measured(*command):
    """Run a command; return its wall time in seconds and its largest process's peak in MiB."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    status, peak = map(int, done.stdout.split())
    if status not in (0, 3):
        raise SystemExit(done.stderr)
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def report(name, value, *, at_most=None, at_least=None, detail=""):
    """Print a figure beside its target, if it has one."""
    target = ""
    if at_most is not None:
        target = f"  target <= {at_most:g}: {'met' if value <= at_most else 'NOT MET'}"
    if at_least is not None:
        target = f"  target >= {at_least:g}: {'met' if value >= at_least else 'NOT MET'}"
    print(f"{name}: {value:.3f}{target}{f'  ({detail})' if detail else ''}", flush=True)


def report_ratio(name, ours, peer, *, unit="s", **target):
    """Print `ours / peer` beside its target, given as `at_most` or `at_least`."""
    report(name, ours / peer, detail=f"{ours:.3g} {unit} against {peer:.3g} {unit}", **target)
