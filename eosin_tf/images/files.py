"""Find the images that a user means."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import openslide

from eosin_tf.errors import UserError
from eosin_tf.storage import RESULT_MARK, PathLike

PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2"}
IMAGE_SUFFIXES = PICTURE_SUFFIXES | {
    ".svs",
    ".ndpi",
    ".mrxs",
    ".scn",
    ".bif",
    ".vms",
    ".vmu",
    ".svslide",
    ".dcm",
    ".btf",
    ".tf2",
    ".tf8",
    ".qptiff",
    ".czi",
    ".vsi",
    ".isyntax",
}
ANNOTATION_SUFFIXES = {".geojson", ".json", ".xml"}
LABEL_FOLDERS = {"masks", "mask", "labels", "annotations"}


def existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        raise UserError(f"{found}: no such file or folder. Check the path.")
    return found


def existing_paths(inputs: Iterable[object]) -> list[Path]:
    """The paths among the inputs, and within those that are lists."""
    paths = []
    for entry in inputs:
        if isinstance(entry, str | os.PathLike):
            paths.append(existing(entry))
        elif isinstance(entry, list | tuple | set | Iterator):
            paths += existing_paths(entry)
        else:
            raise UserError(
                f"A {type(entry).__name__} is no path. For pixels in memory, use analyse."
            )
    return paths


def stem(path: Path) -> str:
    """The name without its suffix, counting `.ome.tif` as one."""
    return path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem


def name_key(name: str) -> str:
    """What two spellings of a name share, across case and macOS's decomposed accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def files_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Matching files at any depth, in order, without hidden files and this package's results."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if not path.is_dir():
            if path.suffix.lower() in suffixes:
                yield path
        elif not (_is_ours(path) or (path / "Slidedat.ini").exists()):
            yield from files_under(path, suffixes)


def _is_ours(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in (RESULT_MARK, "run.json", "reliability.png"))


def find_images(paths: Sequence[Path]) -> list[Path]:
    """The named files, and the images in the named folders apart from their masks, each once."""
    found: dict[object, Path] = {}
    for path in paths:
        images = [path]
        if path.is_dir():
            images = [p for p in files_under(path, IMAGE_SUFFIXES) if not is_mask(p, path)]
        if not images:
            raise UserError(f"{path}: holds no pictures or slides. Check the path.")
        for image in images:
            found.setdefault(_identity(image), image)
    if not found:
        raise UserError("No input given. Name a picture, a slide or a folder.")
    return list(found.values())


def _identity(image: Path) -> object:
    """Each level of a DICOM slide is a file of its own, and each opens the whole slide."""
    if image.suffix.lower() == ".dcm":
        with suppress(openslide.OpenSlideError, KeyError), openslide.OpenSlide(image) as slide:
            return image.resolve().parent, slide.properties["dicom.SeriesInstanceUID"]
    return image.absolute().parent.resolve() / image.name


def is_mask(path: Path, root: Path) -> bool:
    folders = {part.lower() for part in path.relative_to(root).parts[:-1]}
    return bool(folders & LABEL_FOLDERS) or stem(path).lower().endswith(("_mask", "-mask"))


def annotation_keys(path: Path) -> list[str]:
    """The image names that a mask or annotation file may belong to, likeliest first."""
    key = name_key(stem(path))
    keys = [key]
    endings = ("mask", "masks", "label", "labels", "seg", "gt", "roi", "annotations", "review")
    keys += [key[: -len(end) - 1] for end in endings for gap in "_-. " if key.endswith(gap + end)]
    keys += [key[len(start) :] for start in ("mask_", "label_") if key.startswith(start)]
    return keys + [stem(Path(key)) for key in keys if Path(key).suffix in IMAGE_SUFFIXES]


def companion_files(image: Path) -> list[Path] | None:
    """The further files in which MIRAX, Hamamatsu VMS and DICOM keep a slide's pixels."""
    suffix = image.suffix.lower()
    if suffix == ".mrxs":
        return list(image.with_suffix("").glob("*"))
    pattern = {".dcm": "*.dcm", ".vms": "*.jpg", ".vmu": "*.ngr"}.get(suffix)
    return None if pattern is None else list(image.parent.glob(pattern))
