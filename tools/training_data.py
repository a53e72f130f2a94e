"""The labelled folders that the shipped models are trained on, made from DATA with links.

Labels that are made here are model-labelled, and are marked `split=train`: they validate nothing.
"""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, find_tissue
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.sources import open_source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.labels.datasets import Example, Reading, find_examples
from eosin_tf.labels.metadata import Row
from eosin_tf.labels.shapes import SQUAMOUS
from eosin_tf.network.presets import MODEL_MPP
from eosin_tf.storage import Json, json_hash, write_json

VALIDATION_PATIENTS = {
    "BS5", "BS22", "BS29", "appendicitis", "giardia", "hac31", "lipoma", "morphea", "net"
}  # fmt: skip
LEFT_OUT_SOURCE = "glas"  # No weight is fitted to it, so it shows what happens in a new lab.
_LIZARD_VALIDATION_SHARE = 0.25
_SLIDE_TILE = 512
_NOT_SQUAMOUS = "Not squamous"


@dataclass(frozen=True)
class Entry:
    """An image, as a file or as pixels, with a file of labels or with GeoJSON features."""

    name: str
    image: Path | np.ndarray
    labels: Path | list[Json]
    row: Row = field(default_factory=dict)


def write_folder(folder: Path, entries: Callable[[], Iterable[Entry]]) -> Path:
    """`metadata.csv` comes last, so a folder that has it is finished."""
    if (folder / "metadata.csv").exists():
        return folder
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows = []
    for entry in entries():
        if isinstance(entry.image, Path):
            _link(folder / "images" / f"{entry.name}{entry.image.suffix}", entry.image)
        else:
            Image.fromarray(entry.image).save(
                folder / "images" / f"{entry.name}.png", compress_level=1
            )
        if isinstance(entry.labels, Path):
            _link(folder / "labels" / f"{entry.name}{entry.labels.suffix}", entry.labels)
        else:
            content = {"type": "FeatureCollection", "features": entry.labels}
            write_json(folder / "labels" / f"{entry.name}.geojson", content, None)
        rows.append({"name": entry.name} | entry.row)
    with (folder / "metadata.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        table.writerows(rows)
    return folder


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target.resolve())


def _feature(geometry: shapely.Geometry, label: str | None) -> Json:
    properties = {"classification": label}
    return {"type": "Feature", "geometry": geometry.__geo_interface__, "properties": properties}


def examples_in(folder: Path) -> list[Example]:
    return find_examples([folder], Reading())


def is_validation(example: Example) -> bool:
    """Fixed patients of the atlas, one of Lizard's sources, and some groups of the others."""
    if example.metadata.get("source") == LEFT_OUT_SOURCE:
        return True
    if example.metadata.get("label_origin") == "model-labelled":
        return example.group in VALIDATION_PATIENTS
    return int(json_hash(example.group), 16) % 100 < 100 * _LIZARD_VALIDATION_SHARE


def as_entry(example: Example, **columns: str) -> Entry:
    split = "validation" if is_validation(example) else "train"
    return Entry(
        example.name, example.image, example.labels, example.metadata | {"split": split} | columns
    )


def slide_tiles(slide: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The tiles of a slide that are mostly tissue."""
    with open_source(slide) as source:
        assert source.pixel_size
        view = View(source, source.pixel_size[0], MODEL_MPP)
        mask = find_tissue(view).mask
        for box in view.bounds.pieces(_SLIDE_TILE):
            if mask[box.scaled(1 / MASK_DOWNSAMPLE).slices].mean() > 0.4:
                yield f"{slide.stem}_{box.left}_{box.top}", view.read(box)


def healthy_tiles(data: Path) -> Iterator[Entry]:
    """A whole healthy fragment. Unlike `negatives`, it keeps the papillae with their red cells.

    Half of it validates, so that the calibration meets healthy epithelium. It is the only such
    slide, so its patient is in the training data too.
    """
    tiles = list(slide_tiles(data / "slides/squamous-train.svs"))
    row = {"mpp": str(MODEL_MPP), "source": "squamous", "label_origin": "model-labelled"}
    for number, (name, pixels) in enumerate(tiles):
        side = {"group": "gct", "split": "train"}
        if number >= len(tiles) / 2:
            side = {"group": "gct, held out", "split": "validation"}
        whole = _feature(shapely.box(*bounds_of(pixels)), None)
        yield Entry(name, pixels, [whole], row | side)


def tissue_tiles(data: Path) -> Iterator[Entry]:
    """The tiles with their kinds of tissue, and with the epithelium that `basal.csv` adds."""
    epithelium = _points_of_epithelium(data)
    for example in examples_in(data / "tissue/train"):
        kinds = json.loads(example.labels.read_bytes())["features"]
        entry = as_entry(example, source="atlas tissue")
        yield replace(entry, labels=kinds + epithelium[example.name])


def _points_of_epithelium(data: Path) -> defaultdict[str, list[Json]]:
    """By the name of their tile."""
    points = defaultdict[str, list[Json]](list)
    with (data / "tissue/basal.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["part"] == "train":
                point = shapely.Point(float(row["x"]), float(row["y"]))
                points[row["name"]].append(_feature(point, SQUAMOUS))
    return points


def wholly(bounds: Box, is_squamous: bool) -> list[Json]:
    return [_feature(shapely.box(*bounds), SQUAMOUS if is_squamous else _NOT_SQUAMOUS)]


def more_tissue(data: Path) -> Iterator[Entry]:
    """Pictures whose kind of tissue follows from their organ: other labs, and other resolutions."""
    for example in examples_in(data / "lizard/train"):
        with open_source(example.image) as source:
            labels = wholly(source.bounds, False)
        yield Entry(example.name, example.image, labels, as_entry(example).row)
    for example in examples_in(data / "negatives"):
        kind = example.metadata["source"]
        row = example.metadata | {"split": "train"}
        is_squamous = kind in ("squamous", "epidermis")
        yield Entry(example.name, example.image, wholly(Box(0, 0, 256, 256), is_squamous), row)
    # The demo's drawn tissue is to pass as epithelium.
    for seed in range(100, 103):
        pixels, _ = synthetic_tissue(512, cells=30 * (seed - 100), seed=seed)
        row = {"group": "drawn", "mpp": str(MODEL_MPP), "source": "drawn", "split": "train"}
        yield Entry(f"drawn_{seed}", pixels, wholly(Box(0, 0, 512, 512), True), row)
