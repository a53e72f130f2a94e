"""How well the basal zone and abscesses are measured. Steps of `tools.figures`."""

from collections import defaultdict
from pathlib import Path

import numpy as np

import eosin_tf
from eosin_tf.detection.epithelium import classify_tissue
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.datasets import Example
from eosin_tf.labels.shapes import BASAL_ZONE
from eosin_tf.model.loading import Model, load_model
from eosin_tf.network.presets import MODEL_MPP
from eosin_tf.storage import Json
from tools.shift_figures import healthy_field, plain_cells, spread_centres, with_cells
from tools.tables import PAGE, publish, table
from tools.training_data import examples_in, zone_points

_PACKED_PIXELS = 19  # Between the centres of cells that touch.


def basal_logits(model: Model, example: Example, points: list[Json]) -> np.ndarray:
    """At each of a tile's labelled points. One that lies on no tissue is not basal."""
    runner = load_networks(model).tissue
    assert runner is not None
    with open_source(example.image) as source:
        view = View(source, example.mpp, MODEL_MPP)
        kinds = classify_tissue(view, find_tissue(view), runner, Sampling())
    assert kinds.basal is not None
    places = np.array([point["geometry"]["coordinates"] for point in points]) / view.scale
    return np.asarray(kinds.as_map(kinds.basal, -9)[kinds.positions(places)])


def basal_zone(data: Path, work: Path) -> None:
    model, zones, by_patient = load_model("default"), zone_points(data, "test"), defaultdict(list)
    for example in examples_in(data / "tissue/test"):
        if points := zones[example.name]:
            is_basal = [point["properties"]["classification"] == BASAL_ZONE for point in points]
            pairs = np.column_stack([basal_logits(model, example, points) > 0, is_basal])
            by_patient[example.group].append(pairs)
    by_patient["Both"] = [pairs for tiles in by_patient.values() for pairs in tiles]
    rows = []
    for patient, tiles in by_patient.items():
        found, labelled = np.vstack(tiles).T
        classes = [(found == labelled)[labelled == is_basal] for is_basal in (True, False)]
        right = [f"{one.mean():.0%} of {len(one)}" if len(one) else "none" for one in classes]
        rows.append([patient, *right, f"{labelled.mean():.2f}", f"{found.mean():.2f}"])
    header = ["Patient", "Basal points right", "Points above it right", "Labelled share", "Share"]
    publish(PAGE, "basal", table(header, rows))


def abscesses(data: Path, work: Path) -> None:
    random, host, crops = np.random.default_rng(0), healthy_field(data), list(plain_cells(data))
    columns, lines = np.mgrid[-3:4, -3:4].reshape(2, -1)
    packed = _PACKED_PIXELS * np.column_stack([columns + lines / 2, lines * 0.87])
    packed = packed[np.argsort(np.hypot(*packed.T))] + len(host) / 2
    rows = []
    for number in (0, 6, 12, 24):
        chosen = [crops[index] for index in random.permutation(len(crops))[:number]]
        cluster, spread = (
            eosin_tf.analyse(with_cells(host, chosen, centres), MODEL_MPP).findings.histology
            for centres in (packed, spread_centres(random))
        )
        assert cluster and cluster.largest_abscess and spread and spread.largest_abscess
        basal_share = spread.basal_share.value if spread.basal_share else "n/a"
        rows.append(
            [number, cluster.largest_abscess.value, spread.largest_abscess.value, basal_share]
        )
    header = ["Cells moved in", "Largest cluster, packed", "Spread evenly", "Basal share then"]
    publish(PAGE, "abscesses", table(header, rows))
