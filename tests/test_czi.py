import re
import struct
import sys

import imagecodecs
import numpy as np
import pytest
from pylibCZIrw import czi

import eosin_tf
from eosin_tf import UserError
from eosin_tf.images.grid import Box
from eosin_tf.images.pyramid import with_sound_levels
from eosin_tf.images.sources import open_source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View

pytestmark = pytest.mark.interpreter

RGB = synthetic_tissue(512, 12)[0]
JPEG_XR = 4
# The ends of two pixel formats' ids, which differ only in the order that they are decoded to.
WANTS_RGB, WANTS_BGR = bytes.fromhex("3d77768dc90d"), bytes.fromhex("3d77768dc90c")
# Offsets in a directory entry, of which each block of pixels has a copy.
COMPRESSION, PYRAMID, X_SIZE, Y_SIZE = 18, 22, 40, 60


def write_czi(path, *frames):
    """Each frame is RGB pixels and the writer's options."""
    with czi.create_czi(str(path)) as file:
        for pixels, options in frames:
            file.write(np.ascontiguousarray(pixels[..., ::-1]), **options)
        file.write_metadata(scale_x=0.5e-6, scale_y=0.5e-6)
    return path


def blocks_in(data):
    """Where each block starts, and where its two entries do."""
    directory = data.index(b"ZISRAWDIRECTORY")
    for block in re.finditer(b"ZISRAWSUBBLOCK", bytes(data)):
        own = block.start() + 48
        yield block.start(), (own, data.index(data[own : own + 32], directory))


def compress_as_jpeg_xr(path, frames):
    """The library reads JPEG XR but cannot write it."""
    data = bytearray(path.read_bytes())
    for (start, entries), pixels in zip(list(blocks_in(data)), frames, strict=True):
        encoded = bytes(imagecodecs.jpegxr_encode(np.ascontiguousarray(pixels), 0.95))
        encoded = encoded.replace(WANTS_RGB, WANTS_BGR)
        at = data.index(pixels[..., ::-1].tobytes(), start)
        data[at : at + len(encoded)] = encoded
        struct.pack_into("<q", data, start + 40, len(encoded))
        for entry in entries:
            struct.pack_into("<i", data, entry + COMPRESSION, JPEG_XR)
    path.write_bytes(data)
    return path


def whole(source):
    return View(source, 0.5, 0.5).read(source.bounds)


def test_a_mosaic_in_jpeg_xr_is_read_with_white_where_it_has_no_frame(tmp_path):
    frames = [RGB[:256], RGB[256:, :300]]
    places = [{"location": (-900, 70)}, {"location": (-900, 326)}]
    path = write_czi(tmp_path / "a.czi", *zip(frames, places, strict=True))
    with open_source(compress_as_jpeg_xr(path, frames)) as source:
        assert source.pixel_size == pytest.approx((0.5, 0.5))
        pixels = whole(source)
    assert np.abs(pixels.astype(int) - RGB)[:, :300].mean() < 3
    assert (pixels[256:, 300:] == 255).all()


def test_every_scene_is_counted(tmp_path):
    second = {"scene": 1, "location": (400, 100)}  # Its box overlaps the first.
    path = write_czi(tmp_path / "a.czi", (RGB, {}), (RGB[::-1], second))
    with open_source(path) as source:
        scenes = [source.levels[0].read(box) for box in source.scenes]
    np.testing.assert_array_equal(scenes, [RGB, RGB[::-1]])
    found = eosin_tf.analyse(path, samples=2).findings
    assert (len(found.input.scenes), len(found.fragments), found.mpp) == (2, 2, 0.5)


@pytest.mark.parametrize("is_blank", [False, True])
def test_a_stored_overview_is_used_unless_it_is_blank(tmp_path, is_blank):
    small = np.full((128, 128, 3), 255, np.uint8) if is_blank else RGB[1::4, 1::4]
    path = write_czi(tmp_path / "a.czi", (RGB, {}), (small, {}))
    data = bytearray(path.read_bytes())
    for entry in list(blocks_in(data))[1][1]:
        data[entry + PYRAMID] = 1
        for size in (X_SIZE, Y_SIZE):
            struct.pack_into("<i", data, entry + size, 512)
    path.write_bytes(data)
    with open_source(path) as source:
        np.testing.assert_array_equal(whole(source), RGB)
        box = Box(3, 5, 128, 100)
        np.testing.assert_array_equal(source.levels[-1].read(box), small[box.slices])
        assert with_sound_levels(source, 0.5).levels[-1].downsample == (2 if is_blank else 4)


def test_twelve_bits_read_as_eight(tmp_path):
    deep = RGB.astype(np.uint16) * 16
    path = write_czi(tmp_path / "a.czi", (deep, {}), (deep[:64, :64], {"location": (600, 0)}))
    with open_source(path) as source:
        pixels = whole(source)
    np.testing.assert_array_equal(pixels[:, :512], RGB)
    assert (pixels[64:, 512:] == 255).all()


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([(RGB[..., :1], {"plane": {"C": channel}}) for channel in range(3)], "fluorescence"),
        ([(RGB, {"plane": {"Z": plane}}) for plane in range(2)], "stack"),
    ],
)
def test_other_kinds_are_refused(tmp_path, frames, cause):
    with pytest.raises(UserError, match=cause):
        eosin_tf.analyse(write_czi(tmp_path / "a.czi", *frames))


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = write_czi(tmp_path / "a.czi", (RGB, {}))
    path.write_bytes(path.read_bytes()[:400_000])
    with pytest.raises(UserError, match="a.czi: cannot be read"):
        eosin_tf.analyse(path)


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    path = write_czi(tmp_path / "a.czi", (RGB, {}))
    monkeypatch.setitem(sys.modules, "pylibCZIrw", None)
    with pytest.raises(UserError, match=r"\[czi\]"):
        eosin_tf.analyse(path)
