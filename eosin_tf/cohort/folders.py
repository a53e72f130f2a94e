"""Which result folder belongs to which input."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath

from eosin_tf.errors import UserError
from eosin_tf.images.files import known_hashes, located, name_key, printable, stem
from eosin_tf.labels.metadata import Row
from eosin_tf.labels.regions import GivenRoi
from eosin_tf.origins import (
    INDEX,
    MIRROR_MARK,
    SAMPLE,
    TABLE,
    Origin,
    is_result,
    read_origin,
    result_folders,
    write_origin,
)
from eosin_tf.result_files.loading import read_summary
from eosin_tf.result_files.reviews import REVIEWS_LOCK
from eosin_tf.storage import RESULT_MARK, json_hash

READERS, AUDIT = "readers.csv", "audit.csv"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Task:
    """One image and where its result goes.

    Attributes:
        path: The image's path relative to the folder that was given, with `/`.
    """

    image: Path
    path: str
    metadata: Row = field(default_factory=dict)
    roi: GivenRoi = None
    folder: Path = Path()

    def origin(self) -> Origin:
        image = located(self.image)
        return Origin(
            owner=json_hash(str(image)), image=str(image), path=self.path, metadata=self.metadata
        )


def assign_folders(tasks: Sequence[Task], out: Path) -> list[Task]:
    """The folder that an image has had, else its path in `out`, with a suffix if that is taken."""
    origins = {folder: origin for folder in result_folders(out) if (origin := read_origin(folder))}
    owned = {origin.owner: folder for folder, origin in origins.items()}
    owners = [task.origin().owner for task in tasks]
    folders = {number: owned[owner] for number, owner in enumerate(owners) if owner in owned}
    unclaimed = {folder: origins[folder] for folder in origins.keys() - folders.values()}
    newcomers = {number: task for number, task in enumerate(tasks) if number not in folders}
    folders |= _moved(newcomers, unclaimed)

    own_files = [out / name for name in (TABLE, INDEX, SAMPLE, READERS, AUDIT, REVIEWS_LOCK)]
    taken = set(map(_key, [*own_files, *origins]))
    assigned = []
    for number, task in enumerate(tasks):
        if number in folders:
            assigned.append(_keeping_its_place(task, folders[number], origins[folders[number]]))
            continue
        parent = out
        for name in PurePosixPath(task.path).parent.parts:
            parent = _mirror(parent / _folder_name(name), taken)
        folder = parent / _folder_name(stem(task.image))
        if _key(folder) in taken or not _claim(folder, task):
            folder = parent / f"{folder.name}-{owners[number][:8]}"
            _claim(folder, task)
        taken.add(_key(folder))
        assigned.append(replace(task, folder=folder))
    return assigned


def _key(path: Path) -> str:
    return name_key(str(path))


def _folder_name(name: str) -> str:
    return printable(name).replace("\\", "%").lstrip(".")[:_LONGEST_NAME] or "image"


def _mirror(wanted: Path, taken: set[str]) -> Path:
    """Make a folder for results. It is numbered where a result or a file has its name."""
    folder = wanted
    for number in count(2):
        if _key(folder) not in taken and not folder.is_file() and not is_result(folder):
            break
        folder = wanted.with_name(f"{wanted.name}-{number}")
    with suppress(OSError):  # Saving will meet it again, and report it.
        folder.mkdir(exist_ok=True)
        (folder / MIRROR_MARK).touch()
    return folder


def _keeping_its_place(task: Task, folder: Path, earlier: Origin) -> Task:
    """Given alone or through a subfolder, an image keeps its longer path and its columns."""
    is_same_file = earlier.owner == task.origin().owner
    if is_same_file and earlier.path.endswith("/" + task.path):
        task = replace(task, path=earlier.path, metadata=task.metadata or earlier.metadata)
    if not is_same_file:
        write_origin(folder, task.origin())
    return replace(task, folder=folder)


def _claim(folder: Path, task: Task) -> bool:
    """Take a folder that is new or empty."""
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        if not os.listdir(folder):
            # Of two runs that want the folder, only one can create its mark.
            with (folder / RESULT_MARK).open("x") as mark:
                mark.write(task.origin().as_text())
            return True
    with suppress(UserError):
        return (read_origin(folder) or Origin(owner="")).owner == task.origin().owner
    return False


def _moved(newcomers: dict[int, Task], unclaimed: dict[Path, Origin]) -> dict[int, Path]:
    """The folders of images that have been moved, copied, renamed or scanned again.

    Another study's slide may have the same relative path, so that alone is never enough.
    """
    gone = {
        folder
        for folder, origin in unclaimed.items()
        if not origin.image or not Path(origin.image).exists()
    }
    hashes = {}
    for folder in unclaimed if newcomers else ():
        with suppress(UserError):
            summary = read_summary(folder)
            hashes[folder] = summary.input_hash if summary else None
    by_path = _index(unclaimed, lambda folder: unclaimed[folder].path)
    gone_by_hash = _index(filter(hashes.get, gone), hashes.get)
    gone_by_place = _index(gone, lambda folder: _place(Path(unclaimed[folder].image)))
    found: dict[int, Path] = {}
    taken: set[Path] = set()

    def take(number: int, choices: list[Path]) -> None:
        free = [folder for folder in choices if folder not in taken]
        if free and number not in found:
            found[number] = min(
                free, key=lambda folder: (unclaimed[folder].path != newcomers[number].path, folder)
            )
            taken.add(found[number])

    for number, task in newcomers.items():
        same_path = [folder for folder in by_path.get(task.path, []) if hashes.get(folder)]
        if gone_by_hash or same_path:
            with suppress(OSError):
                own_hashes = known_hashes(task.image)
                copies = [folder for folder in same_path if hashes[folder] in own_hashes]
                moved = [folder for own in own_hashes for folder in gone_by_hash.get(own, [])]
                take(number, moved + copies)
    moved_roots = {_root(unclaimed[folder]) for folder in taken}
    for number, task in newcomers.items():
        same_place = gone_by_place.get(_place(located(task.image)), [])
        same_path = [
            folder
            for folder in by_path.get(task.path, [])
            if folder in gone
            and (not hashes.get(folder) or _root(unclaimed[folder]) in moved_roots)
        ]
        take(number, same_place + same_path)
    return found


def _index(folders: Iterable[Path], key: Callable[[Path], Hashable]) -> dict[Hashable, list[Path]]:
    index: dict[Hashable, list[Path]] = {}
    for folder in folders:
        index.setdefault(key(folder), []).append(folder)
    return index


def _root(origin: Origin) -> str:
    """The folder that was given."""
    return printable(Path(origin.image).as_posix()).removesuffix(origin.path)


def _place(image: Path) -> tuple[Path, str]:
    """What a slide keeps when it is scanned again in another format."""
    return image.parent, name_key(stem(image))
