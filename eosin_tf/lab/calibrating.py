"""From a results folder and its sample to a calibration, with its validation."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from eosin_tf.clinical import RESEARCH_USE
from eosin_tf.errors import UserError
from eosin_tf.lab import validation
from eosin_tf.lab.conclusion import Findings, Outcome, conclude
from eosin_tf.lab.fitting import Posterior, fit_lab, fit_slide_spread
from eosin_tf.lab.population import Population
from eosin_tf.lab.readings import Readings, collect_readings, match_rows
from eosin_tf.lab.validation import Figure, Scores
from eosin_tf.labels.sample_file import CELL, UNSURE, WEIGHTS, SampleRow
from eosin_tf.model.calibration import Calibration, LabCalibration, LabSlide
from eosin_tf.model.loading import Model, load_model
from eosin_tf.origins import SAMPLE, read_origin
from eosin_tf.storage import PathLike
from eosin_tf.version import __version__

VALIDATION_FORMAT = 1
_SHOWN_DIFFERENCES, _LEAST_DIFFERENCE = 12, 0.5
_TYPED = "not named"


@dataclass(frozen=True)
class ReadSlide:
    path: str
    input_hash: str
    candidates: int
    verdicts: int


@dataclass(frozen=True)
class Difference:
    """A candidate on which the reader and the uncalibrated model differ."""

    path: str
    x: int
    y: int
    verdict: str
    probability: float
    key: str


@dataclass(frozen=True, kw_only=True)
class Validation:
    """`validation.json`. docs/calibration.md explains it."""

    format_version: int = VALIDATION_FORMAT
    outcome: Outcome
    conclusion: str
    before: Scores
    after: Scores
    correction: Figure
    offset: Figure
    slope: Figure
    missed_per_cell: Figure
    slide_spread: float
    crowd_share: float
    slips: float
    verdicts: int
    windows: int
    unread: int
    unmatched: int
    readers: dict[str, int]
    slides: list[ReadSlide]
    differences: list[Difference]
    base_model_hash: str
    model_hash: str = ""
    date: str
    eosin_tf: str = __version__
    use: str = RESEARCH_USE


def find_base_model(population: Population, given: PathLike | None) -> Model:
    """The model that counted, without any earlier calibration of a lab."""
    first = population.slides[0]
    origin, wanted = read_origin(first.folder), first.summary.base_model_hash
    if given is not None and load_model(given).base_hash != wanted:
        raise UserError(f"--model {given}: is not the one that counted these results.")
    for name in filter(None, (given, origin.model if origin else None, "default", "paper")):
        with suppress(UserError):
            if (model := load_model(name)).base_hash == wanted:
                return replace(model, calibration=replace(model.calibration, lab=None), hash=wanted)
    raise UserError(f"{first.folder}: the model that counted it is gone. Name it with --model.")


def calibrate_lab(
    results: Path, rows: list[SampleRow], population: Population, base: Model
) -> tuple[Calibration, Validation]:
    """Fit the lab's curve to the verdicts in `rows`, and score the model without it and with it."""
    candidates, prior = population.candidates, base.calibration
    readings = collect_readings(rows, population)
    asked = readings.judged
    if not len(asked):
        cause = "fits a candidate of these results" if readings.unmatched else "is given"
        raise UserError(
            f"{results / SAMPLE}: no verdict on a cell {cause}. Read the sample with eosin review, "
            "or type yes, no or unsure into it."
        )
    posterior = fit_lab(candidates, readings, prior)
    spread = fit_slide_spread(candidates, readings.judged, posterior, prior)
    before = validation.opinion_before(candidates, readings, prior)
    after = validation.opinion_after(candidates, readings, prior, posterior, spread)
    missed = Figure.of_draws(posterior.missed_per_cell)
    countable = validation.countable_verdicts(candidates, readings, after)
    own_count = before.found * (1 + before.missed_per_cell)
    found = Findings(
        verdicts=len(asked),
        eosinophils=int(np.count_nonzero(asked.verdicts == 1)),
        windows=len(readings.windows),
        correction=Figure.of_draws(posterior.totals(candidates, asked, spread) / own_count),
        missed_per_cell=missed,
        slips=round(float(posterior.slips.mean()), 3),
        before=validation.score(before, asked, countable, missed, prior.detection),
        after=validation.score(after, asked, countable, missed, prior.detection),
    )
    outcome, conclusion = conclude(found)
    by_slide = np.bincount(candidates.slide[asked.rows], minlength=len(population.slides)).tolist()
    chance_of = dict(zip(asked.rows.tolist(), before.chances.tolist(), strict=True))
    report = Validation(
        outcome=outcome,
        conclusion=conclusion,
        before=found.before,
        after=found.after,
        correction=found.correction,
        offset=Figure.of_draws(posterior.offsets),
        slope=Figure.of_draws(posterior.slopes),
        missed_per_cell=missed,
        slide_spread=round(spread, 3),
        crowd_share=posterior.crowd_share,
        slips=found.slips,
        verdicts=found.verdicts,
        windows=found.windows,
        unread=sum(not row.verdict for row in rows),
        unmatched=readings.unmatched,
        readers=dict(Counter(row.reader or _TYPED for row in rows if row.verdict)),
        slides=[
            ReadSlide(slide.path, slide.summary.input_hash, len(slide.rows), verdicts)
            for slide, verdicts in zip(population.slides, by_slide, strict=True)
        ],
        differences=_differences(rows, population, chance_of),
        base_model_hash=base.hash,
        date=date.today().isoformat(),
    )
    lab = _as_stored(posterior, spread, _lab_slides(population, readings), base.hash)
    return replace(prior, lab=lab), report


def _lab_slides(population: Population, readings: Readings) -> list[LabSlide]:
    """All that the sample was drawn from, since it stands for those without a verdict too."""
    clear = readings.judged[readings.judged.verdicts != WEIGHTS[UNSURE]]
    read, slides = population.candidates[clear.rows], []
    for number, slide in enumerate(population.slides):
        own = read.slide == number
        pairs = zip(read.points[own].round().astype(int).tolist(), clear.verdicts[own], strict=True)
        verdicts = [(x, y, bool(verdict)) for (x, y), verdict in pairs]
        slides.append(LabSlide(slide.summary.input_hash, slide.look, verdicts))
    return slides


def _as_stored(
    posterior: Posterior, spread: float, slides: list[LabSlide], base_hash: str
) -> LabCalibration:
    return LabCalibration(
        base_hash=base_hash,
        slopes=posterior.slopes.round(3).tolist(),
        offsets=posterior.offsets.round(3).tolist(),
        missed_per_cell=posterior.missed_per_cell.round(4).tolist(),
        slide_spread=round(spread, 3),
        slides=slides,
        crowd_share=posterior.crowd_share,
    )


def _differences(
    rows: list[SampleRow], population: Population, chance_of: dict[int, float]
) -> list[Difference]:
    """The largest first. `chance_of` has the model's probability of each sampled candidate."""
    gaps = []
    for row, match in zip(rows, match_rows(rows, population).tolist(), strict=True):
        if row.kind == CELL and row.verdict and match in chance_of:
            chance = round(chance_of[match], 3)
            difference = Difference(row.path, row.x, row.y, row.verdict, chance, row.key)
            gaps.append((abs(WEIGHTS[row.verdict] - chance), difference))
    gaps.sort(key=lambda pair: -pair[0])
    return [one for gap, one in gaps[:_SHOWN_DIFFERENCES] if gap > _LEAST_DIFFERENCE]
