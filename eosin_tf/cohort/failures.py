"""`failure.json`: why the last attempt at an image failed. It stays until one succeeds."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eosin_tf.errors import reading
from eosin_tf.storage import from_json, read_versioned, write_json

if TYPE_CHECKING:  # Reading a failure should not import the pipeline.
    from eosin_tf.cohort.predicting import Outcome

FAILURE, FAILURE_FORMAT = "failure.json", 1


@dataclass(frozen=True)
class Failure:
    format_version: int
    path: str
    metadata: dict[str, str]
    error: str


def note_outcome(outcome: "Outcome") -> None:
    task = outcome.task
    with suppress(OSError):  # The failure may be that nothing can be written there.
        if outcome.summary:
            (task.folder / FAILURE).unlink(missing_ok=True)
        else:
            write_json(
                task.folder / FAILURE,
                Failure(FAILURE_FORMAT, task.path, task.metadata, outcome.error),
            )


def read_failure(folder: Path) -> Failure | None:
    if not (folder / FAILURE).exists():
        return None
    with reading(folder / FAILURE, "a file of eosin_tf", "Remove it."):
        return from_json(Failure, read_versioned(folder / FAILURE, FAILURE_FORMAT))
