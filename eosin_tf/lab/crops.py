"""The sample's pictures. They are cut once, so that reading needs no slide and waits for none."""

import io
from collections import defaultdict
from pathlib import Path

from PIL import Image

from eosin_tf.cohort.locating import find_image
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.lab.population import CountedSlide, Population
from eosin_tf.labels.sample_file import WINDOW, SampleRow
from eosin_tf.progress import log, progress_bar
from eosin_tf.storage import staged
from eosin_tf.threads import in_parallel

CROPS = ".sample-crops"  # Hidden, so that no command takes them for images.
_CELL_UM, _WINDOW_MARGIN_UM = 64.0, 12.0


def crop_file(results: Path, row: SampleRow) -> Path:
    return results / CROPS / f"{row.key}.jpg"


def crop_box(row: SampleRow) -> Box:
    """What a row's picture shows, in its image's pixels."""
    assert row.mpp is not None
    if row.kind == WINDOW:
        return row.window.grown(round(_WINDOW_MARGIN_UM / row.mpp))
    return Box(row.x, row.y, row.x, row.y).grown(round(_CELL_UM / 2 / row.mpp))


def cut_crops(results: Path, rows: list[SampleRow], population: Population) -> None:
    """Those that are not there yet, at the resolution of the scan."""
    lacking = defaultdict(list)
    for row in rows:
        if row.mpp and not crop_file(results, row).exists():
            lacking[row.path].append(row)

    def cut(slide: CountedSlide) -> bool:
        summary = slide.summary
        image = find_image(slide.folder, summary.input_hash)
        if image is None:
            return False
        with open_source(image) as source:
            view = View(source, summary.mpp, summary.mpp)
            for row in filter(lambda row: row.is_on(summary.input_hash), lacking[slide.path]):
                buffer = io.BytesIO()
                pixels = Image.fromarray(view.read(crop_box(row)))
                pixels.save(buffer, "jpeg", quality=95, subsampling=0)
                with staged(crop_file(results, row)) as draft:
                    draft.write_bytes(buffer.getvalue())
        return True

    (results / CROPS).mkdir(exist_ok=True)
    slides = [slide for slide in population.slides if slide.path in lacking]
    found = progress_bar(in_parallel(cut, slides), "Cutting crops", "image", total=len(slides))
    if lost := [slide.path for slide, is_found in zip(slides, found, strict=True) if not is_found]:
        log.warning(
            "Warning: %d images, such as %s, are not where they were counted, so the gallery "
            "lacks their crops. Run predict on them where they are, and then sample --cells 0.",
            len(lost),
            lost[0],
        )
