"""The worker pool that maps over blocks, on local threads or a Dask cluster, and its memory budget."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pairs.config import ResourceConfig
from pairs.errors import PairsError
from pairs.mining.counting.cache import get_code_version

type Arguments = tuple[Any, ...]

# These constants affect time and memory, but not the result.
_DEFAULT_MEMORY_BYTES = 2 * 10**9
_MIN_ENFORCED_BUDGET_BYTES = 1200 * 10**6  # a smaller budget only reduces the block size
_MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES = 4 << 10, 40 << 20  # larger blocks are no faster
_BLOCKS_PER_BUDGET = 50  # the memory budget divided by the block size
_LOCAL_MEMORY_FACTOR = 9  # bytes of local memory per byte of a block that a local thread counts
_REMOTE_MEMORY_FACTOR = 3  # bytes of local memory per byte of a block that a cluster worker counts
_WORKER_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class WorkerPool:
    executor: Executor
    max_in_flight: int
    check_health: Callable[[], None] = lambda: None  # raises if no worker is alive

    def map_jobs[K, R](self, task: Callable[..., R], jobs: Iterable[tuple[K, Arguments]]) -> Iterator[tuple[K, R]]:
        """Yields `(key, task(*arguments))` for each job, in order. `max_in_flight` limits the read-ahead of `jobs`."""
        in_flight: deque[tuple[K, Future[R]]] = deque()
        for key, arguments in jobs:
            in_flight.append((key, self.executor.submit(task, *arguments)))
            if len(in_flight) > self.max_in_flight:
                yield self._wait_for_result(*in_flight.popleft())
        while in_flight:
            yield self._wait_for_result(*in_flight.popleft())

    def _wait_for_result[K, R](self, key: K, future: Future[R]) -> tuple[K, R]:
        while not wait([future], _WORKER_TIMEOUT_SECONDS).done:
            self.check_health()
        return key, future.result()


def get_memory_budget(resources: ResourceConfig) -> int:
    return resources.get_memory_bytes() or _DEFAULT_MEMORY_BYTES


def check_memory_budget(required_bytes: int, resources: ResourceConfig, cause: str) -> None:
    if (budget := resources.get_memory_bytes()) and required_bytes > max(budget, _MIN_ENFORCED_BUDGET_BYTES):
        hint = f"Rerun with more than --memory {resources.memory}. The counts are cached, so no log is read again."
        raise PairsError(f"{cause}, and mining them requires {required_bytes / 1e9:.1f} GB. {hint}")


def get_worker_count(resources: ResourceConfig) -> int:
    return resources.workers or os.cpu_count() or 1


def get_block_bytes(resources: ResourceConfig) -> int:
    return min(max(get_memory_budget(resources) // _BLOCKS_PER_BUDGET, _MIN_BLOCK_BYTES), _MAX_BLOCK_BYTES)


@contextmanager
def start_pool(resources: ResourceConfig) -> Iterator[WorkerPool]:
    block_capacity = max(get_memory_budget(resources) * 2 // 3 // get_block_bytes(resources), _LOCAL_MEMORY_FACTOR)
    if resources.scheduler:
        yield from _connect_cluster(resources.scheduler, resources.workers or block_capacity // _REMOTE_MEMORY_FACTOR)
        return
    # Threads suffice, because polars releases the GIL. It also parallelizes each block over all cores.
    thread_count = min(get_worker_count(resources), block_capacity // _LOCAL_MEMORY_FACTOR)
    executor = ThreadPoolExecutor(thread_count)
    try:
        yield WorkerPool(executor, thread_count)
    finally:
        executor.shutdown(cancel_futures=True)


def _connect_cluster(address: str, max_in_flight: int) -> Iterator[WorkerPool]:
    """Yields one pool. The scheduler holds the blocks and reassigns them on failure, so workers need no log files."""
    try:
        import dask
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise PairsError('--scheduler needs Dask. In a clone of pairs, run `pip install ".[dask]"`.') from error

    message = "The Dask cluster at {} failed: {!r}. Check that it is running, and rerun."
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            client = Client(address, timeout=_WORKER_TIMEOUT_SECONDS / 3, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PairsError(message.format(address, error)) from error
        check_health = partial(client.wait_for_workers, 1, _WORKER_TIMEOUT_SECONDS)
        with client:
            try:
                check_health()
                for worker, version in client.run(get_code_version, on_error="return").items():
                    if version != get_code_version():
                        raise PairsError(f"Worker {worker} must run the client's pairs and polars, not: {version}.")
                yield WorkerPool(client.get_executor(pure=False), max_in_flight, check_health)
            except (KilledWorker, CommClosedError, TimeoutError, CancelledError) as error:
                raise PairsError(message.format(address, error)) from error
