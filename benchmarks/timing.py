"""Timing a contender in a process of its own, so that its imports and memory are its own."""

import importlib
import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    """What one contender took, and its result."""

    whole: float  # seconds from the process's start to its end
    inner: float  # seconds of the call, or of the part that the contender timed itself
    megabytes: float  # the peak of the largest process
    result: Any


class Timed(NamedTuple):
    """What a contender returns if its set-up is not part of the job."""

    seconds: float
    result: Any


# A child's peak memory starts at its parent's, so a parent this small starts the contender.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def _run(*arguments: object) -> tuple[float, float, list[str]]:
    os.sync()  # so that no contender pays for another's writes
    process = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(str, arguments)], capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed:\n{process.stderr}")
    *output, usage = process.stdout.splitlines()
    seconds, megabytes = map(float, usage.split())
    return seconds, megabytes, output


def command(*arguments: object) -> Timing:
    seconds, megabytes, _ = _run(sys.executable, "-m", "polyprep", *arguments)
    return Timing(seconds, seconds, megabytes, None)


def importing(module: str) -> Timing:
    seconds, megabytes, _ = _run(sys.executable, "-c", f"import {module}")
    return Timing(seconds, seconds, megabytes, None)


def call(contender: str, *arguments: object, python: object = sys.executable) -> Timing:
    """Run `module.function` of this package with these arguments, as strings."""
    seconds, megabytes, output = _run(python, "-m", __name__, contender, *arguments)
    inner, result = json.loads(output[-1])
    return Timing(seconds, inner, megabytes, result)


def best_of(repeats: int, work: Callable[[], Any]) -> Timed:
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timings.append(time.perf_counter() - start)
    return Timed(min(timings), result)


if __name__ == "__main__":
    # The quickest way to start a contender's workers. Under the default, each would import torch again.
    multiprocessing.set_start_method("fork")
    module, name = sys.argv[1].split(".")
    function = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    outer = best_of(1, lambda: function(*sys.argv[2:]))
    print(json.dumps(outer.result if hasattr(outer.result, "seconds") else outer))
