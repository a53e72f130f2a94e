"""The regions of interest that limit a count."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import shapely

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.shapes import areas_of
from eosin_tf.images.source import Source
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.claims import Claim, claims_under, listed_claims
from eosin_tf.labels.holes import Cutting, lies_in
from eosin_tf.labels.qupath import read_geojson
from eosin_tf.labels.shapes import LARGEST_CELL_UM2, Shape
from eosin_tf.progress import log
from eosin_tf.storage import PathLike

_NUMBER = r"( ?\d+)?"
_NO_PLACE_TO_COUNT = re.compile(
    r"(no[nt]? ?(squamous|epitheli|tissue).*|background|glass|white ?space)" + _NUMBER
)
_OTHER_TISSUE = re.compile(
    r"((connective|other)( tissue)?|(glandular|columnar|gastric)( epithelium| mucosa)?|exudate"
    r"|stroma|lamina propria|submucosa|muscle|muscularis.*|necrosis|blood|mucus|debris)" + _NUMBER
)
_LEAST_SHARE_INSIDE = 0.5
# A file of regions or a geometry; or, where a folder has no file for an image, why not.
GivenRoi: TypeAlias = Path | shapely.Geometry | UserError | None


@dataclass(frozen=True)
class Roi:
    """Geometries in the source's pixels.

    Attributes:
        path: The file that it came from, or `roi` for a geometry.
        outline: All its regions, less what is classed as not to be counted.
        named: The same for each name or, for shapes without a name, each class.
    """

    path: Path
    outline: shapely.Geometry
    named: dict[str, shapely.Geometry]


def assign_rois(roi: PathLike | shapely.Geometry | None, images: list[Path]) -> list[GivenRoi]:
    """What the `roi` option gives each image."""
    if roi is None:
        return [None] * len(images)
    if isinstance(roi, shapely.Geometry):
        if len(images) > 1:
            raise UserError(f"roi: one geometry cannot outline {len(images)} images. Give one.")
        return [roi]
    path = files.existing(roi).absolute()
    if path.is_dir():
        claims = list(claims_under(path, set(map(files.image_key, images))))
    elif len(images) == 1:
        return [path]
    elif not (claims := listed_claims(path)):
        raise UserError(
            f"{roi}: one file cannot outline {len(images)} images. Give a folder of them."
        )
    return _share_out(path, claims, images)


def _share_out(given: Path, claims: list[Claim], images: list[Path]) -> list[GivenRoi]:
    """Each image's file. No claim serves two images: the one whose folders fit best gets it."""
    claims_on, namesakes = defaultdict(list), defaultdict(list)
    for claim in claims:
        for key in set(claim.keys):
            claims_on[key].append(claim)
    for image in images:
        namesakes[files.image_key(image)].append(image)

    def file_for(image: Path) -> Path | UserError:
        own = claims_on[files.image_key(image)]
        best = files.best_matches(image, [claim.place for claim in own])
        if len(best) != 1:
            return UserError(
                f"{image}: {given} has {len(best)} region files of its name. "
                f"Give it exactly one, such as {files.stem(image)}.geojson."
            )
        if files.best_matches(best[0], namesakes[files.image_key(image)]) != [image]:
            return UserError(
                f"{image}: shares its name with another slide, and {best[0]} may be that one's. "
                "Put the region files in subfolders named like the slides'."
            )
        return next(claim.file for claim in own if claim.place == best[0])

    return [file_for(image) for image in images]


def read_roi(given: Path | shapely.Geometry, source: Source, mpp: float) -> Roi:
    """Small shapes are passed over, as cells or marks, unless they say what to ignore.

    Args:
        given: A file of annotations, or a geometry in the source's pixels.
        source: The image that it was drawn on.
        mpp: The source's pixel size, in µm.
    """
    if isinstance(given, Path):
        path, annotations = given, read_annotations(given, source)
    else:
        path = Path("roi")
        annotations = read_geojson(path, given.__geo_interface__)
    if annotations.open_lines:
        raise UserError(
            f"{path}: has {annotations.open_lines} open lines, which outline nothing. Close each "
            "into a region, or remove it."
        )
    annotations.mention_lines()
    left_out, kept = _sort_out(annotations.shapes, mpp)
    regions = [shape for shape in kept if shape.is_region(mpp)]
    if small := len(kept) - len(regions):
        log.warning("%s: %d shapes are too small for regions, and are passed over.", path, small)
    if names := ", ".join(sorted({s.label or s.name for s in left_out if s.is_region(mpp)})):
        if not regions:
            raise UserError(f"{path}: has only areas to leave out ({names}). Draw one to count in.")
        log.info("%s: not counting in %s.", path, names)
    if not regions:
        raise UserError(
            f"{path}: has no region, which is a shape of over {LARGEST_CELL_UM2:,} µm². Draw one."
        )
    drawn, frame = shapely.union_all([s.geometry for s in regions]), shapely.box(*source.bounds)
    is_mostly_outside = (drawn & frame).area < _LEAST_SHARE_INSIDE * min(drawn.area, frame.area)
    if is_mostly_outside:
        raise UserError(
            f"{path}: lies mostly outside {source.path.name}. Check that it was drawn on that "
            "image, at full resolution."
        )
    remains = _without(path, regions, left_out)
    outline = areas_of(shapely.union_all([s.geometry for s in remains]) & frame)
    if outline.is_empty:
        raise UserError(f"{path}: all of its regions are to be ignored. Draw one to count in.")
    by_name: dict[str, list[shapely.Geometry]] = {s.name or s.label: [] for s in regions}
    for shape in remains:
        by_name[shape.name or shape.label].append(shape.geometry)
    by_name.pop("", None)
    named = {name: areas_of(shapely.union_all(parts) & outline) for name, parts in by_name.items()}
    return Roi(path, outline, named)


def _sort_out(shapes: Sequence[Shape], mpp: float) -> tuple[list[Shape], list[Shape]]:
    """What is left out, and the rest. Other kinds of tissue count if nothing else is drawn."""
    left_out, other_tissue, wanted = [], [], []
    for shape in shapes:
        is_region = shape.is_region(mpp)  # A cell may be classed as stroma too.
        if shape.is_ignored or (is_region and shape.is_called(_NO_PLACE_TO_COUNT)):
            left_out.append(shape)
        elif is_region and shape.is_called(_OTHER_TISSUE):
            other_tissue.append(shape)
        else:
            wanted.append(shape)
    if any(shape.is_region(mpp) for shape in wanted):
        return left_out + other_tissue, wanted
    return left_out, other_tissue + wanted


def _without(path: Path, regions: list[Shape], left_out: list[Shape]) -> list[Shape]:
    """The regions' pieces, less what is left out. Islands in a region's hole stay."""
    pieces = _pieces(regions)
    cutting = Cutting(pieces)
    for area in _pieces(left_out):
        touched = cutting.touched_by(area)
        within = [n for n in touched if lies_in(pieces[n], area)]
        classes_around = {pieces[n].label for n in touched if within and lies_in(area, pieces[n])}
        if within and not classes_around and not area.is_ignored:
            raise UserError(
                f"{path}: a region to count lies within one of {area.label or area.name}. "
                "Cut it out of that one, or remove it."
            )
        islands = {n for n in within if pieces[n].label in classes_around}
        cutting.cut(area, [n for n in touched if n not in islands])
    return cutting.remains()


def _pieces(shapes: list[Shape]) -> list[Shape]:
    parts = ((shape, part) for shape in shapes for part in shapely.get_parts(shape.geometry))
    return [replace(shape, geometry=part) for shape, part in parts if part.area]
