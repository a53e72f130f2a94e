"""Label part of an unlabelled slide with a model, as annotations that `train` reads.

The labels are model-labelled. They are marked `split=train`, so they never validate anything.

    python -m tools.self_label SLIDE MODEL OUT --right 37888
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import fire
import numpy as np
import shapely

from eosin_tf.counting.census import take_census
from eosin_tf.detection.scan import Sampling, scan
from eosin_tf.detection.tissue import SPOT
from eosin_tf.images.grid import bounds_of
from eosin_tf.images.pixel_size import resolve_mpp
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.model import load_model
from eosin_tf.network.presets import SITE
from eosin_tf.outputs.geojson import cell_rings
from eosin_tf.storage import write_json

REGION_SPOTS = 8
DOUBTFUL, SURE = 0.12, 0.27  # Scores below are background, between unknown, and above cells.


class AllOrientations:
    """A slow teacher: a sampler's mean over the eight orientations of each tile."""

    def __init__(self, sampler: Any) -> None:
        self._sampler, self.architecture = sampler, sampler.architecture

    def run(self, image: np.ndarray, draws: int, seed: int) -> dict[str, np.ndarray]:
        _, height, width, _ = image.shape
        missing = [(0, -side % self.architecture.stride) for side in (height, width)]
        padded = np.pad(image, [(0, 0), *missing, (0, 0)], "edge")
        sums: dict[str, Any] = dict.fromkeys(
            ("mean_probability", "entropy", "aleatoric", "score"), 0
        )
        for turns in range(4):
            for step in (1, -1):
                sampled = self._sampler.run(np.rot90(padded[:, ::step], turns, (1, 2)), draws, seed)
                for name in sums:
                    sums[name] += np.rot90(sampled[name], -turns, (1, 2))[:, ::step] / 8
        score = sums.pop("score")
        maps = {name: values[:, :height, :width] for name, values in sums.items()}
        sites = np.arange(padded[..., 0].size // SITE**2)
        return maps | {"score": score, "score_draws": score.reshape(1, -1), "sampled_sites": sites}


def self_label(slide: str, model: str, out: str, right: int) -> None:
    """Label the tissue left of x = `right`, in the slide's pixels."""
    path, folder, teacher = Path(slide), Path(out), load_model(model)
    with open_source(path) as source:
        levels = [
            replace(level, bounds=level.bounds._replace(right=int(right / level.downsample)))
            for level in source.levels
        ]
        mpp, _ = resolve_mpp(path, source.pixel_size, None, False)
        view = View(replace(source, levels=levels), mpp, teacher.mpp)
        scanned = scan(view, AllOrientations(teacher.sampler), Sampling())  # type: ignore[arg-type]
    census = take_census(scanned, teacher.calibration, teacher.familiar, 0)
    spot, usable = SPOT * view.scale, scanned.tissue.mask & ~scanned.tissue.shadowed
    squares = [
        shapely.box(*np.multiply(box, spot))
        for box in bounds_of(usable).blocks(REGION_SPOTS)
        if box.right * spot < right and usable[box.slices].mean() > 0.3
    ]
    region = shapely.union_all(squares).buffer(1).buffer(-1)
    shapes = [(region, "Region")]
    for ring, score in zip(cell_rings(census), census.candidates.scores, strict=True):
        cell = shapely.Polygon(ring)
        if score >= DOUBTFUL and cell.intersects(region):
            doubtful = cell.centroid.buffer(6 / view.source_mpp)
            shapes.append((cell, "Eosinophil") if score >= SURE else (doubtful, "Doubtful"))
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {"classification": name},
        }
        for shape, name in shapes
    ]
    folder.mkdir(parents=True, exist_ok=True)
    write_json(
        folder / f"{path.stem}.geojson", {"type": "FeatureCollection", "features": features}, None
    )
    (folder / path.name).unlink(missing_ok=True)
    (folder / path.name).symlink_to(path.resolve())
    (folder / "metadata.csv").write_text(
        f"name,group,split,source\n{path.stem},{path.stem},train,eoe_model_labelled\n"
    )
    print(
        f"{sum(name == 'Eosinophil' for _, name in shapes)} cells among {len(shapes) - 1} "
        "candidates"
    )


if __name__ == "__main__":
    fire.Fire(self_label)
