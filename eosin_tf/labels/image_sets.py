"""CVAT XML and COCO JSON, in which one file has the shapes of many images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely import affinity

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.source import Source
from eosin_tf.labels import outlines
from eosin_tf.labels.shapes import Annotations, Shape, gather
from eosin_tf.storage import Json

_SWAP_AXES = (0, 1, 1, 0, 0, 0)


@dataclass(frozen=True)
class ListedImage:
    """`path` is its listed name, from the listing file's folder. `size` is width and height."""

    path: Path
    size: tuple[int, int]
    read_shapes: Callable[[], list[Shape]]


class ImageSet:
    """The images that the file at `path` lists."""

    def __init__(self, path: Path, images: Sequence[ListedImage]) -> None:
        self.path, self.images = path, images
        self._by_key = defaultdict(list)
        for image in images:
            self._by_key[files.image_key(image.path)].append(image)

    def annotations_of(self, source: Source | None) -> Annotations:
        image = self.images[0] if len(self.images) == 1 else self._listed(source)
        if source and all(image.size) and image.size != source.bounds.size:
            raise UserError(
                f"{self.path}: was drawn on {image.size[0]} × {image.size[1]} pixels, but "
                f"{source.path.name} has {source.bounds.right} × {source.bounds.bottom}. Use the "
                "image that it was drawn on."
            )
        return gather(self.path, image.read_shapes())

    def _listed(self, source: Source | None) -> ListedImage:
        image = source.path if source else Path("image")
        namesakes = self._by_key.get(files.image_key(image), [])
        best = files.best_matches(image, [listed.path for listed in namesakes])
        if len(best) != 1:
            raise UserError(
                f"{self.path}: lists {len(self.images)} images, of which {len(best)} are named "
                f"{image.name}. Give the image the name that it has there."
            )
        return next(listed for listed in namesakes if listed.path == best[0])


def _beside(path: Path, name: str) -> Path:
    return path.parent / PureWindowsPath(name).as_posix()


def read_cvat(path: Path, root: Element) -> ImageSet:
    if root.find("track") is not None:
        raise UserError(f"{path}: is CVAT's format for video. Export it as CVAT for images.")
    images = [
        ListedImage(
            _beside(path, image.attrib["name"]),
            (int(image.get("width", 0)), int(image.get("height", 0))),
            partial(_cvat_shapes, image),
        )
        for image in root.iter("image")
    ]
    return ImageSet(path, images)


def _cvat_shapes(image: Element) -> list[Shape]:
    drawn = [element for element in image if element.tag != "tag"]  # A tag is on the whole image.
    return [Shape(_cvat_geometry(element), element.get("label", "")) for element in drawn]


def _cvat_geometry(element: Element) -> shapely.Geometry:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    kind, rotation = element.tag, float(element.get("rotation", 0))
    if kind == "box":
        return affinity.rotate(shapely.box(*numbers("xtl", "ytl", "xbr", "ybr")), rotation)
    if kind == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        upright = outlines.ellipse_in(x - across, y - down, x + across, y + down)
        return affinity.rotate(upright, rotation)
    if kind == "mask":
        left, top, width = numbers("left", "top", "width")
        runs = [int(run) for run in element.attrib["rle"].split(",")]
        return affinity.translate(outlines.area_of_runs(runs, int(width)), left, top)
    builders = {
        "polygon": outlines.outline_through,
        "polyline": outlines.line_through,
        "points": shapely.MultiPoint,
    }
    if kind not in builders:
        raise ValueError(f"it has a CVAT {kind}, which marks no cell and no region")
    pairs = [pair.split(",") for pair in element.attrib["points"].split(";")]
    return builders[kind](np.array(pairs, float))


def read_coco(path: Path, content: Json) -> ImageSet:
    classes = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    by_image = defaultdict(list)
    for annotation in content["annotations"]:
        by_image[annotation["image_id"]].append(annotation)
    images = [
        ListedImage(
            _beside(path, image["file_name"]),
            (int(image.get("width") or 0), int(image.get("height") or 0)),
            partial(_coco_shapes, by_image[image["id"]], classes),
        )
        for image in content["images"]
    ]
    return ImageSet(path, images)


def _coco_shapes(annotations: list[Json], classes: dict[int, str]) -> list[Shape]:
    return [
        Shape(_coco_geometry(annotation), classes[annotation["category_id"]] if classes else "")
        for annotation in annotations
    ]


def _coco_geometry(annotation: Json) -> shapely.Geometry:
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, dict):  # A mask, stored column by column.
        (height, _), counts = segmentation["size"], segmentation["counts"]
        runs = _unpack_runs(counts) if isinstance(counts, str) else counts
        return affinity.affine_transform(outlines.area_of_runs(runs, height), _SWAP_AXES)
    if segmentation and any(segmentation):
        rings = [np.reshape(ring, (-1, 2)) for ring in segmentation]
        return shapely.GeometryCollection([outlines.outline_through(ring) for ring in rings])
    if annotation.get("keypoints"):
        keypoints = np.reshape(annotation["keypoints"], (-1, 3))  # x, y, and 0 if it is not set.
        return shapely.MultiPoint(keypoints[keypoints[:, 2] > 0, :2])
    left, top, width, height = map(float, annotation["bbox"])
    if not width and not height:
        return shapely.Point(left, top)
    return shapely.box(left, top, left + width, top + height)


def _unpack_runs(text: str) -> list[int]:
    """COCO's packing: signed numbers, five bits to a character, with the lowest first.

    From the fourth run on, each is stored as its difference from the one two before it.
    pycocotools would decode each cell to a mask of the whole slide.
    """
    runs: list[int] = []
    value = bits = 0
    for character in text:
        has_more, part = divmod(ord(character) - ord("0"), 32)
        value += part << bits
        bits += 5
        if not has_more:
            if part >= 16:
                value -= 1 << bits
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = bits = 0
    return runs
