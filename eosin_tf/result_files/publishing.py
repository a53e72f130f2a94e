"""Replace the files of a result folder whole, one writer at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from eosin_tf.errors import UserError
from eosin_tf.result_files.loading import SUMMARY, read_summary
from eosin_tf.result_files.reviews import LOCK
from eosin_tf.storage import RESULT_MARK

_DRAFT = ".partial"


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty draft. On success its files replace the last result's, the summary last.

    Files that the last result does not list are the user's, and stay.
    """
    draft = folder / _DRAFT
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            (folder / RESULT_MARK).touch()
            shutil.rmtree(draft, ignore_errors=True)  # A killed writer may have left one.
            draft.mkdir()
            try:
                yield draft
                _swap(draft, folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise UserError(
            f"{folder}: cannot write there ({error.strerror}). Free space or choose another --out."
        ) from error


def _swap(draft: Path, folder: Path) -> None:
    outdated: list[str] = []
    with suppress(UserError):
        earlier = read_summary(folder)
        outdated = earlier.files if earlier else []
    (folder / SUMMARY).unlink(missing_ok=True)
    for path in folder.iterdir():
        if path.name in outdated:
            path.unlink()
    for path in sorted(draft.iterdir(), key=lambda path: path.name == SUMMARY):
        path.replace(folder / path.name)
