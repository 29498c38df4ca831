"""Large work on photos runs in worker processes. Here the threshold is lowered, so that small work does."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import polyprep
from polyprep.dataset import photo_shards
from polyprep.store import parallel
from polyprep.store.settings import Workers
from tests.support import contents

pytestmark = pytest.mark.slow
A_SCRIPT_WITHOUT_A_MAIN_GUARD = """
import os, time
from polyprep.store.parallel import parallel_map
from polyprep.store.settings import Workers
def work(seconds):
    time.sleep(seconds)
    return os.getpid()
for worker in parallel_map(work, [0, 60, 60], Workers(jobs=2), None, photos=10**6):
    print(worker, flush=True)
"""


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_processes_give_the_bytes_of_threads(raw, tmp_path, monkeypatch):
    monkeypatch.setattr(photo_shards, "SHARD_OWNERS", 64)
    on_threads = polyprep.build(raw, tmp_path / "threads")
    monkeypatch.setattr(parallel, "PHOTOS_FOR_PROCESSES", 1)
    monkeypatch.chdir(raw.parent)
    assert contents(polyprep.build(raw.name, tmp_path / "processes", jobs=3)) == contents(on_threads)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_killed_command_leaves_no_worker(tmp_path):
    (tmp_path / "script.py").write_text(A_SCRIPT_WITHOUT_A_MAIN_GUARD)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        worker = int(parent.stdout.readline())
        assert (worker != parent.pid, is_running(worker)) == (True, True)
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 5
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(worker)


def test_a_worker_that_dies_is_named_and_replaced():
    def run(work):
        return list(parallel.parallel_map(work, [1, 2], Workers(jobs=2), None, photos=10**6))

    with pytest.raises(polyprep.PolyprepError, match="worker process died"):
        run(os._exit)
    assert run(abs) == [1, 2]


def test_workers_stay_no_further_ahead_than_asked():
    begun = []
    for taken, _ in enumerate(parallel.parallel_map(begun.append, range(50), Workers(jobs=2), None, ahead=3), 1):
        time.sleep(0.001)
        assert len(begun) <= taken + 2
