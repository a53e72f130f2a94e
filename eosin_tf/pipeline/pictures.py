"""Take a result's pictures: its highest fields, their maps and the overview."""

import io
import math
import zlib
from functools import partial

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.counting.fields import DENSITY_DOWNSAMPLE
from eosin_tf.detection.maps import Maps
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.view import View
from eosin_tf.result.counts import Field
from eosin_tf.result.pictures import FULL_SCALE, LAYER_STEPS, Pane, Picture, Pictures, Rectangle
from eosin_tf.threads import in_parallel

_DENSEST_STEP = 19  # The tissue still shows through the densest yellow.
_PANE_SIDE = 2400  # A 40× field fits at full resolution.
_WHOLE_SIDE = 1024
_PANE_MARGIN = 48
_PANE_BYTES = 880_000
_JPEG_QUALITIES = (90, 65, 45, 25)
_OVERVIEW_SIDE, _OVERVIEW_MARGIN = 1800, 40
_CYAN, _WHITE, _YELLOW = (0, 229, 255), (255, 255, 255), (255, 214, 0)


def take_pictures(scan: Scan, fields: list[Field], density: np.ndarray | None) -> Pictures:
    """A pane for each field and the overview or, without fields, the whole image.

    Args:
        scan: Has the pixels and the maps.
        fields: The highest, in the input's pixels.
        density: `[rows, columns]`: the expected count of the field around each density pixel.
    """
    source, has_tissue = scan.view.source, scan.tissue.mask.any()
    if has_tissue and not fields:
        pane = take_pane(scan, source.bounds)
        return Pictures([pane], whole=None if source.is_slide else pane.tissue)
    whole = None if source.is_slide else photograph(scan.view, source.bounds, _WHOLE_SIDE)
    if density is None:
        return Pictures(whole=whole)
    panes = list(in_parallel(partial(take_pane, scan), [field.box for field in fields]))
    share = np.clip(density / (4 * DIAGNOSTIC), 0, 1)
    opacity = np.rint(_DENSEST_STEP * share).astype(np.uint8)
    density_box = _rectangle(
        bounds_of(opacity), scan.view.scale * MASK_DOWNSAMPLE * DENSITY_DOWNSAMPLE
    )
    return Pictures(panes, _overview(scan), _layer(opacity, _YELLOW, density_box), whole)


def take_pane(scan: Scan, area: Box) -> Pane:
    """`area` is in the input's pixels."""
    extent = area.grown(_PANE_MARGIN).clipped(scan.view.source.bounds)
    return Pane(photograph(scan.view, extent), take_layers(scan.view, scan.maps, extent))


def take_layers(scanned: View, maps: Maps, extent: Box) -> dict[str, Picture]:
    window = extent.scaled(1 / scanned.scale).clipped(scanned.bounds)
    layers = {}
    for name, full_scale in FULL_SCALE.items():
        colour = _CYAN if name == "mean_probability" else _WHITE
        steps = maps.read_steps(window, name, LAYER_STEPS / full_scale)
        layers[name] = _layer(steps, colour, _rectangle(window, scanned.scale))
    return layers


def photograph(scanned: View, extent: Box, longest_side: int = _PANE_SIDE) -> Picture:
    """A box of the input at its own resolution, or as near to it as size allows."""
    shrink = max(max(extent.size) / longest_side, 1)
    view = View(scanned.source, scanned.source_mpp, scanned.source_mpp * shrink)
    box = extent.scaled(1 / view.scale).clipped(view.bounds)
    pixels = view.read(box)
    is_large = max(box.size) >= 0.6 * _PANE_SIDE
    for quality in _JPEG_QUALITIES[1:] if is_large else _JPEG_QUALITIES:
        tissue = _jpeg(pixels, _rectangle(box, view.scale), quality)
        if len(tissue.data) < _PANE_BYTES:
            break
    return tissue


def _overview(scan: Scan) -> Picture:
    """The part of the image that has tissue."""
    tissue = scan.tissue
    around = Box.enclosing(tissue.fragment_boxes[1:])
    box = around.grown(_OVERVIEW_MARGIN).clipped(bounds_of(tissue.mask))
    shrink = max(max(box.size) / _OVERVIEW_SIDE, 1)
    size = [math.ceil(side / shrink) for side in box.size]
    pixels = cv2.resize(tissue.overview[box.slices], size, interpolation=cv2.INTER_AREA)
    return _jpeg(pixels, _rectangle(box, scan.view.scale * MASK_DOWNSAMPLE), 85)


def _layer(steps: np.ndarray, colour: tuple[int, int, int], box: Rectangle) -> Picture:
    """A palette image in one colour, whose indices are steps of opacity."""
    pixels, buffer = Image.fromarray(np.minimum(steps, LAYER_STEPS)), io.BytesIO()
    pixels.putpalette(colour * (LAYER_STEPS + 1))
    pixels.save(buffer, "png", transparency=bytes(range(0, 256, 8)), compress_type=zlib.Z_RLE)
    return Picture(buffer.getvalue(), "png", box)


def _jpeg(pixels: np.ndarray, box: Rectangle, quality: int) -> Picture:
    return Picture(simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420"), "jpeg", box)


def _rectangle(box: Box, scale: float) -> Rectangle:
    left, top, width, height = (round(value * scale, 2) for value in (*box[:2], *box.size))
    return left, top, width, height
