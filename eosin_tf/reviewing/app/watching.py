"""Keep the tables and reports in step with the review files while the app runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from eosin_tf.cohort.entries import read_entry
from eosin_tf.cohort.index import try_to_write, warn_of_unused_reviews
from eosin_tf.result_files.updating import review_dates
from eosin_tf.reviewing.app.desk import Desk

_GATHERING_SECONDS = 0.3  # Actions come in bursts.
_LOOKING_SECONDS, _RETRY_SECONDS = 2.0, 30.0
_REST_FACTOR = 20  # Looking through a large folder takes a twentieth of the time at most.


@contextmanager
def watching(desk: Desk) -> Iterator[Callable[[], None]]:
    """Yield what to call after a save. Files that are dropped in are noticed by themselves."""
    is_woken, is_stopped = threading.Event(), threading.Event()

    def watch() -> None:
        written, is_last = None, False
        while not is_last:
            is_woken.clear()
            is_last, rest = is_stopped.is_set(), _RETRY_SECONDS
            with suppress(OSError):  # A folder may be moved meanwhile.
                started = time.monotonic()
                state = [(folder, review_dates(folder)) for folder in desk.folders()]
                looking = time.monotonic() - started
                if state == written or _update(desk, warns=written is None):
                    written, rest = state, max(_LOOKING_SECONDS, _REST_FACTOR * looking)
            if not is_last and is_woken.wait(rest):
                is_stopped.wait(_GATHERING_SECONDS)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield is_woken.set
    finally:
        is_stopped.set()
        is_woken.set()
        thread.join()


def _update(desk: Desk, warns: bool) -> bool:
    entries = try_to_write(desk.out) if desk.has_table else list(map(read_entry, desk.folders()))
    if entries and warns and not desk.role.is_blind:  # The warnings name slides.
        warn_of_unused_reviews(entries)
    return entries is not None
