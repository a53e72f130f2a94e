"""The one value between counting and everything that shows or uses a count."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from eosin_tf.analysis.cells import Cell
from eosin_tf.analysis.maps import MapReader
from eosin_tf.analysis.pictures import Pictures
from eosin_tf.analysis.summary import Summary
from eosin_tf.counting.estimates import PeakEstimate, estimate_peak
from eosin_tf.counting.replicates import Replicates
from eosin_tf.counting.search import Peaks
from eosin_tf.detection.maps import CHANNELS
from eosin_tf.errors import UserError, check_choice
from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import fill
from eosin_tf.labels.decisions import Review
from eosin_tf.limits import MAX_PICTURE_PIXELS
from eosin_tf.storage import Json, PathLike, from_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Bounds = tuple[int, int, int, int]


@dataclass(frozen=True)
class Regions:
    """Shapely geometries in the input's pixels.

    Attributes:
        roi: The region that the user marked.
        epithelium: What the model takes for squamous epithelium, if it can tell.
        fragments: The outline of each piece of tissue, by its `id` in the summary.
    """

    roi: shapely.Geometry | None = None
    fragments: dict[int, shapely.Geometry] = field(default_factory=dict)
    epithelium: shapely.Geometry | None = None


@dataclass(repr=False, eq=False)
class Result:
    """All that is known about one image. `analyse` makes it, and `load_result` reopens it.

    Attributes:
        summary: The content of `summary.json`. `findings` has the same as typed attributes.
        cells: One row for each candidate, detected or not.
        replicates: The simulated truths behind every count. Their first points are `cells`.
        replicate_peaks: The fullest field of each replicate, where the image has a peak.
        pictures: The overview and the highest fields.
        review: A reader's decisions, if there are any.

    Example:
        >>> result = eosin_tf.analyse("biopsy.svs")
        >>> result.findings.peak.count
        >>> result.figure().savefig("peak.pdf", dpi=300)
        >>> result.save("results/biopsy")
    """

    summary: Json
    cells: list[Cell]
    regions: Regions
    replicates: Replicates
    replicate_peaks: Peaks | None
    pictures: Pictures
    map_reader: MapReader | None
    review: Review | None = None
    saves_slide_maps: bool = False

    @property
    def findings(self) -> Summary:
        return from_json(Summary, self.summary)

    @property
    def bounds(self) -> Box:
        """Of the whole input, in its pixels."""
        image = self.findings.input
        return Box(0, 0, image.width, image.height)

    @property
    def mask(self) -> np.ndarray:
        """`[height, width]`, boolean: the detected cells. For a slide, use `read_mask`."""
        return self.read_mask(self.bounds)

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """`[height, width]`, float32, by name. For a slide, use `read_map`."""
        return {name: self.read_map(name, self.bounds) for name in CHANNELS}

    def read_mask(self, bounds: Bounds) -> np.ndarray:
        """The mask within left, top, right and bottom."""
        box = self._checked(bounds)
        outlines = [shapely.Polygon(cell.outline) for cell in self.cells if cell.detected]
        return fill(outlines, box)

    def read_map(self, name: str, bounds: Bounds) -> np.ndarray:
        """`mean_probability`, or `entropy`, `aleatoric` or `epistemic` in nats, within bounds."""
        check_choice("name", name, CHANNELS)
        if self.map_reader is None:
            raise UserError(f"{self.findings.input.name}: has no stored maps. Run predict --maps.")
        return self.map_reader.read(name, self._checked(bounds))

    def reviewed_peak(self) -> PeakEstimate | None:
        """The peak under the review's decisions; None without a review or without a peak."""
        from eosin_tf.reviewing.tally import recount

        totals = recount(self, self.review).totals if self.review and self.findings.fields else None
        return None if totals is None else estimate_peak(totals)

    def figure(self, layer: str = "entropy", field: int = 1) -> "Figure":
        """A Matplotlib figure of one of the highest fields: its outlines beside one map."""
        from eosin_tf.outputs.figure import draw_figure

        return draw_figure(self, layer, field)

    def save(self, folder: PathLike, *, maps: bool = False) -> Path:
        """Write the folder that `predict` writes. `maps` adds `maps.ome.tif` for a slide too."""
        from eosin_tf.outputs.folder import save_result

        return save_result(self, Path(folder).expanduser(), maps or self.saves_slide_maps)

    def __repr__(self) -> str:
        findings = self.findings
        return f"<Result of {findings.input.name}: {findings.conclusion}>"

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows a result."""
        from eosin_tf.outputs.figure import as_png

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
