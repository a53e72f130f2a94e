"""A sample's verdicts, set against the candidates that the results have now."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.counting.search import distances
from eosin_tf.lab.population import CountedSlide, Population, Scored
from eosin_tf.labels.sample_file import CELL, WEIGHTS, SampleRow
from eosin_tf.rows import Rows

_SAME_CELL_UM, _CLICK_UM = 4.0, 6.0


@dataclass(frozen=True)
class Judged(Rows):
    """Candidates with a verdict.

    Attributes:
        rows: In the population.
        verdicts: 1 for yes, 0 for no, and 0.5 for unsure.
        chances: Of being in the sample and read. NaN for one that was only seen in a window.
    """

    rows: np.ndarray
    verdicts: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True)
class ReadWindow:
    """A window in which the reader has counted.

    Attributes:
        centre: The candidate that it was drawn around.
        others: The other candidates in it.
        cells: The reader's count.
        missed: How many of those are no candidate; None where only the count was typed.
    """

    centre: int
    others: np.ndarray
    cells: int
    missed: int | None


@dataclass(frozen=True)
class Readings:
    """`unmatched` verdicts are on another scan, or where the results now have no candidate."""

    judged: Judged
    windows: list[ReadWindow]
    unmatched: int = 0


def match_rows(rows: list[SampleRow], population: Population) -> np.ndarray:
    """`[row]`: its candidate in the population, or -1."""
    by_path = {slide.path: slide for slide in population.slides}
    matches = np.full(len(rows), -1)
    for number, row in enumerate(rows):
        slide = by_path.get(row.path)
        if slide is None or not _is_on(row, slide):
            slide = next((one for one in population.slides if row.scan and _is_on(row, one)), None)
        if slide is not None and len(slide.rows):
            at = np.array([[row.x, row.y]], float)
            gaps = distances(at, population.candidates.points[slide.rows])[0]
            if gaps.min() * slide.summary.mpp <= _SAME_CELL_UM:
                matches[number] = slide.rows[gaps.argmin()]
    return matches


def _is_on(row: SampleRow, slide: CountedSlide) -> bool:
    return row.is_on(slide.summary.input_hash)


def collect_readings(rows: list[SampleRow], population: Population) -> Readings:
    """A verdict on a crop holds over a click, or the lack of one, in a window."""
    matched = list(zip(rows, match_rows(rows, population).tolist(), strict=True))
    cells = [(row, match) for row, match in matched if row.kind == CELL and match >= 0]
    read_share = np.mean([bool(row.verdict) for row, _ in cells] or [True])
    verdicts: dict[int, tuple[float, float]] = {}
    windows = []
    for row, match in matched:
        if row.is_counted_window and match >= 0:
            mpp = population.slides[population.candidates.slide[match]].summary.mpp
            window, clicked = read_window(row, match, population.candidates, mpp)
            windows.append(window)
            verdicts |= {candidate: (verdict, np.nan) for candidate, verdict in clicked.items()}
    for row, match in cells:
        if row.verdict:
            verdicts[match] = (WEIGHTS[row.verdict], row.chance * read_share)
    table = np.reshape(list(verdicts.values()), (-1, 2))
    judged = Judged(np.array(list(verdicts), int), table[:, 0], table[:, 1])
    return Readings(judged, windows, sum(bool(row.verdict) for row, match in matched if match < 0))


def read_window(
    row: SampleRow, centre: int, candidates: Scored, mpp: float
) -> tuple[ReadWindow, dict[int, float]]:
    """With the verdict on each candidate in it, where the cells were clicked."""
    on_slide = np.flatnonzero(candidates.slide == candidates.slide[centre])
    inside = on_slide[row.window.holds(candidates.points[on_slide])]
    others = inside[inside != centre]
    if row.clicks is None:
        return ReadWindow(centre, others, int(row.verdict), None), {}
    reach = _CLICK_UM / mpp
    near = on_slide[row.window.grown(round(reach)).holds(candidates.points[on_slide])]
    gaps = distances(np.reshape(row.clicks, (-1, 2)).astype(float), candidates.points[near])
    clicked = []
    for column in np.argsort(-candidates.logits[near], kind="stable"):
        if len(gaps) and gaps[:, column].min() <= reach:
            clicked.append(near[column])
            gaps = np.delete(gaps, gaps[:, column].argmin(), axis=0)
    verdicts = {int(candidate): float(candidate in clicked) for candidate in inside}
    return ReadWindow(centre, others, len(row.clicks), len(gaps)), verdicts
