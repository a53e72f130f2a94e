"""Read a large results folder in a second process, while this one does something else."""

import logging
import os
from collections.abc import Callable
from functools import partial
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue

from eosin_tf.cohort.entries import Entry
from eosin_tf.cohort.index import update_results
from eosin_tf.progress import log
from eosin_tf.threads import usable_cores

MANY_FOLDERS = 1000  # With fewer, starting a process takes longer than reading them.


def start_updating(results: Path) -> Callable[[], list[Entry]]:
    """What returns `update_results` of the folder, once that is done."""
    if usable_cores() == 1 or len(os.listdir(results)) < MANY_FOLDERS:
        return partial(update_results, results)
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(1)
    future = pool.submit(_update_keeping_the_log, results)

    def finish() -> list[Entry]:
        with pool:
            entries, records = future.result()
        for record in records:
            log.handle(record)
        return list(entries)

    return finish


def _update_keeping_the_log(results: Path) -> tuple[list[Entry], list[logging.LogRecord]]:
    records = SimpleQueue[logging.LogRecord]()
    log.addHandler(QueueHandler(records))
    entries = update_results(results)
    return entries, [records.get() for _ in range(records.qsize())]
