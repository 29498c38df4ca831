"""The one parallel map: threads on this machine, or a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from polyprep.store.console import progress
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import Workers

Unit = TypeVar("Unit")
Result = TypeVar("Result")
CONNECT_SECONDS = 5


def in_tasks(units: list[Unit], size: int) -> list[list[Unit]]:
    return [units[start : start + size] for start in range(0, len(units), size)]


def parallel_map(
    work: Callable[[Unit], Result], units: Sequence[Unit], workers: Workers, label: str | None
) -> Iterator[Result]:
    """Yield `work(unit)` in the order of `units`."""
    if not units or (len(units) == 1 and not workers.scheduler):
        yield from map(work, units)
        return
    if workers.scheduler:
        results = _on_cluster(work, units, workers.scheduler, workers.jobs)
    else:
        results = _on_threads(work, units, workers.jobs)
    with closing(results):
        yield from progress(results, label, len(units))


def _on_threads(work: Callable[[Unit], Result], units: Sequence[Unit], jobs: int | None) -> Generator[Result]:
    """Pillow, hashlib, Arrow and torch all release the GIL, and threads leave no orphans after a kill."""
    from joblib import cpu_count  # unlike Python's, it heeds a container's quota

    pool = ThreadPoolExecutor(jobs or cpu_count())
    try:
        yield from pool.map(work, units)
    finally:
        pool.shutdown(cancel_futures=True)  # waits for running units, so that none writes once the lock is gone


def _on_cluster(
    work: Callable[[Unit], Result], units: Sequence[Unit], scheduler: str, jobs: int | None
) -> Generator[Result]:
    import joblib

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
            with joblib.parallel_config("dask"):
                run = joblib.Parallel(jobs or -1, return_as="generator", batch_size=1)
                yield from run(joblib.delayed(work)(unit) for unit in units)
        except KilledWorker:
            raise PolyprepError(f"{scheduler}: workers keep dying; run the command again to resume") from None
