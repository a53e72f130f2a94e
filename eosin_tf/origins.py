"""Where results lie in their folder, and the hidden file that says where each one's image lies.

No report carries that.
"""

import csv
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from eosin_tf.errors import UserError, reading
from eosin_tf.storage import RESULT_MARK, write_text

ORIGIN_FORMAT = 2
TABLE, INDEX, SAMPLE = "cohort.csv", "index.html", "sample.csv"
MIRROR_MARK = ".eosin-folder"  # In a folder that stands for one of the input's, and holds results.


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Format 1 had only `owner`.

    Attributes:
        owner: A hash of the image's absolute path.
        image: That path.
        path: The path relative to the folder that `predict` was given.
        model: The folder of the model that counted it.
        stamp: Changes with the image's file or a setting, and tells that without reading either.
        result_id: Of the result that the stamp is for.
    """

    format_version: int = ORIGIN_FORMAT
    owner: str
    image: str = ""
    path: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    model: str = ""
    stamp: str = ""
    result_id: str = ""

    def as_text(self) -> str:
        # Unlike other JSON here, a path may hold bytes that are not UTF-8.
        return json.dumps(asdict(self))


def is_result(folder: Path) -> bool:
    """A copy may have lost its hidden files."""
    return any((folder / sign).exists() for sign in (RESULT_MARK, "summary.json", "failure.json"))


def result_folders(out: Path) -> list[Path]:
    """Those in `out` and its mirrored folders. Any other folder may be another run's `--out`."""
    mirrors_in_table = cache(lambda: _mirrors_in_table(out))

    def search(folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            if is_result(path):
                yield path
            elif (path / MIRROR_MARK).exists():
                yield from search(path)
            elif path.is_dir() and path in mirrors_in_table():
                with suppress(OSError):
                    (path / MIRROR_MARK).touch()
                yield from search(path)

    return list(search(out))


def _mirrors_in_table(out: Path) -> set[Path]:
    """A copy that has lost its hidden files gets these marks back."""
    with suppress(OSError, ValueError, csv.Error), (out / TABLE).open(encoding="utf-8") as file:
        folders = [PurePosixPath(row.get("folder") or "") for row in csv.DictReader(file)]
        return {out / parent for folder in folders for parent in folder.parents}
    return set()


def cohort_folder(folder: Path) -> Path:
    """The `--out` folder that holds a result or a mirrored folder."""
    parents = Path(os.path.abspath(folder)).parents
    return next(parent for parent in parents if not (parent / MIRROR_MARK).exists())


def index_link(folder: Path) -> str:
    """From a result's report to its cohort's index."""
    return Path(os.path.relpath(cohort_folder(folder) / INDEX, folder)).as_posix()


def read_origin(folder: Path) -> Origin | None:
    """None for a result that was saved from Python."""
    mark = folder / RESULT_MARK
    with reading(mark, "a file of eosin_tf", "Remove it."):
        text = mark.read_text() if mark.exists() else ""
        if not text.startswith("{"):
            return Origin(format_version=1, owner=text) if text else None
        content = json.loads(text)
        if content["format_version"] > ORIGIN_FORMAT:
            raise UserError(f"{folder}: comes from a later release. Upgrade eosin_tf.")
        return Origin(**content)


def write_origin(folder: Path, origin: Origin) -> None:
    write_text(folder / RESULT_MARK, origin.as_text())
