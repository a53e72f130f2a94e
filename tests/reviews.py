"""Results whose every candidate is known, made without a model, and decisions on them."""

import io
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

import cv2
import numpy as np
import shapely
from builders import GLASS, rows_of
from PIL import Image

from eosin_tf.cohort.folders import Task, assign_folders
from eosin_tf.cohort.index import update_results
from eosin_tf.counting.decided import decide_points
from eosin_tf.counting.estimates import estimate, estimate_peak
from eosin_tf.counting.search import distances, find_peaks
from eosin_tf.images.files import input_hash
from eosin_tf.labels.reviews import review_geojson
from eosin_tf.result.cells import Cell
from eosin_tf.result.counts import Field, ImagePeak, Total
from eosin_tf.result.data import Regions, ResultData
from eosin_tf.result.decisions import Action, AreaVerdict, CellVerdict, polygons_of
from eosin_tf.result.pictures import FULL_SCALE, Pane, Picture, Pictures
from eosin_tf.result.replicates import REPLICATES, Replicates
from eosin_tf.result.summary import Input, Summary
from eosin_tf.result_files.saving import save_result
from eosin_tf.storage import json_hash, write_json

MPP, RADIUS, FIELD_MM2 = 0.5, 200.0, 0.0314
WIDTH, HEIGHT = 1600, 1100
WEST, MIDDLE, EAST, ON_GLASS = (300.0, 300.0), (800.0, 300.0), (1300.0, 300.0), (800.0, 880.0)
TISSUE = shapely.box(50, 50, 1550, 550)
EPITHELIUM = shapely.box(50, 50, 1050, 550)
_TICKS = count()


@dataclass(frozen=True)
class Spot:
    """Candidates around a centre, which is also that of a stored field."""

    centre: tuple[float, float]
    cells: int
    probability: float = 0.99
    in_epithelium: bool = True

    @property
    def places(self):
        numbers = np.arange(self.cells) + 1
        turned = 24 * np.sqrt(numbers) * np.exp(2.4j * numbers)
        return (np.column_stack([turned.real, turned.imag]) + self.centre).round(2)


def built_result(root, path="a.png", spots=(), roi=None, warnings=(), metadata=None):
    """Writes the picture into `root/slides` and its result into `root/out`."""
    places = np.vstack([spot.places for spot in spots])
    owners = [spot for spot in spots for _ in range(spot.cells)]
    chances = np.array([spot.probability for spot in owners])
    pixels = _pixels(places, path)
    image = root / "slides" / path
    image.parent.mkdir(parents=True, exist_ok=True)
    pixels.save(image, compress_level=1)

    real = np.random.default_rng(0).random((len(places), REPLICATES)) < chances[:, None]
    in_region = np.array([[spot.in_epithelium] * REPLICATES for spot in owners])
    replicates = Replicates.pack(places * MPP, real, np.zeros(real.shape, np.uint8), in_region)
    peaks = find_peaks(replicates.points, replicates.counted, RADIUS * MPP)
    peak, total = estimate_peak(peaks.totals), estimate(real.sum(0))
    fields = [_field(spot, places, replicates) for spot in spots if spot.in_epithelium]
    name = PurePosixPath(path)
    summary = Summary(
        eosin_tf="test",
        model_hash="5" * 64,
        samples=1,
        seed=0,
        mpp=MPP,
        mpp_source="--mpp",
        input_hash=input_hash(image),
        result_id=json_hash([path, repr(spots), repr(roi)])[:24],
        input=Input(name.name, name.stem, WIDTH, HEIGHT, path),
        metadata=metadata or {},
        kind="slide",
        synthetic=False,
        region="epithelium",
        tissue_mm2=TISSUE.area * MPP**2 / 1e6,
        epithelium_mm2=EPITHELIUM.area * MPP**2 / 1e6,
        cells=Total(int((chances > 0.5).sum()), total.count, total.interval),
        peak=ImagePeak(
            **vars(peak),
            detected=peak.count,
            hpf_mm2=FIELD_MM2,
            per_mm2=peak.count / FIELD_MM2,
            tissue_share_at_least_15=0.0,
        ),
        fields=fields,
        fragments=[],
        trusted=not warnings,
        warnings=list(warnings),
    )
    corners = 7 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 0)])
    cells = [
        Cell(str(row), x, y, chance, chance > 0.5, 40.0, 0.0, corners + (x, y))
        for row, ((x, y), chance) in enumerate(zip(places.tolist(), chances.tolist(), strict=True))
    ]
    panes = [_pane(pixels, field.box.grown(24)) for field in fields]
    pictures = Pictures(panes, _jpeg(pixels, (0, 0, WIDTH, HEIGHT)))
    regions = Regions(roi, {1: TISSUE}, EPITHELIUM)
    result = ResultData(summary, cells, regions, replicates, peaks, pictures, None)
    (root / "out").mkdir(exist_ok=True)
    (task,) = assign_folders([Task(image, path)], root / "out")
    save_result(result, task.folder, maps=False, has_index=True)
    return result


def _pane(pixels, box):
    return Pane(_jpeg(pixels, box), dict.fromkeys(FULL_SCALE, _jpeg(pixels.convert("L"), box)))


def _pixels(places, path):
    pixels = np.full((HEIGHT, WIDTH, 3), GLASS, np.uint8)
    pixels[50:550, 50:1550] = (225, 175, 205)
    for place in places.astype(int).tolist():
        cv2.circle(pixels, place, 6, (215, 60, 90), -1)
    pixels[-1, : len(path.encode()), 0] = list(path.encode())  # Each slide has its own hash.
    return Image.fromarray(pixels)


def _field(spot, places, replicates):
    inside = distances(np.array([spot.centre]), places)[0] <= RADIUS
    counted = estimate(replicates.counted[inside].sum(0))
    x, y = spot.centre
    return Field(**vars(counted), x=x, y=y, radius=RADIUS, detected=counted.count)


def _jpeg(pixels, box):
    left, top, right, bottom = box
    buffer = io.BytesIO()
    pixels.crop(box).save(buffer, "jpeg")
    return Picture(buffer.getvalue(), "jpeg", (left, top, right - left, bottom - top))


def action(**content):
    """Later than all before it."""
    tick = next(_TICKS)
    return Action(f"action-{tick}", f"2026-01-01T00:00:00.{tick:06}Z", **content)


def decide(places, verdict, as_shown=False, **content):
    cells = [CellVerdict(tuple(at), verdict, as_shown=as_shown) for at in places]
    return action(cells=cells, **content)


def draw(verdict, shape, **content):
    return action(areas=[AreaVerdict(verdict, polygons_of(shape))], **content)


def confirm(result, centre, accepted=None, **content):
    """As the page's Accept does. Of the cells that count, only so many are `accepted`."""
    points = decide_points(result, result.review_of([]))
    rows = [row for row in points.rows_in(centre, RADIUS) if row < len(result.cells)]
    chosen = [row for row in rows if points.counts[row]][:accepted]
    cells = []
    for row in rows:
        verdict = "accepted" if row in chosen else "rejected" if points.counts[row] else "unseen"
        cells.append(CellVerdict(tuple(points.positions[row].tolist()), verdict, as_shown=True))
    circle = polygons_of(shapely.Point(centre).buffer(RADIUS + 1))
    return action(cells=cells, areas=[AreaVerdict("confirmed", circle, centre)], **content)


def write_review(path, result, *actions):
    """As a download is."""
    write_json(path, review_geojson(result.review_of(list(actions))))
    return path


def table(out, name="cohort.csv"):
    """Its rows, after a command has read the results."""
    update_results(out)
    return rows_of(out / name)
