"""A sample's verdicts, set against the candidates that the results have now."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.counting.decided import SAME_CELL_UM
from eosin_tf.counting.search import distances
from eosin_tf.lab.population import CountedSlide, Population, Scored
from eosin_tf.labels.sample_file import CELL, WEIGHTS, SampleRow
from eosin_tf.rows import Rows

_CLICK_UM = 6.0


@dataclass(frozen=True)
class Judged(Rows):
    """Candidates with a verdict.

    Attributes:
        rows: In the population.
        verdicts: 1 for yes, 0 for no, and 0.5 for unsure.
        chances: Of being in the sample and read.
    """

    rows: np.ndarray
    verdicts: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True)
class Clicks:
    """What a window's clicks say.

    Attributes:
        judged: The verdicts that they give its candidates, but for the faint and the sampled.
        found: How many lie on a candidate that is neither faint nor the centre.
        overlooked: How many lie on no candidate, or on a faint one.
        faint: The faint candidates in it.
    """

    judged: Judged
    found: int
    overlooked: int
    faint: np.ndarray


@dataclass(frozen=True)
class ReadWindow:
    """A window in which the reader has counted.

    Attributes:
        centre: The candidate that it was drawn around.
        others: The other candidates in it.
        cells: The reader's count.
        clicks: None where only that count was typed.
    """

    centre: int
    others: np.ndarray
    cells: int
    clicks: Clicks | None = None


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
            if gaps.min() * slide.summary.mpp <= SAME_CELL_UM:
                matches[number] = slide.rows[gaps.argmin()]
    return matches


def _is_on(row: SampleRow, slide: CountedSlide) -> bool:
    return row.is_on(slide.summary.input_hash)


def collect_readings(rows: list[SampleRow], population: Population) -> Readings:
    """Windows are not drawn evenly, so their clicks stay apart from the sampled verdicts."""
    matched = list(zip(rows, match_rows(rows, population).tolist(), strict=True))
    cells = [(row, match) for row, match in matched if row.kind == CELL and match >= 0]
    read = {match: row for row, match in cells if row.verdict}
    read_share = len(read) / max(len(cells), 1)
    judged = Judged(
        rows=np.array(list(read), int),
        verdicts=np.array([WEIGHTS[row.verdict] for row in read.values()]),
        chances=np.array([row.chance * read_share for row in read.values()]),
    )
    windows = []
    for row, match in matched:
        if row.is_counted_window and match >= 0:
            mpp = population.slides[population.candidates.slide[match]].summary.mpp
            windows.append(read_window(row, match, population.candidates, mpp, judged))
    return Readings(judged, windows, sum(bool(row.verdict) for row, match in matched if match < 0))


def read_window(
    row: SampleRow, centre: int, candidates: Scored, mpp: float, sampled: Judged
) -> ReadWindow:
    """Each click goes to one candidate, and the likeliest choose first.

    A candidate that is among the `sampled` has its verdict there.
    """
    on_slide = np.flatnonzero(candidates.slide == candidates.slide[centre])
    inside = on_slide[row.window.holds(candidates.points[on_slide])]
    others = inside[inside != centre]
    if row.clicks is None:
        return ReadWindow(centre, others, int(row.verdict))
    reach = _CLICK_UM / mpp
    near = on_slide[row.window.grown(round(reach)).holds(candidates.points[on_slide])]
    gaps = distances(np.reshape(row.clicks, (-1, 2)).astype(float), candidates.points[near])
    clicked = []
    for column in np.argsort(-candidates[near].undiscounted, kind="stable"):
        if len(gaps) and gaps[:, column].min() <= reach:
            clicked.append(near[column])
            gaps = np.delete(gaps, gaps[:, column].argmin(), axis=0)
    seen = [candidate for candidate in clicked if not candidates[candidate].is_faint]
    is_faint = candidates[inside].is_faint
    rows = np.setdiff1d(inside[~is_faint], sampled.rows)
    clicks = Clicks(
        judged=Judged(rows, np.isin(rows, clicked).astype(float), np.ones(len(rows))),
        found=len(seen) - seen.count(centre),
        overlooked=len(row.clicks) - len(seen),
        faint=inside[is_faint],
    )
    return ReadWindow(centre, others, len(row.clicks), clicks)
