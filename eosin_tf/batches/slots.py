"""Which result folder belongs to which input."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eosin_tf.analysis.loading import read_summary
from eosin_tf.errors import UserError
from eosin_tf.images.files import input_hash, located, name_key, printable, stem
from eosin_tf.labels.metadata import Row
from eosin_tf.origins import Origin, read_origin, result_folders, write_origin
from eosin_tf.storage import RESULT_MARK, json_hash

TABLE, INDEX = "cohort.csv", "index.html"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Slot:
    """One image and where its result goes.

    Attributes:
        path: The image's path relative to the folder that was given, with `/`.
        roi: Its file of regions or, where a folder has none for it, why not.
    """

    image: Path
    path: str
    metadata: Row = field(default_factory=dict)
    roi: Path | UserError | None = None
    folder: Path = Path()

    def origin(self) -> Origin:
        image = located(self.image)
        return Origin(
            owner=json_hash(str(image)), image=str(image), path=self.path, metadata=self.metadata
        )


def assign_folders(slots: Sequence[Slot], out: Path) -> list[Slot]:
    """The folder that an image has had, else `out/<stem>`, with a suffix where that is taken."""
    origins = {folder: origin for folder in result_folders(out) if (origin := read_origin(folder))}
    owned = {origin.owner: folder for folder, origin in origins.items()}
    owners = [slot.origin().owner for slot in slots]
    folders = {number: owned[owner] for number, owner in enumerate(owners) if owner in owned}
    unclaimed = {folder: origins[folder] for folder in origins.keys() - folders.values()}
    newcomers = {number: slot for number, slot in enumerate(slots) if number not in folders}
    folders |= _moved(newcomers, unclaimed)

    taken = {name_key(name) for name in (TABLE, INDEX, *(folder.name for folder in origins))}
    assigned = []
    for number, slot in enumerate(slots):
        if number in folders:
            assigned.append(_keeping_its_place(slot, folders[number], origins[folders[number]]))
            continue
        name = printable(stem(slot.image)).replace("\\", "%").lstrip(".")[:_LONGEST_NAME] or "image"
        folder = out / name
        if name_key(name) in taken or not _claim(folder, slot):
            folder = out / f"{name}-{owners[number][:8]}"
            _claim(folder, slot)
        taken.add(name_key(folder.name))
        assigned.append(replace(slot, folder=folder))
    return assigned


def _keeping_its_place(slot: Slot, folder: Path, earlier: Origin) -> Slot:
    """Given alone or through a subfolder, an image keeps its longer path and its columns."""
    is_same_file = earlier.owner == slot.origin().owner
    if is_same_file and earlier.path.endswith("/" + slot.path):
        slot = replace(slot, path=earlier.path, metadata=slot.metadata or earlier.metadata)
    if not is_same_file:
        write_origin(folder, slot.origin())
    return replace(slot, folder=folder)


def _claim(folder: Path, slot: Slot) -> bool:
    """Take a folder that is new or empty."""
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        if not os.listdir(folder):
            # Of two runs that want the folder, only one can create its mark.
            with (folder / RESULT_MARK).open("x") as mark:
                mark.write(slot.origin().as_text())
            return True
    with suppress(UserError):
        return (read_origin(folder) or Origin(owner="")).owner == slot.origin().owner
    return False


def _moved(newcomers: dict[int, Slot], unclaimed: dict[Path, Origin]) -> dict[int, Path]:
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

    for number, slot in newcomers.items():
        same_path = [folder for folder in by_path.get(slot.path, []) if hashes.get(folder)]
        if gone_by_hash or same_path:
            with suppress(OSError):
                own_hash = input_hash(slot.image)
                copies = [folder for folder in same_path if hashes[folder] == own_hash]
                take(number, gone_by_hash.get(own_hash, []) + copies)
    moved_roots = {_root(unclaimed[folder]) for folder in taken}
    for number, slot in newcomers.items():
        same_place = gone_by_place.get(_place(located(slot.image)), [])
        same_path = [
            folder
            for folder in by_path.get(slot.path, [])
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
