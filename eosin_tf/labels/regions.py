"""The region of interest that limits a count."""

from pathlib import Path

import shapely

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.sources import Source
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.markup import LARGEST_CELL_UM2


def read_roi(path: Path, source: Source, mpp: float) -> shapely.Geometry:
    """The union of a file's regions, less those classed Ignore*. A folder is searched by name."""
    if path.is_dir():
        path = _file_for(source.path, path)
    shapes = read_annotations(path, source.origin).shapes
    regions = [shape for shape in shapes if shape.geometry.area * mpp**2 > LARGEST_CELL_UM2]
    kept, ignored = (
        shapely.union_all([shape.geometry for shape in regions if shape.ignored == side])
        for side in (False, True)
    )
    roi = shapely.MultiPolygon(
        [
            part
            for part in shapely.get_parts((kept - ignored) & shapely.box(*source.bounds))
            if part.area
        ]
    )
    if roi.is_empty:
        raise UserError(f"{path}: has no region inside {source.path.name}. Draw one on that image.")
    return roi


def _file_for(image: Path, folder: Path) -> Path:
    key = files.name_key(files.stem(image))
    found = [
        p
        for p in files.files_under(folder, files.ANNOTATION_SUFFIXES)
        if key in files.annotation_keys(p)
    ]
    if len(found) > 1:
        found = [path for path in found if path.parent.name == image.parent.name] or found
    if len(found) != 1:
        raise UserError(
            f"{image}: {folder} has {len(found)} region files of its name. "
            f"Give it exactly one, such as {files.stem(image)}.geojson."
        )
    return found[0]
