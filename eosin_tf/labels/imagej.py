"""ImageJ's selections: one `.roi`, or the `.zip` of them that its ROI Manager saves."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.source import Source
from eosin_tf.labels import outlines
from eosin_tf.labels.shapes import Annotations, Shape, check_annotation_size, gather

if TYPE_CHECKING:
    from roifile import ImagejRoi

_NUMBERING = re.compile(r"[\d\s_-]+$")  # All of a default name, and the end of a repeated one.


def is_roi_set(path: Path) -> bool:
    """Most archives beside a slide are something else."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_members(archive))
    except (zipfile.BadZipFile, OSError):
        return False


def read_imagej(path: Path, source: Source | None) -> Annotations:
    """A selection's name is its class, less any number at its end."""
    from roifile import ImagejRoi

    if source and source.is_turned:
        raise UserError(
            f"{path}: ImageJ may have shown {source.path.name} without its EXIF rotation, so the "
            "shapes cannot be placed. Save the picture from ImageJ as TIFF, and use that."
        )
    selections = []
    for name, data in _stored(path):
        selection = ImagejRoi.frombytes(data)
        selection.name = selection.name or name
        selections.append(selection)
    has_groups = len({selection.group for selection in selections}) > 1
    drawn = []
    for selection in selections:
        label = _NUMBERING.sub("", selection.name)
        name = selection.name if label else ""
        if has_groups and not label:
            label = f"Group {selection.group}"
        drawn += _shapes(selection, label, name)
    return gather(path, drawn)


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if member.filename.lower().endswith(".roi")]
    return [member for member in members if not PurePosixPath(member.filename).match("._*")]


def _stored(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each selection's bytes, with its name in a set."""
    if path.suffix.lower() == ".roi":
        check_annotation_size(path, path.stat().st_size)
        yield "", path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        members = _members(archive)
        if not members:
            raise UserError(
                f"{path}: holds no ImageJ selections. If it is another tool's export, unpack it."
            )
        check_annotation_size(path, sum(member.file_size for member in members))
        for member in members:
            yield PurePosixPath(member.filename).stem, archive.read(member)


def _shapes(selection: "ImagejRoi", label: str, name: str) -> list[Shape]:
    """Points that were set with different counters are of different classes."""
    counters = selection.counters
    if counters is None or len(set(counters)) == 1:
        return [Shape(_geometry(selection), label, name)]
    points = np.asarray(selection.coordinates())
    return [
        Shape(shapely.MultiPoint(points[counters == counter]), f"Counter {counter}")
        for counter in np.unique(counters)
    ]


def _geometry(selection: "ImagejRoi") -> shapely.Geometry:
    from roifile import ROI_OPTIONS

    kind = selection.roitype.name
    if selection.subtype.name in ("TEXT", "IMAGE"):  # Stored as rectangles, but they mark nothing.
        return shapely.Polygon()
    if selection.composite:
        rings = selection.coordinates(multi=True)
        return outlines.within_rings([ring for ring in rings if len(ring) > 3])
    if kind == "OVAL":
        return outlines.ellipse_in(selection.left, selection.top, selection.right, selection.bottom)
    points = np.asarray(selection.coordinates(), float)
    if kind == "POINT":
        return shapely.MultiPoint(points)
    if kind in ("LINE", "ANGLE"):
        return outlines.line_through(points[:2])
    if kind in ("POLYLINE", "FREELINE"):
        return outlines.line_through(points)
    if kind not in ("RECT", "POLYGON", "FREEHAND", "TRACED"):
        raise ValueError("it has an ImageJ selection of an unknown type")
    is_spline = selection.options & ROI_OPTIONS.SPLINE_FIT and len(points) >= 3
    return outlines.outline_through(outlines.closed_spline(points) if is_spline else points)
