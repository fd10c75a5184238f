"""Running independent fits on as many threads as the process is allowed."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def thread_limit() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS, which sweeps and schedulers set."""
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(int(asked), cpu_count())) if asked.isdecimal() else int(cpu_count())


def map_threads(function: Callable[[int], T], costs: Sequence[float]) -> list[T]:
    """[function(0), function(1), ...], one for each cost. The dearest start first, so that threads end together."""
    threads = min(thread_limit(), len(costs))
    if threads <= 1:
        return [function(index) for index in range(len(costs))]
    pool = ThreadPoolExecutor(threads)
    try:
        futures = {index: pool.submit(function, index) for index in sorted(range(len(costs)), key=lambda i: -costs[i])}
        return [futures[index].result() for index in range(len(costs))]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, start no more
