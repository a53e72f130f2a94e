"""The one value between counting and everything that shows or uses a count."""

from collections.abc import Callable
from dataclasses import dataclass, field

import shapely

from eosin_tf.images.grid import Box
from eosin_tf.result.cells import Cell, RawScores
from eosin_tf.result.decisions import Action, Review, polygons_of
from eosin_tf.result.histology import HistologyReplicates, TissueSamples
from eosin_tf.result.maps import MapReader
from eosin_tf.result.pictures import Pictures
from eosin_tf.result.replicates import ChosenFields, Peaks, Replicates
from eosin_tf.result.summary import Summary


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
class ResultData:
    """All that is known about one image. Users get it as `Result`, which can also save and draw.

    Attributes:
        findings: The counts, and what produced them.
        cells: One row for each candidate, detected or not.
        regions: The outlines of the tissue.
        replicates: The simulated truths behind every count. Their first points are `cells`.
        replicate_peaks: The fullest field of each replicate, where the image has a peak.
        pictures: The overview and the highest fields.
        map_reader: None for a slide that was saved without its maps.
        review: A reader's decisions, if there are any.
        raw_scores: For a lab's calibration. Formats 1 and 2 lack it, and all that follows.
        tissue_samples: Where the epithelium is measured. None without a tissue network.
        histology_replicates: Behind `findings.histology`.
        criterion_fields: Behind `findings.criterion`.
        packed_scan: Gives what the networks saw, as bytes.
    """

    findings: Summary
    cells: list[Cell]
    regions: Regions
    replicates: Replicates
    replicate_peaks: Peaks | None
    pictures: Pictures
    map_reader: MapReader | None
    review: Review | None = None
    raw_scores: RawScores | None = None
    tissue_samples: TissueSamples | None = None
    histology_replicates: HistologyReplicates = field(default_factory=dict)
    criterion_fields: ChosenFields | None = None
    packed_scan: Callable[[], bytes] | None = None

    @property
    def bounds(self) -> Box:
        """Of the whole input, in its pixels."""
        image = self.findings.input
        return Box(0, 0, image.width, image.height)

    def review_of(self, actions: list[Action]) -> Review:
        """A review of this image that holds just these actions."""
        summary, roi = self.findings, self.regions.roi
        within = polygons_of(roi) if roi else None
        return Review(
            mpp=summary.mpp, input_hash=summary.input_hash, within=within, actions=actions
        )
