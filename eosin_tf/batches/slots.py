"""Which result folder belongs to which input."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.analysis.jobs import input_hash
from eosin_tf.analysis.loading import read_summary
from eosin_tf.errors import UserError
from eosin_tf.images.files import name_key, stem
from eosin_tf.storage import RESULT_MARK, json_hash

TABLE, INDEX = "cohort.csv", "index.html"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Slot:
    image: Path
    folder: Path


def result_folders(out: Path) -> list[Path]:
    return sorted(mark.parent for mark in out.glob(f"[!.]*/{RESULT_MARK}"))


def assign_slots(images: Sequence[Path], out: Path) -> list[Slot]:
    """`out/<stem>`, with a suffix where that name belongs to another input or to the user."""
    owned = {(folder / RESULT_MARK).read_text(): folder for folder in result_folders(out)}
    folders = {image: owned[_mark(image)] for image in images if _mark(image) in owned}
    taken = {name_key(name) for name in (TABLE, INDEX, *(f.name for f in folders.values()))}
    for image in images:
        if image in folders:
            continue
        folder = out / (stem(image).lstrip(".") or "image")
        if name_key(folder.name) in taken or not _claim(folder, image):
            folder = out / f"{folder.name[:_LONGEST_NAME]}-{_mark(image)[:8]}"
            _claim(folder, image)
        taken.add(name_key(folder.name))
        folders[image] = folder
    return [Slot(image, folders[image]) for image in images]


def _mark(image: Path) -> str:
    return json_hash(str(image.absolute().parent.resolve() / image.name))


def _claim(folder: Path, image: Path) -> bool:
    """Take a folder that is new or empty, or has the result of this file before it was moved."""
    with suppress(OSError, UserError):
        folder.mkdir(exist_ok=True)
        if not os.listdir(folder):
            # Of two runs that want the folder, only one can create its mark.
            with (folder / RESULT_MARK).open("x") as mark:
                mark.write(_mark(image))
            return True
        summary = read_summary(folder)
        if summary and summary.input_hash == input_hash(image):
            (folder / RESULT_MARK).write_text(_mark(image))
            return True
    return False
