import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

import polyprep
from polyprep.dataset import photo_shards
from tests.support import cached_features, cli, cli_error, contents

DASK = str(Path(sys.executable).with_name("dask"))
REFERENCE = {"mean": [0.62, 0.6, 0.58], "std": [0.3, 0.28, 0.3]}


def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def cluster():
    """A scheduler and two workers, each a process of its own on loopback."""
    port = unused_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = [DASK, "worker", address, "--nthreads", "1", "--no-nanny", *local]
    commands = [[DASK, "scheduler", "--port", str(port), *local], worker, worker]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_bytes_though_a_worker_is_killed(raw, cluster, tmp_path, out, monkeypatch):
    monkeypatch.setattr(photo_shards, "SHARD_OWNERS", 4)
    (address, worker), finished = cluster, []

    def kill_once_shards_arrive():
        deadline = time.monotonic() + 60
        while len(finished) < 8 and time.monotonic() < deadline:
            finished[:] = out.glob(".polyprep/staged/*/.polyprep/receipts/photos/*.json")
        worker.kill()

    killer = threading.Thread(target=kill_once_shards_arrive)
    killer.start()
    polyprep.build(raw, out, reference=REFERENCE, write=tmp_path / "remote", scheduler=address)
    killer.join()
    local = polyprep.build(raw, tmp_path / "dataset", reference=REFERENCE, write=tmp_path / "local")
    assert 8 <= len(finished) < len(local.folder.files("photos"))
    assert contents(out) == contents(local.path)
    assert contents(tmp_path / "remote") == contents(tmp_path / "local")


def test_a_cluster_gives_the_local_features(own_raw, cluster, tmp_path):
    (own_raw / "train_no_dup.json").unlink()
    features = []
    for name, flags in (("local", []), ("remote", ["--scheduler", cluster[0]])):
        dataset = polyprep.build(own_raw, tmp_path / name).path
        cli("embed", dataset, "--text-encoder", "none", *flags)
        features.append([vector for _, vector in sorted(cached_features(dataset).items())])
    np.testing.assert_allclose(*features, atol=1e-4)


def test_an_unreachable_scheduler_is_named(raw, out, monkeypatch):
    monkeypatch.setattr("polyprep.store.parallel.CONNECT_SECONDS", 0.5)
    assert "no Dask scheduler answers" in cli_error("convert", raw, out, "--scheduler", f"127.0.0.1:{unused_port()}")
