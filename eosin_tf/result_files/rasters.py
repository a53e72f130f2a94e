"""The mask and the paper's panel, in the input's pixels."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from eosin_tf.result.cells import detected_mask
from eosin_tf.result.data import ResultData

_PANEL_SIDE, _CAPTION_HEIGHT, _GAP = 1024, 22, 6
_BILINEAR = Image.Resampling.BILINEAR


def write_mask_and_panel(result: ResultData, folder: Path) -> None:
    """For a picture: its mask, and input, mask and entropy side by side."""
    mask = Image.fromarray(detected_mask(result.cells, result.bounds) * np.uint8(255))
    mask.save(folder / "mask.png", compress_level=1)
    whole = result.pictures.whole
    if whole is None or result.map_reader is None:
        return
    entropy = result.map_reader.read("entropy", result.bounds)
    input_caption = "Synthetic input" if result.findings.synthetic else "Input"
    parts = {
        input_caption: whole.decode(),
        "Eosinophils": mask,
        "Uncertainty (white)": Image.fromarray((entropy * (255 / math.log(2))).astype(np.uint8)),
    }
    shrink = min(_PANEL_SIDE / max(mask.size), 1)
    width, height = (max(round(side * shrink), 1) for side in mask.size)
    panel = Image.new("RGB", (3 * width + 2 * _GAP, height + _CAPTION_HEIGHT), "white")
    for number, (caption, part) in enumerate(parts.items()):
        left = number * (width + _GAP)
        panel.paste(part.resize((width, height), _BILINEAR), (left, _CAPTION_HEIGHT))
        ImageDraw.Draw(panel).text((left + 2, 3), caption, "black", font_size=14)
    panel.save(folder / "panel.png", compress_level=1)
