"""All candidates of a results folder, from which the sample is drawn."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eosin_tf.cohort.entries import Entry
from eosin_tf.cohort.index import update_results
from eosin_tf.errors import UserError
from eosin_tf.origins import MIRROR_MARK, cohort_folder, is_result
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.loading import read_raw_scores
from eosin_tf.rows import Rows

_FAINT_LOGIT = -5.5


@dataclass(frozen=True)
class Scored(Rows):
    """Candidates, as the model scores them before any lab's calibration.

    Attributes:
        slide: The number of its image.
        points: `[candidate, 2]`: x and y, in that image's pixels.
        logits: The mean over the draws.
        spreads: Their standard deviation.
        crowds: The part of `logits` that comes from crowding.
    """

    slide: np.ndarray
    points: np.ndarray
    logits: np.ndarray
    spreads: np.ndarray
    crowds: np.ndarray

    def with_crowd_share(self, share: float) -> "Scored":
        logits = self.logits - (1 - share) * self.crowds
        return replace(self, logits=logits, crowds=share * self.crowds)

    @property
    def undiscounted(self) -> np.ndarray:
        """The logits, if this lab's crowds are not of look-alikes."""
        return np.asarray(self.logits - self.crowds)

    @property
    def is_faint(self) -> np.ndarray:
        """Whether the model takes it for nothing. A cell there is as good as never proposed."""
        return np.asarray(self.undiscounted < _FAINT_LOGIT)


@dataclass(frozen=True)
class CountedSlide:
    """`rows` are its candidates in the population."""

    path: str
    folder: Path
    summary: Summary
    look: list[float]
    rows: np.ndarray


@dataclass(frozen=True)
class Population:
    slides: list[CountedSlide]
    candidates: Scored


def read_population(results: Path) -> Population:
    """Of the finished results that have tissue. They must all come from one model."""
    entries = _counted_entries(results)
    slides, parts, start = [], [], 0
    for number, entry in enumerate(entries):
        assert entry.summary is not None
        points, scores = read_raw_scores(entry.folder, entry.summary)
        slide = np.full(len(points), number)
        parts.append(Scored(slide, points, scores.logits, scores.spreads, scores.crowds))
        rows = np.arange(start, start + len(points))
        slides.append(CountedSlide(entry.path, entry.folder, entry.summary, scores.look, rows))
        start += len(points)
    if not start:
        raise UserError(f"{results}: has no candidate cells. Count slides that have some.")
    return Population(slides, Scored.concatenate(parts))


def _counted_entries(results: Path) -> list[Entry]:
    if is_result(results) or (results / MIRROR_MARK).exists():
        raise UserError(f"{results}: is a part of the results. Give {cohort_folder(results)}.")
    entries = update_results(results) if results.is_dir() else []
    summaries = {e.path: e.summary for e in entries if e.summary and e.summary.tissue_mm2}
    if not summaries:
        raise UserError(f"{results}: holds no counted tissue. Give the --out folder of predict.")
    counted = [entry for entry in entries if entry.summary and entry.summary.tissue_mm2]
    if older := [path for path, summary in summaries.items() if not summary.base_model_hash]:
        raise UserError(
            f"{results}: {len(older)} results, such as {older[0]}, come from an earlier release. "
            "Count them again first, with eosin predict. Their reviews stay."
        )
    if len({summary.base_model_hash for summary in summaries.values()}) > 1:
        raise UserError(f"{results}: comes from several models. Count it again with one.")
    if len(summaries) < len(counted):
        raise UserError(
            f"{results}: two images have the same path. Run predict on the one folder that holds "
            "all the slides."
        )
    return counted
