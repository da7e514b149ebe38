"""Overlapping reading, decoding and inference."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = min(os.cpu_count() or 1, 16)


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS threads spin against ours on a busy machine, and their number changes the rounding."""
    # SciPy has its own BLAS, which can be limited only once it is loaded.
    import scipy.linalg  # noqa: F401

    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map` on every core. `Executor.map` would read all frames into memory first."""
    pending: deque[Future[Result]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(WORKERS) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
