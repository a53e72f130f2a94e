"""Find the images that a user means, and the files that belong to them."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import openslide

from eosin_tf.errors import UserError
from eosin_tf.storage import RESULT_MARK, PathLike, file_hash, json_hash

_PICTURES = ".png .jpg .jpeg .tif .tiff .bmp .webp .gif .jp2"
_SLIDES = ".svs .avs .ndpi .mrxs .scn .bif .vms .vmu .svslide .dcm .btf .tf2 .tf8 .qptiff .czi"
_UNREAD_SLIDES = ".vsi .isyntax"  # Found, so that they fail aloud and are not passed over.
IMAGE_SUFFIXES = frozenset(f"{_PICTURES} {_SLIDES} {_UNREAD_SLIDES}".split())
ANNOTATION_SUFFIXES = frozenset((".geojson", ".json", ".xml", ".geojson.gz", ".json.gz"))
LABEL_FOLDERS = frozenset(("masks", "mask", "labels", "annotations"))
# What follows an image's name in the name of a file that belongs to it:
_MASK_ENDINGS = ("cp_masks", "mask", "masks", "label", "labels", "seg", "gt")
_ANNOTATION_ENDINGS = ("roi", "annotations", "review", "tissue")
_BY_PRODUCT_ENDINGS = ("macro", "map", "thumbnail", "preview", "flows", "outlines", "cp_output")
_SEPARATORS = (" - ", "_", "-", ".", " ")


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


def printable(name: object) -> str:
    """A name as text that any file can hold, even where its bytes are not UTF-8."""
    return str(name).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def suffix(path: Path) -> str:
    """In lower case, counting `.geojson.gz` as one."""
    parts = path.suffixes[-2:] if path.suffix.lower() == ".gz" else [path.suffix]
    return "".join(parts).lower()


def stem(path: Path) -> str:
    """The name without its suffix, counting `.ome.tif` as one."""
    bare = path.name[: len(path.name) - len(suffix(path))]
    return bare[:-4] if bare.lower().endswith(".ome") else bare


def name_key(name: str) -> str:
    """What two spellings of a name share, across case and macOS's decomposed accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def is_annotation(path: Path) -> bool:
    return suffix(path) in ANNOTATION_SUFFIXES


def files_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Matching files at any depth, in order, without hidden files and this package's results."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if not path.is_dir():
            if suffix(path) in suffixes:
                yield path
        elif not any(
            (path / mark).exists()
            for mark in (RESULT_MARK, "run.json", "reliability.png", "Slidedat.ini")
        ):
            yield from files_under(path, suffixes)


def images_and_masks(folder: Path) -> tuple[list[Path], list[Path]]:
    """The image files under a folder, sorted into these two. Parts and previews are neither."""
    found = list(files_under(folder, IMAGE_SUFFIXES))
    names = {(path.parent, name_key(stem(path))) for path in found}
    parts = {
        part for path in found if suffix(path) in (".vms", ".vmu") for part in _listed_in(path)
    }

    def follows_an_image(path: Path, endings: Sequence[str]) -> bool:
        return any((path.parent, key) in names for key in _without(name_key(stem(path)), endings))

    images, masks = [], []
    for path in found:
        folders = {part.lower() for part in path.relative_to(folder).parts[:-1]}
        is_named_mask = stem(path).lower().endswith(("_mask", "-mask", "_masks"))
        if folders & LABEL_FOLDERS or is_named_mask or follows_an_image(path, _MASK_ENDINGS):
            masks.append(path)
        elif path not in parts and not follows_an_image(path, _BY_PRODUCT_ENDINGS):
            images.append(path)
    return images, masks


def _without(key: str, endings: Sequence[str]) -> list[str]:
    """The key less each of the endings that it has."""
    tails = (separator + ending for ending in endings for separator in _SEPARATORS)
    return [key.removesuffix(tail) for tail in tails if key.endswith(tail)]


def find_images(paths: Sequence[Path]) -> list[Path]:
    """The named files, and the images in the named folders, each once."""
    found: dict[object, Path] = {}
    for path in paths:
        images = images_and_masks(path)[0] if path.is_dir() else [path]
        if not images:
            raise UserError(f"{path}: holds no pictures or slides. Check the path.")
        for image in images:
            found.setdefault(_identity(image), image)
    if not found:
        raise UserError("No input given. Name a picture, a slide or a folder.")
    return list(found.values())


