"""Labelled folders: pair images with labels, check them all, and load them as patches."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.pixel_size import check_mpp, resolve_mpp
from eosin_tf.images.source import Source
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.markup import interpret, rasterise
from eosin_tf.labels.masks import read_mask, split_cells
from eosin_tf.labels.metadata import Row
from eosin_tf.labels.pairing import Pair, find_pairs
from eosin_tf.labels.patches import Marks, Patch, cell_centres
from eosin_tf.labels.reviews import is_review_file
from eosin_tf.labels.shapes import Annotations
from eosin_tf.labels.tissue_markup import (
    interpret_tissue,
    marks_only_tissue,
    marks_tissue,
    rasterise_tissue,
)
from eosin_tf.labels.verdicts import read_verdicts
from eosin_tf.limits import MAX_MPP, MAX_TISSUE_MPP
from eosin_tf.origins import SAMPLE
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
    """One labelled image, checked but not loaded.

    Attributes:
        group: Its patient or slide; empty where none is given.
        marks_cells: Whether its labels say anything about cells.
        marks_tissue: The same for epithelium.
        complete: Whether it has tissue in which every eosinophil is marked.
        has_cells: Whether any eosinophil is marked.
        is_graded: Whether its labels tell doubtful cells from certain ones.
    """

    name: str
    image: Path
    label_files: tuple[Path, ...]
    mpp: float
    group: str
    metadata: Row
    reading: Reading
    image_hash: str = field(repr=False)
    marks_cells: bool = True
    marks_tissue: bool = False
    complete: bool = True
    has_cells: bool = False
    is_graded: bool = False

    @property
    def labels(self) -> Path:
        """Only verdicts come in several files."""
        return self.label_files[0]

    @property
    def training_weight(self) -> float:
        """How often training draws from it, relative to other images."""
        return float(self.metadata.get("training_weight") or 1)


def find_examples(folders: Sequence[PathLike], options: Reading) -> list[Example]:
    """Check every file, and raise one error that lists all the problems."""
    check_mpp(options.mpp, options.force_mpp)
    if not folders:
        raise UserError("No data given. Name a folder with images/ and masks/ or annotations.")
    examples: list[Example] = []
    problems: list[str] = []
    for folder in dict.fromkeys(map(files.existing, folders)):
        for pair in find_pairs(folder, problems):
            try:
                examples.append(_check(pair, options))
            except UserError as error:
                problems.append(str(error))
    if problems:
        heading = [f"{len(problems)} problems in the data:"] if len(problems) > 1 else []
        raise UserError("\n".join(heading + problems))
    if not any(example.has_cells for example in examples) and options.label is not None:
        raise UserError(f"{folders[0]}: --label {options.label} matches nothing. Check the value.")
    return examples


def _check(pair: Pair, options: Reading) -> Example:
    image, row = pair.image, pair.row
    with open_source(image) as source:
        annotations = _annotations(pair.labels, source, pair.name)
        mpp = _pixel_size(source, row, annotations, options)
        example = Example(
            pair.name,
            image,
            pair.labels,
            mpp,
            row.get("group", ""),
            row,
            options,
            _image_hash(source),
        )
        only_tissue = annotations is not None and marks_only_tissue(annotations, mpp)
        is_coarse = round(mpp, 2) > MAX_MPP
        if is_coarse and annotations and not annotations.shapes:
            return replace(
                example, marks_cells=False, complete=False
            )  # A tile with nothing to mark.
        if is_coarse and not only_tissue:
            raise UserError(
                f"{image}: {mpp:.4g} µm per pixel is too coarse for cells. Use 20× or 40×."
            )
        if annotations is None:
            return replace(example, has_cells=bool(_mask(example, source).any()))
        if only_tissue:
            annotations.check_inside(source.bounds)
            return replace(example, marks_cells=False, marks_tissue=True, complete=False)
        annotations.mention_lines()
        if annotations.is_review and not any(not s.is_ignored for s in annotations.shapes):
            return replace(example, marks_cells=False, complete=False)  # All of it is excluded.
        markup = interpret(annotations, source.bounds, mpp, options.label, options.complete)
        return replace(
            example,
            marks_tissue=marks_tissue(annotations),
            complete=markup.complete,
            has_cells=bool(markup.cells),
            is_graded=any(shape.score is not None for shape in annotations.shapes),
        )


def _annotations(paths: Sequence[Path], source: Source, name: str) -> Annotations | None:
    """None for a mask."""
    if len(paths) > 1 or is_review_file(paths[0]) or paths[0].name == SAMPLE:
        return read_verdicts(paths, source, name)
    return read_annotations(paths[0], source) if files.is_annotation(paths[0]) else None


def _pixel_size(source: Source, row: Row, notes: Annotations | None, options: Reading) -> float:
    """From the image, else from its row or its annotations, else from --mpp."""
    if notes and notes.is_review and notes.mpp and not options.force_mpp:
        return notes.mpp  # The size at which the reader saw it.
    own = source.pixel_size
    stated = float(row["mpp"]) if row.get("mpp") else None
    if stated is None and own is None and notes:
        stated = notes.mpp
    if stated:
        mpp, _ = resolve_mpp(
            source.path, own, stated, options.force_mpp, "metadata.csv", MAX_TISSUE_MPP
        )
        own = (mpp, mpp)
    return resolve_mpp(source.path, own, options.mpp, options.force_mpp, coarsest=MAX_TISSUE_MPP)[0]


def _image_hash(source: Source) -> str:
    """A picture is known by its pixels, so that saving it in another format does not hide it."""
    if source.is_slide:
        return file_hash(source.path)
    return hashlib.sha256(source.levels[0].read(source.bounds).tobytes()).hexdigest()


def _mask(example: Example, source: Source) -> np.ndarray:
    mask = read_mask(example.labels, example.reading.label, example.mpp)
    if mask.shape != source.bounds.shape:
        raise UserError(
            f"{example.labels}: is {mask.shape[1]} × {mask.shape[0]} pixels, but its image is "
            f"{source.bounds.right} × {source.bounds.bottom}. Export both at one size."
        )
    return mask


def load_patches(example: Example, mpp: float) -> Iterator[Patch]:
    """Its labels of cells. A masked picture is one patch; annotations give patches around them."""
    with open_source(example.image) as source:
        view, options = View(source, example.mpp, mpp), example.reading
        annotations = _annotations(example.label_files, source, example.name)
        if annotations:
            markup = interpret(
                annotations, source.bounds, example.mpp, options.label, options.complete
            )
            for box, labels, marks in rasterise(
                markup, view.bounds, view.scale, _PATCH_SIDE, _PATCH_MARGIN
            ):
                yield Patch(view.read(box), labels, marks, view.mpp)
            return
        mask = _mask(example, source)
        labels = np.asarray(
            Image.fromarray(mask).resize(view.bounds.size, Image.Resampling.NEAREST)
        )
        if mask.dtype == bool:
            labels = split_cells(labels, view.mpp)
        yield Patch(view.read(view.bounds), labels, Marks.certain(cell_centres(labels)), view.mpp)


def load_tissue_patches(example: Example, mpp: float) -> Iterator[Patch]:
    """Its labels of epithelium."""
    with open_source(example.image) as source:
        view = View(source, example.mpp, mpp, averaged=True)
        markup = interpret_tissue(
            read_annotations(example.labels, source), source.bounds, example.mpp
        )
        for box, labels, marks in rasterise_tissue(
            markup, view.bounds, view.scale, view.mpp, _PATCH_SIDE
        ):
            yield Patch(view.read(box), labels, marks, view.mpp)
