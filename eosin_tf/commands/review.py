"""`review`."""

import logging
import time
from contextlib import nullcontext, suppress
from functools import partial

from eosin_tf.errors import check_range
from eosin_tf.progress import log
from eosin_tf.storage import PathLike


def review(results: PathLike, *, port: int = 0, no_browser: bool = False) -> None:
    """Review results in a browser, anywhere on their slides. It runs until you press Ctrl+C.

    Args:
        results: The --out folder of predict, or one result in it.
        port: On 127.0.0.1. With 0, any free one.
        no_browser: Only show the address.

    Example:
        eosin review results
    """
    from eosin_tf.images.files import existing
    from eosin_tf.reviewing.app.server import opened_in_browser, serving

    check_range("port", port, 0, 65_535, whole=True)
    with (
        serving(existing(results), port) as address,
        nullcontext() if no_browser else opened_in_browser(address),
    ):
        # From Python too, this must be seen: nothing works without the address.
        say = log.info if log.isEnabledFor(logging.INFO) else partial(print, flush=True)
        say(f"Review at {address}\nEvery action is saved at once. Press Ctrl+C to stop.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)
