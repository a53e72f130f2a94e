"""Results of format 1, which kept their replicates and pictures inside `report.html`."""

import base64
import html
import json
import re
import zlib
from pathlib import Path

import numpy as np
import shapely

from eosin_tf.counting.search import totals_at
from eosin_tf.result.data import Regions
from eosin_tf.result.pictures import Pane, Picture, Pictures
from eosin_tf.result.replicates import MOST_MISSED, REPLICATES, Peaks, Replicates
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.details import Details
from eosin_tf.storage import Json

_DATA = re.compile(r'<script id="data" type="application/json">(.*?)</script>', re.DOTALL)
_IMAGE = re.compile(r'<image href="(data:.*?)" x="(.*?)" y="(.*?)" width="(.*?)" height="(.*?)"')


def details_from_report(report: Path, summary: Summary) -> Details:
    if not summary.tissue_mm2:
        nothing = Replicates(np.zeros((1, 2)), np.zeros((1, REPLICATES), np.uint8))
        return Details(Regions(), nothing, None, Pictures())
    page = report.read_text(encoding="utf-8")
    data = json.loads(_DATA.findall(page)[0])
    points = np.array(data["points"]) * summary.mpp
    outcomes = np.frombuffer(zlib.decompress(base64.b64decode(data["outcomes"])), np.uint8)
    outcomes = outcomes.reshape(len(points), -1)
    missed = np.minimum(outcomes >> 1, MOST_MISSED)
    replicates = Replicates.pack(points, outcomes & 1 > 0, missed, np.ones(outcomes.shape, bool))
    peaks = None
    if summary.peak:
        centres = np.array(data["peakCentres"]) * summary.mpp
        radius = data["radius"] * summary.mpp
        peaks = Peaks(totals_at(points, replicates.counted, radius, centres), centres)
    overview = [
        _picture(html.unescape(url), [float(number) for number in box])
        for url, *box in _IMAGE.findall(page)
    ]
    pictures = Pictures([_pane(field) for field in data["fields"]], *overview)
    # That format knew a fragment by its bounds, and did not keep the marked region.
    fragments = {fragment.id: shapely.box(*fragment.bounds) for fragment in summary.fragments}
    return Details(Regions(None, fragments), replicates, peaks, pictures)


def _pane(field: Json) -> Pane:
    layers = {name: _picture(url, field["layerBox"]) for name, url in field["layers"].items()}
    return Pane(_picture(field["image"], field["box"]), layers)


def _picture(url: str, box: list[float]) -> Picture:
    kind = "png" if url.startswith("data:image/png") else "jpeg"
    left, top, width, height = box
    return Picture(base64.b64decode(url.partition(",")[2]), kind, (left, top, width, height))
