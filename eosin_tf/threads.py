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
    """Those that this process may run on, within a container's CPU quota."""
    from loky import cpu_count

    return int(cpu_count())


def limit_library_threads() -> None:
    """TensorFlow and the BLAS would start a thread for each core of the host, whatever the quota.

    It acts on those that are imported afterwards. What the user has set stays.
    """
    cores = usable_cores()
    if cores < (os.cpu_count() or 1):
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
            os.environ.setdefault(name, str(cores))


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
