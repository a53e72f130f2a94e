"""A lab's calibration, tried again and again with labels as the reader."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from eosin_tf.counting.probabilities import central_logits, crowd_logits
from eosin_tf.counting.simulation import circumstances
from eosin_tf.lab.design import draw_cells, draw_windows, inclusion_chances, worth_of
from eosin_tf.lab.drawing import CELLS_A_WINDOW, WINDOW_UM
from eosin_tf.lab.fitting import Posterior, cell_chances, fit_lab, usual_slide_spread
from eosin_tf.lab.population import Scored
from eosin_tf.lab.readings import Judged, Readings, read_window
from eosin_tf.labels.sample_file import WINDOW, SampleRow
from eosin_tf.metrics.comparison import Comparison
from eosin_tf.model.calibration import Calibration
from eosin_tf.network.presets import MODEL_MPP
from eosin_tf.result.replicates import REPLICATES


@dataclass(frozen=True)
class Lab:
    """Labelled images.

    Attributes:
        truths: `[candidate]`: 1 for a labelled eosinophil, or 0.
        cells: For each image, `[cell, 2]`: all its labelled eosinophils.
        novelty: The doubt about its stain, in logits, which `predict` drops once it is calibrated.
    """

    candidates: Scored
    truths: np.ndarray
    cells: list[np.ndarray]
    mpp: float
    novelty: float = 0.0

    @classmethod
    def of(cls, comparisons: Sequence[Comparison], base: Calibration) -> "Lab":
        """The reader takes every other doubtful mark for an eosinophil."""
        parts, truths, cells = [], [], []
        for number, found in enumerate(comparisons):
            logits = central_logits(base, found.candidates)
            slide = np.full(len(logits), number)
            crowds = crowd_logits(base, found.candidates)
            points = found.candidates.centres
            parts.append(Scored(slide, points, logits.mean(1), logits.std(1), crowds))
            is_cell = found.marks.weights == 1
            is_cell[np.flatnonzero(found.marks.weights == 0.5)[number % 2 :: 2]] = True
            truths.append(np.append(is_cell, False)[found.partner])
            cells.append(found.marks.centres[is_cell])
        return cls(Scored.concatenate(parts), np.concatenate(truths) * 1.0, cells, MODEL_MPP)

    def where_the_model_is_right(self, base: Calibration) -> "Lab":
        """With every logit shifted alike, so that the uncalibrated count equals the labels."""
        found = sum(map(len, self.cells)) / (1 + base.missed_per_cell)
        shift = optimize.brentq(
            lambda shift: cell_chances(self.candidates, 1.0, shift, 0).sum() - found, -5, 5
        )
        logits = self.candidates.logits + shift
        return replace(self, candidates=replace(self.candidates, logits=logits))


@dataclass(frozen=True)
class Reader:
    """Who gets `slip_rate` of the candidates wrong, and clicks in windows or types their count."""

    slip_rate: float = 0.0
    clicks: bool = True


@dataclass(frozen=True)
class LabOutcome:
    """Over many samples. Ratios are of the count of all images to their labelled cells.

    Attributes:
        width: Of the 90% interval, over that of the uncalibrated model, each by its own count.
        variance: Of the count, over that of counting as many candidates drawn at random.
    """

    labelled: int
    ratio_before: float
    median_ratio: float
    ratio_range: tuple[float, float]
    coverage: float
    width: float
    variance: float


def simulate_lab(
    lab: Lab, base: Calibration, reader: Reader, samples: int = 200, decisions: int = 144
) -> LabOutcome:
    random, candidates = np.random.default_rng(0), lab.candidates
    labelled, spread = sum(map(len, lab.cells)), usual_slide_spread(base)
    estimates = []
    for _ in range(samples):
        readings = _read_a_sample(lab, decisions, reader, random)
        posterior = fit_lab(candidates, readings, base)
        estimates.append(_count(posterior, candidates, readings.judged, spread, random))
    low, counts, high = np.transpose(estimates)

    shared = circumstances()
    uncalibrated = Posterior(
        slopes=np.ones(REPLICATES),
        offsets=np.hypot(base.offset_spread, lab.novelty) * shared.offset,
        missed_per_cell=base.missed_per_cell * shared.missing,
        slips=np.zeros(REPLICATES),
    )
    own_low, own_count, own_high = _count(uncalibrated, candidates, readings.judged[:0], 0, random)
    size = len(candidates)
    at_random = size**2 * lab.truths.var() / decisions * (1 - decisions / size)
    least, most = np.percentile(counts / labelled, (5, 95))
    return LabOutcome(
        labelled=labelled,
        ratio_before=own_count / labelled,
        median_ratio=float(np.median(counts) / labelled),
        ratio_range=(least, most),
        coverage=float(np.mean((low <= labelled) & (labelled <= high))),
        width=float(np.median((high - low) / counts) / ((own_high - own_low) / own_count)),
        variance=float(counts.var() / at_random),
    )


def _count(
    posterior: Posterior,
    candidates: Scored,
    judged: Judged,
    spread: float,
    random: np.random.Generator,
) -> np.ndarray:
    """The 5th, 50th and 95th percentile of the total, with the luck of single cells."""
    chances = posterior.chances(candidates, spread)
    unread = np.delete(chances, judged.rows)
    variance = unread @ (1 - unread) + posterior.missed_per_cell * chances.sum()
    totals = random.normal(posterior.totals(candidates, judged, spread), np.sqrt(variance))
    return np.percentile(totals, (5, 50, 95))


def _read_a_sample(
    lab: Lab, decisions: int, reader: Reader, random: np.random.Generator
) -> Readings:
    candidates = lab.candidates
    as_read = np.abs(lab.truths - (random.random(len(candidates)) < reader.slip_rate))
    chances = inclusion_chances(worth_of(candidates), decisions)
    rows = draw_cells(candidates, chances, random)
    judged = Judged(rows, as_read[rows], chances[rows])
    side = round(WINDOW_UM / lab.mpp)
    sides, none = np.full(len(lab.cells), side), np.empty(0, int)
    windows = []
    for centre in draw_windows(candidates, sides, none, decisions // CELLS_A_WINDOW, random):
        x, y = candidates.points[centre].astype(int).tolist()
        row = SampleRow(path="", x=x, y=y, kind=WINDOW, size=side)
        cells = lab.cells[candidates.slide[centre]]
        false = candidates.points[
            (candidates.slide == candidates.slide[centre]) & (lab.truths == 0)
        ]
        cells, false = cells[row.window.holds(cells)], false[row.window.holds(false)]
        cells = _as_clicked(cells, false, reader.slip_rate, random)
        clicks = [(x, y) for x, y in cells.astype(int).tolist()]
        row = replace(row, verdict=str(len(clicks)), clicks=clicks if reader.clicks else None)
        windows.append(read_window(row, centre, candidates, lab.mpp, judged))
    return Readings(judged, windows)


def _as_clicked(
    cells: np.ndarray, others: np.ndarray, slip_rate: float, random: np.random.Generator
) -> np.ndarray:
    """The reader passes over that share of a window's cells, and clicks about as many `others`."""
    seen = cells[random.random(len(cells)) >= slip_rate]
    mistaken = random.permutation(others)[: random.binomial(len(cells), slip_rate)]
    return np.vstack([seen, mistaken])
