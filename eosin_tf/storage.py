"""Writes that a kill cannot leave half done, and versioned JSON to and from typed values."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from uuid import NAMESPACE_OID, uuid4, uuid5

import msgspec

from eosin_tf.errors import UserError, reading

PathLike = str | os.PathLike[str]
Json = dict[str, Any]
Record = TypeVar("Record")
RESULT_MARK = ".eosin-input"  # The file by which a folder is known as a result.


def writable_folder(path: PathLike) -> Path:
    """Create the folder and prove that it takes files, before any long work."""
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"{folder}: cannot write there ({error.strerror}). Choose another --out."
        ) from error
    return folder


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or new folder to; it becomes `target` on success."""
    draft = target.with_name(f".partial-{uuid4().hex[:12]}{target.suffix[:8]}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def first_free(numbered: Callable[[int], Path]) -> Path:
    """The first of the paths numbered 1, 2 and so on that does not exist."""
    return next(path for path in map(numbered, count(1)) if not path.exists())


def _from_numpy(value: Any) -> Any:
    return value.tolist()


def json_bytes(content: object) -> bytes:
    """Compact JSON of dataclasses, containers and NumPy values. NaN becomes null."""
    return msgspec.json.encode(content, enc_hook=_from_numpy)


def to_json(record: object) -> Any:
    """A dataclass as the dicts and lists that its JSON file would load as."""
    return msgspec.json.decode(json_bytes(record))


def from_json(kind: type[Record], content: object) -> Record:
    """Check JSON content against a dataclass and build it. Unknown keys are passed over."""
    return msgspec.convert(content, kind)


def write_json(path: Path, content: object, indent: int | None = 2) -> None:
    data = json_bytes(content)
    if indent:
        data = msgspec.json.format(data, indent=indent)
    with staged(path) as draft:
        draft.write_bytes(data + b"\n")


def read_versioned(path: Path, newest: int) -> Json:
    """Read JSON that this package stored, unless a later release wrote it."""
    with reading(path, "a file of eosin_tf", "Restore it, or remove it to start anew."):
        content: Json = json.loads(path.read_bytes())
        if content["format_version"] > newest:
            raise UserError(
                f"{path}: has format version {content['format_version']}, and this release "
                f"reads up to {newest}. Upgrade eosin_tf."
            )
    return content


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stable_id(owner: str, kind: str, number: int) -> str:
    """A UUID that is the same whenever these are."""
    return str(uuid5(NAMESPACE_OID, f"{owner} {kind} {number}"))


def json_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
