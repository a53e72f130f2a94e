"""What becomes of a count when the picture or its setting changes. Steps of `tools.figures`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import eosin_tf
from eosin_tf.detection.second_look import cut_crops
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.labels.datasets import load_patches
from eosin_tf.network.architecture import CROP
from eosin_tf.network.presets import MODEL_MPP
from eosin_tf.result.summary import Summary
from eosin_tf.training.augment import blend
from tools.spoiling import changed, focus_and_compression, light_and_stain
from tools.tables import PAGE, publish, table
from tools.training_data import examples_in

# At 0.5 µm. Neither was trained on.
_DENSE_RIGHT_SECTION = Box(34_856, 5456, 35_624, 6224)
_HEALTHY_SIDE = 768
_PLAIN_TARGET, _MOVED_RADIUS = 0.99, 12


def read_slide(data: Path, name: str, box: Box | None = None) -> np.ndarray:
    """At the model's pixel size."""
    with open_source(data / "slides" / name) as source:
        assert source.pixel_size
        view = View(source, source.pixel_size[0], MODEL_MPP)
        return view.read(box or view.bounds)


def healthy_field(data: Path) -> np.ndarray:
    """The square of `no-eoe.svs` with the least glass."""
    pixels = read_slide(data, "no-eoe.svs")
    squares = Box(0, 0, *pixels.shape[1::-1]).pieces(_HEALTHY_SIDE)
    whole = [pixels[box.slices] for box in squares if box.area == _HEALTHY_SIDE**2]
    return np.ascontiguousarray(min(whole, key=lambda square: np.mean(square[..., 1] > 215)))


def _reasons(found: Summary) -> str:
    return ", ".join(f"`{warning.reason}`" for warning in found.warnings) or "none"


def robustness(data: Path, work: Path) -> None:
    dense, healthy = read_slide(data, "eoe-biopsy.svs", _DENSE_RIGHT_SECTION), healthy_field(data)

    def row(
        name: str, images: list[np.ndarray], mpp: float = MODEL_MPP, seed: int = 0
    ) -> list[str]:
        inflamed, other = (eosin_tf.analyse(image, mpp, seed=seed).findings for image in images)
        change = f"{(inflamed.cells.count or 0) / usual - 1:+.0%}"
        return [name, change, _reasons(inflamed), str(other.cells.count or 0), _reasons(other)]

    usual = eosin_tf.analyse(dense, MODEL_MPP).findings.cells.count or 1
    both = [dense, healthy]
    doubled = [cv2.resize(one, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC) for one in both]
    rows = [row("Another seed", both, seed=1), row("Enlarged to 40×", doubled, MODEL_MPP / 2)]
    for name, change in (light_and_stain() | focus_and_compression()).items():
        rows.append(row(name, [changed(image, change) for image in both]))
    rows.append(row("Pixel size given as half", both, MODEL_MPP / 2))
    rows.append(row("Pixel size given as double", doubled))
    header = ["Change", f"EoE count ({usual})", "Warnings", "Healthy count", "Warnings"]
    publish(PAGE, "robustness", table(header, rows))


def trust(data: Path, work: Path) -> None:
    rows = []
    for title, folder in (
        ("New patients", "cells/new_patients"),
        ("Atlas test", "cells/test"),
        ("Lizard", "lizard/test"),
        ("Plant seed", "cells/unfamiliar"),
    ):
        reasons, in_maps, in_cells = Counter[str](), [], []
        examples, untrusted = examples_in(data / folder), 0
        for example in examples:
            result = eosin_tf.analyse(example.image, example.mpp)
            untrusted += not result.findings.trusted
            reasons.update(warning.reason for warning in result.findings.warnings)
            in_maps.append(result.maps["epistemic"].mean())
            in_cells += [cell.epistemic or 0 for cell in result.cells]
        named = ", ".join(f"{number} `{reason}`" for reason, number in reasons.most_common())
        doubts = [f"{1000 * np.mean(values):.1f}" for values in (in_maps, in_cells)]
        rows.append([title, len(examples), untrusted, named, *doubts])
    header = [
        "Images",
        "Fields",
        "Untrusted",
        "Warnings",
        "Epistemic in the maps",
        "Of a candidate",
    ]
    publish(PAGE, "trust", table(header, rows))


def plain_cells(data: Path) -> Iterator[np.ndarray]:
    """Crops of the EoE test fields' eosinophils that both readings rated high, and lie apart."""
    for example in examples_in(data / "cells/test"):
        for patch in load_patches(example, MODEL_MPP) if example.group == "eoe" else ():
            marks = patch.marks[patch.marks.weights > 0]
            for centre in marks.centres[marks.targets >= _PLAIN_TARGET]:
                if np.sort(np.hypot(*(marks.centres - centre).T))[1:2].min(initial=99) > CROP / 2:
                    yield cut_crops(patch.image, centre[None].astype(int))[0]


def with_cells(host: np.ndarray, crops: list[np.ndarray], centres: np.ndarray) -> np.ndarray:
    """The cells' colours are taken half-way to the host's."""
    image = host.copy()
    disc = np.hypot(*(np.indices((CROP, CROP)) - CROP // 2)) <= _MOVED_RADIUS
    for crop, centre in zip(crops, centres.astype(int), strict=False):
        blend(image, crop, disc, centre - CROP // 2)
    return image


def spread_centres(random: np.random.Generator) -> np.ndarray:
    """Shuffled, and 40 µm apart in `healthy_field`."""
    return random.permutation(np.mgrid[64:720:80, 64:720:80].reshape(2, -1).T)


def moved_cells(data: Path, work: Path) -> None:
    random, host, crops = np.random.default_rng(0), healthy_field(data), list(plain_cells(data))
    rows = []
    for number in (0, 3, 8, 18):
        counts = []
        for _ in range(5 if number else 1):
            chosen = [crops[index] for index in random.permutation(len(crops))[:number]]
            image = with_cells(host, chosen, spread_centres(random))
            counts.append(eosin_tf.analyse(image, MODEL_MPP).findings.cells.count or 0)
        rows.append([number, ", ".join(map(str, sorted(counts)))])
    publish(PAGE, "moved", table(["Cells moved in", "Counts"], rows))
