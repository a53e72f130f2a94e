"""Slides whose levels disagree."""

from contextlib import ExitStack

import numpy as np
import pytest
import tifffile
from builders import GLASS, slide_pixels
from PIL import Image

import eosin_tf
from eosin_tf import UserError
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.pyramid import with_sound_levels
from eosin_tf.images.slides import open_slide
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View

PIXELS = slide_pixels()
LEFT_FRAGMENT = 1024  # It ends before this column.


def write_pyramid(path, spoiled=(), fill=None, compression="jpeg"):
    """The `spoiled` levels lack the left fragment: they have `fill` there, or no bytes."""
    options = {"tile": (64, 64), "compression": compression, "metadata": None}
    with tifffile.TiffWriter(path) as file:
        for step in (1, 4, 16):
            level = np.array(Image.fromarray(PIXELS).reduce(step))
            if step in spoiled and fill is not None:
                level[:, : LEFT_FRAGMENT // step] = fill
            file.write(level, description="Aperio Image|MPP = 0.5", **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for step, page in zip((1, 4, 16), file.pages, strict=True):
            if step in spoiled and fill is None:
                counts = np.reshape(page.databytecounts, page.chunked[:2])
                counts[:, : LEFT_FRAGMENT // step // 64] = 0
                page.tags["TileByteCounts"].overwrite(counts.ravel().tolist())
    return path


def assert_all_tissue_is_seen(source):
    source = with_sound_levels(source, 0.5)
    assert find_tissue(View(source, 0.5, 0.5)).area_mm2 == pytest.approx(0.2225, rel=0.2)
    view = View(source, 0.5, 2)
    assert view.read(view.bounds)[60:240, 60:240, 1].mean() == pytest.approx(135, abs=15)


@pytest.mark.parametrize(
    ("spoiled", "fill", "compression"),
    [
        ((4, 16), None, "jpeg"),
        ((4,), None, "jpeg"),
        ((4, 16), GLASS, "jpeg"),
        ((16,), 0, "jpeg"),
        ((4, 16), 255, None),
    ],
)
def test_a_coarse_level_cannot_hide_tissue(tmp_path, spoiled, fill, compression):
    with open_source(write_pyramid(tmp_path / "a.svs", spoiled, fill, compression)) as source:
        assert_all_tissue_is_seen(source)


def test_nor_can_it_through_openslide(tmp_path):
    with ExitStack() as open_files:
        path = write_pyramid(tmp_path / "a.svs", (4, 16), 255)
        assert_all_tissue_is_seen(open_slide(path, "aperio", open_files))


@pytest.mark.parametrize("empty_levels", [(), (1, 4, 16)], ids=["whole", "sparse"])
def test_levels_that_agree_are_kept(tmp_path, empty_levels):
    with open_source(write_pyramid(tmp_path / "a.svs", empty_levels)) as source:
        levels = with_sound_levels(source, 0.5).levels
    assert [level.downsample for level in levels if level.is_stored] == [1, 4, 16]


def test_the_count_takes_in_what_the_overview_lacks(tmp_path):
    path = write_pyramid(tmp_path / "a.svs", (4, 16), GLASS)
    assert len(eosin_tf.analyse(path, samples=2).findings.fragments) == 2


@pytest.mark.parametrize("fill", [None, GLASS, 0])
def test_empty_tiles_in_the_finest_level_are_no_low_count(tmp_path, fill):
    with pytest.raises(UserError, match="empty tiles over 0.1. mm²"):
        eosin_tf.analyse(write_pyramid(tmp_path / "a.svs", (1,), fill), samples=2)
