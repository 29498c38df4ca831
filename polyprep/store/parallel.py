"""The one parallel map: threads or processes on this machine, or a Dask cluster."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import cache, lru_cache

from polyprep.store.console import progress
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import Workers

CONNECT_SECONDS = 5
PHOTOS_FOR_PROCESSES = 4000  # fewer are done on threads before processes have started
IDLE_SECONDS = 3  # a worker process waits so long for the next step's work
PARENT_CHECK_SECONDS = 0.02
OBJECTS_PER_COLLECTION = 100_000
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # A shard's buffers then serve the next one. Getting their pages anew each time took a tenth of a build.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def in_tasks[Unit](units: list[Unit], size: int) -> list[list[Unit]]:
    return [units[start : start + size] for start in range(0, len(units), size)]


@cache
def core_count() -> int:
    from joblib import cpu_count  # unlike Python's, it heeds a container's quota

    return cpu_count()


def parallel_map[Unit, Result](
    work: Callable[[Unit], Result],
    units: Sequence[Unit],
    workers: Workers,
    label: str | None,
    photos: int = 0,
    ahead: int | None = None,
) -> Generator[Result]:
    """Yield `work(unit)` in the order of `units`, with at most `ahead` of them begun and not yet taken.

    Pillow, hashlib, Arrow and torch release the GIL, so threads mostly do. But each photo also takes some Python, which
    would hold many cores back. So work that states how many `photos` it goes through gets processes, if they are many.
    """
    if not units or (len(units) == 1 and not workers.scheduler):
        yield from map(work, units)
        return
    jobs = workers.jobs or core_count()
    if workers.scheduler:
        results = _on_cluster(work, units, workers.scheduler, workers.jobs)
    elif jobs > 1 and photos >= PHOTOS_FOR_PROCESSES and not multiprocessing.current_process().daemon:
        results = _in_processes(work, units, jobs, ahead)
    else:
        results = _on_threads(work, units, jobs, ahead)
    with closing(results):
        yield from progress(results, label, len(units))


def _in_order[Unit, Result](
    pool: Executor, work: Callable[[Unit], Result], units: Sequence[Unit], ahead: int | None
) -> Generator[Result]:
    begun: deque[Future[Result]] = deque()

    def first_result() -> Result:
        result = begun[0].result()
        begun.popleft()
        return result

    try:
        for unit in units:
            if len(begun) == ahead:
                yield first_result()
            begun.append(pool.submit(work, unit))
        while begun:
            yield first_result()
    finally:
        wait([future for future in begun if not future.cancel()])  # so that none writes once the lock is gone


def _on_threads[Unit, Result](
    work: Callable[[Unit], Result], units: Sequence[Unit], jobs: int, ahead: int | None
) -> Generator[Result]:
    with ThreadPoolExecutor(jobs) as pool:
        yield from _in_order(pool, work, units, ahead)


def _skip_last_collection() -> None:
    # Triton, which parts of torch import, prints each of its objects that outlives the interpreter as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def collect_garbage_rarely() -> None:
    """For a process of polyprep's own. The collector slows imports and the exit, and finds next to nothing here."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(_skip_last_collection)


def _start_worker(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends as soon as that does, even by a kill."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module=r"PIL\.")
    threading.Thread(target=end_with_parent, daemon=True).start()


@lru_cache(maxsize=1)
def _process_pool(jobs: int, parent: int, working_folder: str) -> Executor:
    """Loky's workers do not run the user's script again. They keep their folder, so that is part of the key."""
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(
        jobs, timeout=IDLE_SECONDS, initializer=_start_worker, initargs=(parent,), env=WORKER_ENVIRONMENT
    )


atexit.register(_process_pool.cache_clear)  # a pool that outlives loky's own module prints an error


def _in_processes[Unit, Result](
    work: Callable[[Unit], Result], units: Sequence[Unit], jobs: int, ahead: int | None
) -> Generator[Result]:
    try:
        yield from _in_order(_process_pool(jobs, os.getpid(), os.getcwd()), work, units, ahead)
    except BrokenExecutor:
        _process_pool.cache_clear()
        raise PolyprepError(
            "a worker process died, perhaps out of memory; run the command again, with fewer --jobs"
        ) from None


def _on_cluster[Unit, Result](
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
