"""The one parallel map: threads on this machine, or a Dask cluster."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from polyprep.store.console import progress
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import Workers

Unit = TypeVar("Unit")
Result = TypeVar("Result")
Task = Callable[[Any], Any]
CONNECT_SECONDS = 5


def in_tasks(units: list[Unit], size: int) -> list[list[Unit]]:
    return [units[start : start + size] for start in range(0, len(units), size)]


def parallel_map(
    work: Callable[[Unit], Result], units: Sequence[Unit], workers: Workers, label: str | None
) -> Iterator[Result]:
    """Yield `work(unit)` in the order of `units`."""
    if not units:
        return
    import joblib

    with (
        _cluster(workers.scheduler, work) if workers.scheduler else _threads(work) as task,
        joblib.parallel_config("dask" if workers.scheduler else "threading"),
    ):
        run = joblib.Parallel(workers.jobs or -1, return_as="generator", batch_size=1)
        yield from progress(run(joblib.delayed(task)(unit) for unit in units), label, len(units))


@contextmanager
def _threads(work: Task) -> Iterator[Task]:
    """Pillow, hashlib, Arrow and torch all release the GIL, and threads leave no orphans after a kill.

    After an error joblib abandons its threads. They are waited for here, so that none writes once the lock is gone.
    """
    busy: dict[int, threading.Lock] = {}
    stopped = threading.Event()

    def task(unit: Any) -> Any:
        with busy.setdefault(threading.get_ident(), threading.Lock()):
            return None if stopped.is_set() else work(unit)

    try:
        yield task
    finally:
        stopped.set()
        for lock in list(busy.values()):
            with lock:
                pass


@contextmanager
def _cluster(scheduler: str, work: Task) -> Iterator[Task]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise PolyprepError("--scheduler needs Dask: install polyprep with its 'cluster' extra") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError):
        raise PolyprepError(f"{scheduler}: no Dask scheduler answers; start one with `dask scheduler`") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=2 * CONNECT_SECONDS)
        except TimeoutError:
            raise PolyprepError(f"{scheduler}: no worker has joined; start one with `dask worker`") from None
        try:
            yield work
        except KilledWorker:
            raise PolyprepError(f"{scheduler}: workers keep dying; run the command again to resume") from None
