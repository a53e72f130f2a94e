"""What a running command has to say. It goes to `logging`, and only the CLI prints it."""

import logging
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("eosin_tf")
log.addHandler(logging.NullHandler())


def progress_bar(items: Iterable[Any] | None, title: str, unit: str, **options: Any) -> Any:
    """A tqdm bar. It shows on a terminal, for work that lasts, if the log is switched on."""
    from tqdm import tqdm

    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(items, title, unit=unit, leave=False, delay=2, disable=hidden, **options)
