"""Grow nucleus outlines into whole-cell outlines, in a copy of a labelled folder.

Lizard often outlines only an eosinophil's nucleus, and EoE work outlines the whole cell. The
grown masks are model-labelled: a colour rule makes them.

    python -m tools.whole_cells DATA OUT
"""

import shutil
from pathlib import Path

import fire
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import measure

from eosin_tf.labels.masks import read_mask

MPP = 0.5
REACH, RIM = 7, 2  # Pixels at 0.5 µm: how far granules may lie from the label, and a plain rim.
MAX_AREA = 300  # 75 µm², a cell of 10 µm across.


def grow(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Add to each label the adjoining pixels that are clearly redder than their surroundings."""
    density = -np.log((image + 1.0) / 256)
    redness = ndimage.gaussian_filter(density[..., 1] - 0.9 * density[..., 0], 1)
    distance, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    owner, grown = labels[tuple(nearest)], labels.copy()
    for cell in measure.regionprops(labels):
        top, left, bottom, right = cell.bbox
        window = np.s_[max(top - 16, 0) : bottom + 16, max(left - 16, 0) : right + 16]
        mine, away, red = owner[window] == cell.label, distance[window], redness[window]
        usual, reddest = np.median(red), np.percentile(red[mine & (away <= 3)], 92)
        granules = mine & (away <= REACH) & (red > usual + max(0.45 * (reddest - usual), 0.04))
        body = ndimage.binary_propagation(mine & (away <= RIM), mask=granules | (away <= RIM))
        body = ndimage.gaussian_filter(ndimage.binary_fill_holes(body) * 1.0, 1.5) > 0.42
        body = ndimage.binary_propagation(mine & (away == 0), mask=mine & (body | (away == 0)))
        limit = np.sort(away[body])[:MAX_AREA].max(initial=0)
        grown[window][body & (away <= limit)] = cell.label
    return grown


def whole_cells(data: str, out: str) -> None:
    source, target = Path(data), Path(out)
    for name in ("images", "masks"):
        (target / name).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "metadata.csv", target / "metadata.csv")
    for path in sorted((source / "images").iterdir()):
        shutil.copyfile(path, target / "images" / path.name)
        labels = read_mask(source / "masks" / f"{path.stem}.png", None, MPP)
        labels = (measure.label(labels) if labels.dtype == bool else labels).astype(np.uint16)
        if labels.any():
            labels = grow(np.asarray(Image.open(path).convert("RGB")), labels)
        Image.fromarray(labels).save(target / "masks" / f"{path.stem}.png")


if __name__ == "__main__":
    fire.Fire(whole_cells)
