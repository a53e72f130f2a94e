"""Pictures light enough for `report.html` to be mailed. The full ones lie beside it."""

import io
from dataclasses import replace

import simplejpeg
from PIL import Image

from eosin_tf.result.pictures import Pane, Picture

_MOST_BYTES = 2_750_000  # Of the page's data. With its scripts and text it stays under 3 MB.
_BASE64_GROWTH = 4 / 3
_LIGHT_BYTES = 100_000  # A lighter picture stays as it is.
# Best first: how many pixels become one, and the quality.
_LIGHTER_FORMS = ((1, 70), (2, 85), (2, 70), (2, 55), (2, 40), (2, 30), (4, 70), (4, 40))
_LEAST_HALVED_SIDE = 800


def full_pictures(panes: list[Pane]) -> dict[str, bytes]:
    """The files that the page prefers to its own pictures, by name."""
    return {file_name(picture): picture.data for picture in _heavy(panes)}


def _heavy(panes: list[Pane]) -> list[Picture]:
    if sum(map(_bytes_of, panes)) * _BASE64_GROWTH < _MOST_BYTES / 2:
        return []
    return [pane.tissue for pane in panes if len(pane.tissue.data) > _LIGHT_BYTES]


def file_name(picture: Picture) -> str:
    return f"field-{picture.digest}.jpg"


def fit_panes(panes: list[Pane], other_bytes: int) -> list[Pane]:
    """As good as fits beside the page's other data. The peak field gets a double share."""
    room = (_MOST_BYTES - other_bytes) / _BASE64_GROWTH
    if not _heavy(panes) or sum(map(_bytes_of, panes)) <= room:
        return panes
    fitted = []
    for rank, pane in enumerate(panes):
        shares = 1 if rank else 2
        if rank:
            pane = replace(pane, layers={name: _halved(one) for name, one in pane.layers.items()})
        own_room = room * shares / (len(panes) - rank - 1 + shares)
        for_layers = _bytes_of(pane) - len(pane.tissue.data)
        fitted.append(replace(pane, tissue=_within(pane.tissue, own_room - for_layers)))
        room -= _bytes_of(fitted[-1])
    return fitted


def _bytes_of(pane: Pane) -> int:
    return sum(len(picture.data) for picture in (pane.tissue, *pane.layers.values()))


def _within(tissue: Picture, most_bytes: float) -> Picture:
    if len(tissue.data) <= max(most_bytes, _LIGHT_BYTES):
        return tissue
    _, width, _, _ = simplejpeg.decode_jpeg_header(tissue.data)
    # Halving leaves over a quarter of the bytes, so far less room is not worth a try at full size.
    forms = _LIGHTER_FORMS if len(tissue.data) < 2 * most_bytes else _LIGHTER_FORMS[1:]
    decoded = {}
    for shrink, quality in forms:
        if shrink not in decoded:
            decoded[shrink] = simplejpeg.decode_jpeg(tissue.data, min_width=width // shrink)
        data = simplejpeg.encode_jpeg(decoded[shrink], quality, colorsubsampling="420")
        if len(data) <= most_bytes:
            break
    return replace(tissue, data=data)


def _halved(layer: Picture) -> Picture:
    pixels = layer.decode()
    if max(pixels.size) < _LEAST_HALVED_SIDE:
        return layer
    buffer, size = io.BytesIO(), [(side + 1) // 2 for side in pixels.size]
    pixels.resize(size, Image.Resampling.NEAREST).save(buffer, "png")
    return replace(layer, data=buffer.getvalue())
