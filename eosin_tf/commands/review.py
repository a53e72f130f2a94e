"""`review`."""

import logging
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

from eosin_tf.errors import UserError, check_range
from eosin_tf.progress import log
from eosin_tf.storage import PathLike


def review(
    results: PathLike,
    *,
    reader: str | None = None,
    blind: bool = False,
    adjudicate: bool = False,
    lock: bool = False,
    port: int = 0,
    no_browser: bool = False,
) -> None:
    """Review results in a browser, anywhere on their slides. It runs until you press Ctrl+C.

    Args:
        results: The --out folder of predict, or a folder or one result in it.
        reader: The name that each action is saved with. Without it, the page has a box for one.
        blind: Show slides under codes and shuffled, without the model's count or other readers'
            work. Each reader's work stands apart.
        adjudicate: List the slides whose blind readers disagree, and record the final reading.
        lock: Make the reviews read-only and record their hashes. It starts no app.
        port: On 127.0.0.1. With 0, the one that it had before, or any free one.
        no_browser: Only show the address.

    Example:
        eosin review results
        eosin review results --reader AB --blind
        eosin review results --adjudicate
        eosin review results --lock
    """
    from eosin_tf.images.files import existing, printable
    from eosin_tf.reviewing.app.desk import Role, login_name
    from eosin_tf.reviewing.app.server import serving

    check_range("port", port, 0, 65_535, whole=True)
    name = " ".join(printable(reader or "").split())
    if lock and (blind or adjudicate):
        raise UserError("--lock starts no app. Leave out --blind and --adjudicate.")
    if blind and not name:
        raise UserError("--blind keeps each reader's work apart, so it needs --reader NAME.")
    if lock:
        _lock(existing(results), name or login_name())
        return
    with serving(existing(results), port, Role(name, blind, adjudicate), not no_browser) as address:
        # From Python too, this must be seen: nothing works without the address.
        say = log.info if log.isEnabledFor(logging.INFO) else partial(print, flush=True)
        say(f"Review at {address}\nEvery action is saved at once. Press Ctrl+C to stop.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)


def _lock(results: Path, reader: str) -> None:
    from eosin_tf.cohort.index import update_results
    from eosin_tf.cohort.locking import lock_reviews
    from eosin_tf.reviewing.app.desk import Desk, Role

    desk = Desk(results, Role())
    if desk.out != desk.results:
        raise UserError(f"--lock is for a whole folder of results. Give {desk.out}.")
    lock = lock_reviews(results, reader)
    statuses = Counter(entry.review.status for entry in update_results(results))
    slides = "; ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    log.info("Locked %s review files. Slides: %s.", f"{len(lock.files):,}", slides)
