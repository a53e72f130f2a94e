"""Inputs that tests make for themselves."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import shapely
import tifffile
from PIL import Image

from eosin_tf.detection.candidates import Candidates
from eosin_tf.images.synthetic import synthetic_tissue

ROOT = Path(__file__).parent.parent
EOSIN = [sys.executable, "-m", "eosin_tf.tools"]
GLASS = (243, 243, 243)


def eosin(*arguments, **options):
    return subprocess.run([*EOSIN, *map(str, arguments)], capture_output=True, text=True, **options)


def picture(path, side=192, cells=5, seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(synthetic_tissue(side, cells, seed)[0]).save(path, **options)
    return path


def labelled_folder(folder, images=8, cells=4, side=128):
    rows = ["name,group,mpp,site"]
    (folder / "masks").mkdir(parents=True)
    for n in range(images):
        picture(folder / "images" / f"case{n}.png", side, cells, n)
        labels = synthetic_tissue(side, cells, n)[1].astype(np.uint16)
        Image.fromarray(labels).save(folder / "masks" / f"case{n}.png")
        rows.append(f"case{n},patient{n // 2},0.5,{'ab'[n >= images / 2]}")
    (folder / "metadata.csv").write_text("\n".join(rows))
    return folder


def scored_candidates(scores, centres=None):
    """Both networks give each candidate its score, in each of 20 draws."""
    scores = np.array(scores)
    centres = np.zeros((len(scores), 2)) if centres is None else centres
    draws, zeros = scores[:, None].repeat(20, 1), np.zeros(len(scores))
    return Candidates(centres, scores, draws, np.full(len(scores), 200), zeros, zeros, zeros)


def slide_pixels():
    """Two fragments on glass: 40 cells at the left and 4 at the right."""
    pixels = np.full((1280, 2816, 3), GLASS, np.uint8)
    pixels[200:1000, 200:1000] = synthetic_tissue(800, 40, 1)[0]
    pixels[400:900, 2100:2600] = synthetic_tissue(500, 4, 2)[0]
    return pixels


def write_svs(path, pixels, mpp=0.5, label=None):
    head = f"Aperio Image Library v12\n{pixels.shape[1]}x{pixels.shape[0]} (256x256)|MPP = {mpp}"
    options = {"compression": "zlib", "compressionargs": {"level": 1}, "metadata": None}
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, tile=(256, 256), description=head, **options)
        file.write(np.asarray(Image.fromarray(pixels).reduce(4)), tile=(256, 256), **options)
        if label is not None:
            file.write(
                label, description="Aperio Image Library v12\nlabel 64x64", subfiletype=1, **options
            )
    return path


def write_geojson(path, *shapes):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shape),
            "properties": {"classification": name and {"name": name}},
        }
        for shape, name in shapes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def cells_in(folder, only="Eosinophil"):
    """Rows of x, y and probability."""
    features = json.loads((folder / "cells.geojson").read_text())["features"]
    rows = [
        (
            *shapely.geometry.shape(f["geometry"]).centroid.coords[0],
            f["properties"]["measurements"]["probability"],
        )
        for f in features
        if only in (None, f["properties"]["classification"]["name"])
    ]
    return np.reshape(rows, (-1, 3))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
