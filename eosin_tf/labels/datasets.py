"""Labelled folders: pair images with labels, check them all, and load them as patches."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.pixel_size import check_mpp, resolve_mpp
from eosin_tf.images.sources import Source, open_source
from eosin_tf.images.view import View
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.markup import Markup, interpret, rasterise
from eosin_tf.labels.masks import read_mask, split_cells
from eosin_tf.labels.metadata import Row, read_metadata
from eosin_tf.storage import PathLike, file_hash

_PATCH_SIDE, _PATCH_MARGIN = 2048, 48


@dataclass(frozen=True)
class Reading:
    """The user's options for reading labelled data."""

    mpp: float | None = None
    force_mpp: bool = False
    label: str | None = None
    complete: bool = False


@dataclass(frozen=True)
class Example:
    """One labelled image, checked but not loaded. `group` is empty where none is given."""

    name: str
    image: Path
    labels: Path
    mpp: float
    group: str
    metadata: Row
    reading: Reading
    complete: bool
    has_cells: bool
    image_hash: str = field(repr=False)


@dataclass(frozen=True)
class Patch:
    """Pixels and their label image at (nearly) the model's pixel size."""

    image: np.ndarray
    labels: np.ndarray
    mpp: float


def find_examples(folders: Sequence[PathLike], options: Reading) -> list[Example]:
    """Check every file, and raise one error that lists all the problems."""
    check_mpp(options.mpp, options.force_mpp)
    if not folders:
        raise UserError("No data given. Name a folder with images/ and masks/ or annotations.")
    examples: list[Example] = []
    problems: list[str] = []
    for folder in dict.fromkeys(map(files.existing, folders)):
        for image, labels, row in _pairs(folder, problems):
            try:
                examples.append(_check(image, labels, row, options))
            except UserError as error:
                problems.append(str(error))
    if problems:
        heading = [f"{len(problems)} problems in the data:"] if len(problems) > 1 else []
        raise UserError("\n".join(heading + problems))
    if not any(example.has_cells for example in examples) and options.label is not None:
        raise UserError(f"{folders[0]}: --label {options.label} matches nothing. Check the value.")
    return examples


def _pairs(folder: Path, problems: list[str]) -> Iterator[tuple[Path, Path, Row]]:
    if not folder.is_dir():
        raise UserError(f"{folder}: is a file. Name the folder that holds images and labels.")
    images: dict[str, Path] = {}
    label_files, images_by_key = [], defaultdict(list)
    for path in files.files_under(folder, files.IMAGE_SUFFIXES | files.ANNOTATION_SUFFIXES):
        if files.is_mask(path, folder) or path.suffix.lower() in files.ANNOTATION_SUFFIXES:
            label_files.append(path)
        else:
            images_by_key[files.name_key(files.stem(path))].append(path)
    for key, (first, *twins) in images_by_key.items():
        images[key] = first
        problems += [f"{twin}: has the same name as {first}. Rename one." for twin in twins]
    if not images:
        raise UserError(f"{folder}: holds no images. Put them in images/, and masks in masks/.")
    found = defaultdict(list)
    for path in label_files:
        if owner := next((key for key in files.annotation_keys(path) if key in images), None):
            found[owner].append(path)
        elif (
            path.suffix.lower() not in (".json", ".xml") or path.parent.name in files.LABEL_FOLDERS
        ):
            problems.append(f"{path}: no image has this name. Add the image or remove the file.")
    table = next((path for path in folder.iterdir() if path.name.lower() == "metadata.csv"), None)
    rows = read_metadata(table) if table else {}
    grouped = any(row.get("group") for row in rows.values())
    for key, image in images.items():
        if not found[key]:
            problems.append(f"{image}: has no mask or annotations. Add them or remove the image.")
        elif len(found[key]) > 1:
            problems.append(
                f"{image}: has labels in {' and '.join(map(str, found[key]))}. Keep one."
            )
        elif grouped and not rows.get(key, {}).get("group"):
            problems.append(f"{image}: has no group in {table}. Add one, spelling the name alike.")
        else:
            yield image, found[key][0], rows.get(key, {})


def _check(image: Path, labels: Path, row: Row, options: Reading) -> Example:
    with open_source(image) as source:
        annotations = None
        if labels.suffix.lower() in files.ANNOTATION_SUFFIXES:
            annotations = read_annotations(labels, source.origin)
        own = source.pixel_size
        if stated := float(row.get("mpp") or 0) or (annotations and not own and annotations.mpp):
            own = (resolve_mpp(image, own, stated, options.force_mpp, "metadata.csv")[0],) * 2
        mpp, _ = resolve_mpp(image, own, options.mpp, options.force_mpp)
        if annotations and annotations.is_review and annotations.mpp and not options.force_mpp:
            mpp = annotations.mpp
        marks = _read_labels(labels, source, mpp, options)
        if isinstance(marks, Markup):
            complete, has_cells = marks.complete, bool(marks.cells)
        else:
            complete, has_cells = True, bool(marks.any())
        return Example(
            files.stem(image),
            image,
            labels,
            mpp,
            row.get("group", ""),
            row,
            options,
            complete,
            has_cells,
            _image_hash(source),
        )


def _image_hash(source: Source) -> str:
    """A picture is known by its pixels, so that saving it in another format does not hide it."""
    if source.is_slide:
        return file_hash(source.path)
    return hashlib.sha256(source.levels[0].read(source.bounds).tobytes()).hexdigest()


def _read_labels(path: Path, source: Source, mpp: float, options: Reading) -> Markup | np.ndarray:
    if path.suffix.lower() in files.ANNOTATION_SUFFIXES:
        annotations = read_annotations(path, source.origin)
        return interpret(annotations, source.bounds, mpp, options.label, options.complete)
    mask = read_mask(path, options.label, mpp)
    if mask.shape[::-1] != source.bounds.size:
        raise UserError(
            f"{path}: is {mask.shape[1]} × {mask.shape[0]} pixels, but its image is "
            f"{source.bounds.right} × {source.bounds.bottom}. Export both at one size."
        )
    return mask


def load_patches(example: Example, model_mpp: float) -> Iterator[Patch]:
    """A masked picture is one patch. Annotations give patches around what they mark."""
    with open_source(example.image) as source:
        view = View(source, example.mpp, model_mpp)
        marks = _read_labels(example.labels, source, example.mpp, example.reading)
        if isinstance(marks, Markup):
            for box, labels in rasterise(
                marks, view.bounds, view.scale, _PATCH_SIDE, _PATCH_MARGIN
            ):
                yield Patch(view.read(box), labels, view.mpp)
            return
        resized = Image.fromarray(marks).resize(view.bounds.size, Image.Resampling.NEAREST)
        labels = np.asarray(resized)
        labels = split_cells(labels, view.mpp) if marks.dtype == bool else labels
        yield Patch(view.read(view.bounds), labels, view.mpp)
