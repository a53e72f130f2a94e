"""Keep the tables and reports in step with the review files while the app runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from eosin_tf.cohort.entries import read_entry
from eosin_tf.cohort.index import try_to_write, warn_of_unused_reviews
from eosin_tf.result_files.updating import review_dates
from eosin_tf.reviewing.app.desk import Desk

_LOOKING_SECONDS, _PAUSE_SECONDS, _RETRY_SECONDS = 2.0, 2.0, 30.0
# It rests this many times as long as it has worked, so that the page's requests come first.
_REST_AFTER_LOOKING, _REST_AFTER_WRITING = 20, 3


@contextmanager
def watching(desk: Desk) -> Iterator[Callable[[], None]]:
    """Yield what to call after a save. Files that are dropped in are noticed by themselves."""
    is_woken, is_stopped = threading.Event(), threading.Event()

    def wait_for_a_pause() -> None:
        """Writing a report would slow the reader's next decisions."""
        while is_woken.is_set() and not is_stopped.is_set():
            is_woken.clear()
            is_stopped.wait(_PAUSE_SECONDS)

    def watch() -> None:
        written, is_last = None, False
        while not is_last:
            is_woken.clear()
            is_last, started = is_stopped.is_set(), time.monotonic()
            state = _state(desk)
            rest = max(_LOOKING_SECONDS, _REST_AFTER_LOOKING * (time.monotonic() - started))
            if state != written:
                if _update(desk, warns=written is None):
                    written = state
                else:
                    rest = _RETRY_SECONDS
                is_stopped.wait(_REST_AFTER_WRITING * (time.monotonic() - started))
            if not is_stopped.is_set():
                is_woken.wait(rest)
            wait_for_a_pause()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield is_woken.set
    finally:
        is_stopped.set()
        is_woken.set()
        thread.join()


def _state(desk: Desk) -> list[object]:
    with suppress(OSError):  # A folder may be moved meanwhile.
        return [(folder, review_dates(folder)) for folder in desk.folders()]
    return []


def _update(desk: Desk, warns: bool) -> bool:
    entries = try_to_write(desk.out) if desk.has_table else [read_entry(desk.results)]
    if entries and warns and not desk.role.is_blind:  # The warnings name slides.
        warn_of_unused_reviews(entries)
    return entries is not None
