"""Lock a results folder's reviews, and tell what has changed since."""

import stat
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from eosin_tf.cohort.entries import folder_name
from eosin_tf.errors import UserError, reading
from eosin_tf.labels.reviews import review_files
from eosin_tf.origins import result_folders
from eosin_tf.result_files.loading import SUMMARY, read_result
from eosin_tf.result_files.reviews import REVIEWS_LOCK, add_actions
from eosin_tf.storage import file_hash, from_json, read_versioned, write_json

_LOCK_FORMAT = 1
_WRITING = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True)
class Lock:
    """`files` has the SHA-256 of each review file, by its path within the results folder."""

    format_version: int
    time: str
    reader: str
    files: dict[str, str]


def read_lock(folder: Path) -> Lock | None:
    path = folder / REVIEWS_LOCK
    if not path.exists():
        return None
    with reading(path, "a lock", "Restore it."):
        return from_json(Lock, read_versioned(path, _LOCK_FORMAT))


def lock_reviews(folder: Path, reader: str) -> Lock:
    """Make the review files read-only, and record their hashes.

    Args:
        folder: The `--out` folder of `predict`.
        reader: Who locks it.
    """
    if earlier := read_lock(folder):  # A second lock would hide what has changed since the first.
        changes = changes_since_lock(folder) or ["No review file has changed since."]
        raise UserError("\n".join([f"{folder}: was locked at {earlier.time}.", *changes]))
    for result in result_folders(folder):
        if review_files(result) and (result / SUMMARY).exists():
            add_actions(result, read_result(result), [])  # Only what it takes in now will count.
    files = _review_files(folder)
    now = datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
    lock = Lock(_LOCK_FORMAT, now, reader, {name: file_hash(path) for name, path in files.items()})
    write_json(folder / REVIEWS_LOCK, lock)
    for path in [*files.values(), folder / REVIEWS_LOCK]:
        with suppress(PermissionError):  # It is another user's. Its hash still tells a change.
            path.chmod(path.stat().st_mode & ~_WRITING)
    return lock


def changes_since_lock(folder: Path) -> list[str] | None:
    """One line for each review file that was changed, added or removed since the lock.

    Args:
        folder: The `--out` folder of `predict`.

    Returns:
        None if the folder was never locked.
    """
    lock = read_lock(folder)
    if lock is None:
        return None
    files, changes = _review_files(folder), []
    for name in sorted(files.keys() | lock.files.keys()):
        if name not in files:
            changes.append(f"{name} was removed.")
        elif name not in lock.files:
            changes.append(f"{name} was added.")
        elif file_hash(files[name]) != lock.files[name]:
            changes.append(f"{name} was changed.")
    return changes


def _review_files(out: Path) -> dict[str, Path]:
    paths = [path for result in result_folders(out) for path in review_files(result)]
    return {folder_name(path, out): path for path in paths}
