"""Work on every core. The libraries that do the heavy part release the interpreter meanwhile."""

import ctypes
import os
import platform
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_MOST_THREADS = 8  # More would only wait for the interpreter.
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """`map`, with few items under way at once, so that a stop or an error ends it soon."""
    threads = min(usable_cores(), _MOST_THREADS, len(items))
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Outcome]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


def in_background(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Start work that nothing waits for, not even the program's end, unless it asks the outcome."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def release_thread_memory() -> None:
    """glibc keeps what each thread has freed for that thread alone, until it is told otherwise."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