def _identity(image: Path) -> object:
    """Each level of a DICOM slide is a file of its own, and each opens the whole slide."""
    if suffix(image) == ".dcm":
        with suppress(openslide.OpenSlideError, KeyError), openslide.OpenSlide(image) as slide:
            return image.resolve().parent, slide.properties["dicom.SeriesInstanceUID"]
    return located(image)


def located(image: Path) -> Path:
    """Its absolute path. A link keeps its own name."""
    return image.absolute().parent.resolve() / image.name


def annotation_keys(path: Path) -> list[str]:
    """The image names that a mask or annotation file may belong to, likeliest first."""
    key = name_key(stem(path))
    keys = [key, *_without(_without_copy_number(key), (*_MASK_ENDINGS, *_ANNOTATION_ENDINGS))]
    keys += [key.removeprefix(start) for start in ("mask_", "label_") if key.startswith(start)]
    if key == "tissue":  # In a result folder, which is named after its image.
        keys.append(name_key(path.parent.name))
    return keys + [stem(Path(key)) for key in keys if Path(key).suffix in IMAGE_SUFFIXES]


def _without_copy_number(key: str) -> str:
    """Browsers number a second download: `x.review (1)`."""
    return re.sub(r" ?\(\d+\)$", "", key)


def best_matches(path: Path, others: Sequence[Path]) -> list[Path]:
    """Of files with one name, those that fit `path` best: by their folders, then by full name."""

    def folders(file: Path) -> list[str]:
        names = map(name_key, reversed(file.absolute().parent.parts))
        return [name for name in names if name != "images" and name not in LABEL_FOLDERS]

    def fit(other: Path) -> tuple[int, bool]:
        shorter, longer = sorted((name_key(path.name), name_key(other.name)), key=len)
        has_full_name = longer.startswith(shorter)  # As a.svs.geojson has of a.svs.
        return len(os.path.commonprefix([folders(path), folders(other)])), has_full_name

    fits = [fit(other) for other in others]
    best = max(fits, default=None)
    return [other for other, own in zip(others, fits, strict=True) if own == best]


def _listed_in(slide: Path) -> list[Path]:
    """The files that a Hamamatsu VMS or VMU index names."""
    lines = os.fsdecode(slide.read_bytes()[:100_000]).splitlines()
    names = [line.partition("=")[2].strip() for line in lines]
    return [slide.parent / name for name in names if name.lower().endswith((".jpg", ".ngr"))]


def is_part_of_vms(path: Path) -> bool:
    """Whether it is the macro photo or map of a slide beside it."""
    if not stem(path).lower().endswith(("_macro", "_map", "_map2")):
        return False
    return any(path in _listed_in(slide) for slide in path.parent.glob("*.[vV][mM][sSuU]"))


def companion_files(image: Path) -> list[Path] | None:
    """The further files in which MIRAX, Hamamatsu VMS and DICOM keep a slide's pixels."""
    kind = suffix(image)
    if kind == ".mrxs":
        return list(image.with_suffix("").glob("*"))
    if kind in (".vms", ".vmu"):
        return [path for path in _listed_in(image) if path.exists()]
    return list(image.parent.glob("*.dcm")) if kind == ".dcm" else None


def input_hash(image: Path) -> str:
    """Of the file's bytes, and of those of the further files that hold its pixels."""
    companions = companion_files(image)
    if companions is None:
        return file_hash(image)
    if suffix(image) == ".dcm":
        companions = _of_its_series(image, companions)
    return json_hash(sorted(file_hash(path) for path in {image, *companions} if path.is_file()))


def _of_its_series(image: Path, others: list[Path]) -> list[Path]:
    """A folder may hold several DICOM slides. Each file names its series near its start."""
    with suppress(openslide.OpenSlideError, KeyError), openslide.OpenSlide(image) as slide:
        uid = re.escape(slide.properties["dicom.SeriesInstanceUID"].encode())
        return [path for path in others if re.search(uid + rb"(?![\d.])", _start_of(path))]
    return []


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(65_536)


def dated_hash(image: Path) -> str | None:
    """How 0.2.0 and earlier knew a slide of several files: by their sizes and dates."""
    companions = companion_files(image)
    if companions is None:
        return None
    stamps = sorted((path.name, path.stat().st_size, path.stat().st_mtime) for path in companions)
    return json_hash([file_hash(image), stamps])


def known_hashes(image: Path) -> list[str]:
    """Those by which a stored result or review may name this scan."""
    return [input_hash(image), *filter(None, [dated_hash(image)])]
