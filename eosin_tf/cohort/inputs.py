"""From the paths that a user gives to a task for each image."""

import os
from collections.abc import Sequence
from pathlib import Path

from eosin_tf.cohort.folders import Task
from eosin_tf.errors import UserError
from eosin_tf.images.files import find_images, printable
from eosin_tf.labels.metadata import Row, find_metadata, read_metadata
from eosin_tf.labels.regions import assign_rois
from eosin_tf.progress import log
from eosin_tf.storage import PathLike


def list_tasks(given: Sequence[Path], roi: PathLike | None) -> list[Task]:
    """Paths count from the folder that was given or, for several, from the one that holds all."""
    images = find_images(given)
    absolute = [Path(os.path.abspath(image)) for image in images]
    folders = list(
        dict.fromkeys(
            Path(os.path.abspath(path if path.is_dir() else path.parent)) for path in given
        )
    )
    root = Path(os.path.commonpath(folders))
    rows: dict[Path, Row] = {}
    for folder in dict.fromkeys([root, *folders]):
        rows |= _rows_in(folder, [image for image in absolute if image.is_relative_to(folder)])
    return [
        Task(image, _relative(place, root), rows.get(place, {}), given_roi)
        for image, place, given_roi in zip(images, absolute, assign_rois(roi, images), strict=True)
    ]


def _relative(image: Path, folder: Path) -> str:
    return printable(image.relative_to(folder).as_posix())


def _rows_in(folder: Path, images: list[Path]) -> dict[Path, Row]:
    """Counting does not depend on the table, so one that cannot be used does not stop it."""
    table = find_metadata(folder)
    if table is None:
        return {}
    by_path = {_relative(image, folder): image for image in images}
    try:
        return {by_path[path]: row for path, row in read_metadata(table, by_path).items()}
    except UserError as error:
        log.warning("Warning: %s Its columns are left out of the results.", error)
        return {}
