"""Timing a contender in a process of its own, so that its imports and memory are its own."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    whole: float  # seconds from the process's start to its end
    inner: float  # seconds of the call, or of the part that the contender timed itself
    megabytes: float  # the peak of the largest process
    result: Any


class Timed(NamedTuple):
    """What a contender returns if its set-up is not part of the job."""

    seconds: float
    result: Any


def _run(*arguments: object) -> tuple[float, float, str]:
    os.sync()  # so that no contender pays for another's writes
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(f"{arguments} failed:\n{errors.read()}")
        return seconds, usage.ru_maxrss / 1024, output.read()


def command(*arguments: object) -> Timing:
    seconds, megabytes, output = _run("-m", "polyprep", *arguments)
    return Timing(seconds, seconds, megabytes, json.loads(output) if "--json" in arguments else None)


def call(contender: str, *arguments: object) -> Timing:
    """Run `module.function` of this package with these arguments, as strings."""
    seconds, megabytes, output = _run("-m", __name__, contender, *arguments)
    inner, result = json.loads(output.splitlines()[-1])
    return Timing(seconds, inner, megabytes, result)


def best_of(repeats: int, work: Callable[[], Any]) -> Timed:
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timings.append(time.perf_counter() - start)
    return Timed(min(timings), result)


if __name__ == "__main__":
    module, name = sys.argv[1].split(".")
    function = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    outer = best_of(1, lambda: function(*sys.argv[2:]))
    print(json.dumps(outer.result if hasattr(outer.result, "seconds") else outer))
