"""The regions of interest that limit a count."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import shapely

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.shapes import areas_of
from eosin_tf.images.source import Source
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.qupath import read_geojson
from eosin_tf.labels.shapes import LARGEST_CELL_UM2
from eosin_tf.progress import log
from eosin_tf.storage import PathLike

_LEAST_SHARE_INSIDE = 0.5
# A file of regions or a geometry; or, where a folder has no file for an image, why not.
GivenRoi: TypeAlias = Path | shapely.Geometry | UserError | None


@dataclass(frozen=True)
class Roi:
    """Geometries in the source's pixels.

    Attributes:
        path: The file that it came from, or `roi` for a geometry.
        outline: All its regions, less those classed Ignore*.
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
        assigned = RoiFolder(path).assign(images)
        return [assigned[image] for image in images]
    if len(images) > 1:
        raise UserError(
            f"{roi}: one file cannot outline {len(images)} images. Give a folder of them."
        )
    return [path]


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
    ignored = shapely.union_all([s.geometry for s in annotations.shapes if s.is_ignored])
    regions = [s for s in annotations.shapes if not s.is_ignored and s.is_region(mpp)]
    if annotations.open_lines:
        raise UserError(
            f"{path}: has {annotations.open_lines} open lines, which outline nothing. Close each "
            "into a region, or remove it."
        )
    annotations.mention_lines()
    if small := sum(not s.is_ignored and not s.is_region(mpp) for s in annotations.shapes):
        log.warning("%s: %d shapes are too small for regions, and are passed over.", path, small)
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
    outline = areas_of((drawn - ignored) & frame)
    if outline.is_empty:
        raise UserError(f"{path}: all of its regions are to be ignored. Draw one to count in.")
    by_name = defaultdict(list)
    for shape in regions:
        by_name[shape.name or shape.label].append(shape.geometry)
    by_name.pop("", None)
    named = {name: areas_of(shapely.union_all(parts) & outline) for name, parts in by_name.items()}
    return Roi(path, outline, named)


class RoiFolder:
    """Region files, each named like its image or lying in a folder that is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        for path in files.files_under(folder, files.ANNOTATION_SUFFIXES):
            for key in set(files.annotation_keys(path)):
                self._by_key[key].append(path)

    def assign(self, images: list[Path]) -> dict[Path, Path | UserError]:
        """Each image's file. No file serves two images: the one whose folders fit best gets it."""
        namesakes = defaultdict(list)
        for image in images:
            namesakes[files.name_key(files.stem(image))].append(image)
        return {
            image: self._file_for(image, group, self._by_key[key])
            for key, group in namesakes.items()
            for image in group
        }

    def _file_for(self, image: Path, namesakes: list[Path], found: list[Path]) -> Path | UserError:
        best = files.best_matches(image, found)
        if len(best) != 1:
            return UserError(
                f"{image}: {self._folder} has {len(best)} region files of its name. "
                f"Give it exactly one, such as {files.stem(image)}.geojson."
            )
        if files.best_matches(best[0], namesakes) != [image]:
            return UserError(
                f"{image}: shares its name with another slide, and {best[0]} may be that one's. "
                "Put the region files in subfolders named like the slides'."
            )
        return best[0]
