"""`Result`: a result's values, with the conveniences that users call."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eosin_tf.counting.histology import with_histology
from eosin_tf.counting.verdict import judge_review
from eosin_tf.errors import UserError, check_choice
from eosin_tf.images.grid import Box
from eosin_tf.limits import MAX_PICTURE_PIXELS
from eosin_tf.progress import log
from eosin_tf.result.cells import detected_mask
from eosin_tf.result.counts import PeakEstimate
from eosin_tf.result.data import ResultData
from eosin_tf.result.histology import Histology
from eosin_tf.result.maps import CHANNELS
from eosin_tf.result.summary import RESULT_FORMAT
from eosin_tf.result_files.loading import SUMMARY, read_result
from eosin_tf.result_files.reviews import find_reviews
from eosin_tf.storage import Json, PathLike, read_versioned, to_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Bounds = tuple[int, int, int, int]


@dataclass(repr=False, eq=False, kw_only=True)
class Result(ResultData):
    """All that is known about one image. `analyse` makes it, and `load_result` reopens it.

    Attributes:
        summary: The content of `summary.json`.
        findings: The same, as typed attributes.
        cells: One row for each candidate, detected or not.
        regions: Shapely outlines, in the input's pixels.
        replicates: The simulated truths behind every count. Their first points are `cells`.
        review: A reader's decisions, if there are any.

    Example:
        >>> result = eosin_tf.analyse("biopsy.svs")
        >>> result.findings.peak.count
        >>> result.figure().savefig("peak.pdf", dpi=300)
        >>> result.save("results/biopsy")
    """

    summary: Json
    saves_slide_maps: bool = False

    @property
    def mask(self) -> np.ndarray:
        """`[height, width]`, boolean: the detected cells. For a slide, use `read_mask`."""
        return self.read_mask(self.bounds)

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """`[height, width]`, float32, by name. For a slide, use `read_map`."""
        return {name: self.read_map(name, self.bounds) for name in CHANNELS}

    def read_mask(self, bounds: Bounds) -> np.ndarray:
        """`[rows, columns]`, boolean: the detected cells in a part of the image.

        Args:
            bounds: Left, top, right and bottom, in the input's pixels.
        """
        box = self._checked(bounds)
        return detected_mask(self.cells, box)

    def read_map(self, name: str, bounds: Bounds) -> np.ndarray:
        """`[rows, columns]`, float32: one map in a part of the image.

        Args:
            name: `mean_probability`; or `entropy`, `aleatoric` or `epistemic`, in nats.
            bounds: Left, top, right and bottom, in the input's pixels.
        """
        check_choice("name", name, CHANNELS)
        if self.map_reader is None:
            raise UserError(f"{self.findings.input.name}: has no stored maps. Run predict --maps.")
        box = self._checked(bounds)
        return self.map_reader.read(name, box)

    def reviewed_peak(self) -> PeakEstimate | None:
        """As in `cohort.csv`: None without a review or a peak, or while its readers disagree."""
        return judge_review(self, self.review).peak if self.review else None

    def reviewed_histology(self) -> Histology | None:
        """`findings.histology` under the review. None without a review or without epithelium."""
        return with_histology(self, self.review).findings.histology if self.review else None

    def figure(self, layer: str = "entropy", field: int = 1) -> "Figure":
        """A Matplotlib figure of one field: its outlines beside one map.

        Args:
            layer: The map's name, as for `read_map`.
            field: 1 for the highest field, 2 for the next, and so on.
        """
        from eosin_tf.report.figure import draw_figure

        return draw_figure(self, layer, field)

    def save(self, folder: PathLike, *, maps: bool = False) -> Path:
        """Write the folder that `predict` writes, and return it.

        Args:
            folder: New, empty, or holding an earlier result.
            maps: Add `maps.ome.tif` for a slide too.
        """
        from eosin_tf.result_files.saving import save_result

        path = Path(folder).expanduser()
        self.findings = save_result(self, path, maps or self.saves_slide_maps)
        self.summary = to_json(self.findings)
        return path

    def __repr__(self) -> str:
        return f"<Result of {self.findings.input.name}: {self.findings.conclusion}>"

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows a result."""
        from eosin_tf.report.figure import as_png

        return as_png(self.figure()) if self.pictures.panes else None

    def _checked(self, bounds: Bounds) -> Box:
        box = Box.around(*bounds)
        width, height = box.size
        if box != box.clipped(self.bounds) or not width * height:
            raise UserError(f"{tuple(box)} is no part of the image, {tuple(self.bounds)}.")
        if width * height > MAX_PICTURE_PIXELS:
            raise UserError(
                f"{width:,} × {height:,} pixels is past the limit of {MAX_PICTURE_PIXELS:,} for "
                "one array. Ask read_mask or read_map for a part: (left, top, right, bottom)."
            )
        return box


def load_result(folder: PathLike) -> Result:
    """Open a result of any released format, with its review. It needs no slide and no model.

    Args:
        folder: What `predict` wrote for one image, or `Result.save`.

    Example:
        >>> result = eosin_tf.load_result("results/biopsy")
    """
    path = Path(folder).expanduser()
    data = read_result(path)
    for note in find_reviews(path, data).notes:
        log.warning("Warning: %s: %s", path, note)
    stored = read_versioned(path / SUMMARY, RESULT_FORMAT)
    return Result(**vars(data), summary=stored)
