import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from builders import write_svs
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from eosin_tf import UserError
from eosin_tf.images import pictures
from eosin_tf.images.grid import Box
from eosin_tf.images.pixel_size import resolve_mpp
from eosin_tf.images.sources import Source, open_source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.labels.masks import cell_centres, read_mask, split_cells

RGB, LABELS = (array[:150] for array in synthetic_tissue(200, 12))
PICTURE = Image.fromarray(RGB)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PICTURE.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


FORMS = {
    "plain.png": PICTURE.save,
    "plain.bmp": PICTURE.save,
    "plain.tif": PICTURE.save,
    "misnamed.jpg": lambda path: PICTURE.save(path, "png"),
    "alpha.png": PICTURE.convert("RGBA").save,
    "alpha.tif": PICTURE.convert("RGBA").save,
    "cmyk.tif": PICTURE.convert("CMYK").save,
    "turned.png": turned,
    "turned.tif": turned,
    "deep.png": lambda path: path.write_bytes(imagecodecs.png_encode(RGB * np.uint16(257))),
    "deep.tif": lambda path: tifffile.imwrite(path, RGB * np.uint16(257)),
    "shifted.tif": lambda path: tifffile.imwrite(path, RGB * np.uint16(256)),
    "twelve.tif": lambda path: tifffile.imwrite(
        path, np.rint(RGB / 255 * 4095).astype("u2"), tile=(64, 64)
    ),
    "float.tif": lambda path: tifffile.imwrite(path, RGB / np.float32(255), photometric="rgb"),
    "planar.ome.tif": lambda path: tifffile.imwrite(
        path, RGB.transpose(2, 0, 1), photometric="minisblack", tile=(64, 64)
    ),
}


def read(path):
    with open_source(path) as source:
        return View(source, 0.5, 0.5).read(source.bounds)


def pixel_size(path):
    with open_source(path) as source:
        return source.pixel_size


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_pixels(tmp_path, name):
    FORMS[name](tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), RGB)


def test_transparent_and_unscanned_are_white(tmp_path):
    Image.new("RGBA", (8, 8)).save(tmp_path / "clear.png")
    tiles = iter([RGB[:16, :16], None])
    tifffile.imwrite(tmp_path / "sparse.tif", tiles, shape=(16, 32, 3), dtype="u1", tile=(16, 16))
    assert (read(tmp_path / "clear.png") == 255).all()
    assert (read(tmp_path / "sparse.tif")[:, 16:] == 255).all()


def test_pixel_size_honours_units_and_ignores_screens(tmp_path):
    PICTURE.save(tmp_path / "screen.png", dpi=(96, 96))
    PICTURE.save(tmp_path / "screen.tif", dpi=(72, 72))
    tifffile.imwrite(
        tmp_path / "nm.ome.tif", RGB, metadata={"PhysicalSizeX": 234, "PhysicalSizeXUnit": "nm"}
    )
    tifffile.imwrite(
        tmp_path / "cm.tif", RGB, resolution=(40_000, 40_000), resolutionunit="centimeter"
    )
    tifffile.imwrite(
        tmp_path / "fiji.tif", RGB, imagej=True, resolution=(2, 2), metadata={"unit": "micron"}
    )
    assert pixel_size(tmp_path / "screen.png") is pixel_size(tmp_path / "screen.tif") is None
    for name, mpp in {"nm.ome.tif": 0.234, "cm.tif": 0.25, "fiji.tif": 0.5}.items():
        assert pixel_size(tmp_path / name) == pytest.approx((mpp, mpp))
    assert pixel_size(write_svs(tmp_path / "a.svs", RGB, 0.31)) == (0.31, 0.31)


def test_pixel_size_rules():
    assert resolve_mpp("a", (0.25, 0.25), 0.26, False) == (0.25, "file")
    assert resolve_mpp("a", (0.25, 0.25), 0.5, True) == (0.5, "forced")
    for own, given_mpp, cause in (
        (None, None, "camera must be measured"),
        ((0.25, 0.25), 0.5, "--force_mpp"),
        ((2, 2), None, "outside"),
        ((0.25, 0.5), None, "not square"),
    ):
        with pytest.raises(UserError, match=cause):
            resolve_mpp("a", own, given_mpp, False)


def test_bad_images_are_refused_by_name(tmp_path, monkeypatch):
    PICTURE.convert("L").save(tmp_path / "grey.png")
    PICTURE.save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:3000])
    (tmp_path / "empty.svs").touch()
    (tmp_path / "text.png").write_text("hello")
    tifffile.imwrite(
        tmp_path / "dapi.ome.tif", np.zeros((5, 32, 32), "u2"), metadata={"axes": "CYX"}
    )
    causes = {
        "grey.png": "greyscale",
        "cut.jpg": "truncated",
        "empty.svs": "empty",
        "text.png": "cannot be read",
        "dapi.ome.tif": "fluorescence",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=f"{name}.*{cause}"):
            read(tmp_path / name)
    monkeypatch.setattr(pictures, "MAX_PICTURE_PIXELS", 100)
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path / "whole.jpg")


@given(st.floats(0.1, 1), st.integers(-20, 100), st.integers(-20, 100), st.integers(1, 300))
def test_a_pixel_is_the_same_in_any_window(mpp, left, top, side):
    view = View(Source.from_array(RGB), mpp, 0.5)
    whole = View(Source.from_array(RGB), mpp, 0.5).read(view.bounds.grown(400))
    box = Box(left, top, left + side, top + side)
    np.testing.assert_array_equal(view.read(box), whole[box.within(view.bounds.grown(400)).slices])


def test_blocks_have_no_seams():
    large = synthetic_tissue(1200, 9)[0]
    view = View(Source.from_array(large), 0.3, 0.5)
    whole = np.asarray(Image.fromarray(large).resize((720, 720), Image.Resampling.BICUBIC))
    assert np.abs(view.read(view.bounds) - whole.astype(int)).max() <= 1


def palette(indices, colours):
    picture = Image.fromarray(indices.astype("u1"))
    picture.putpalette(colours)
    return picture


CELLS = LABELS > 0
MASKS = {
    "0/1": Image.fromarray(CELLS.astype("u1")),
    "0/255": Image.fromarray(CELLS * np.uint8(255)),
    "one bit": Image.fromarray(CELLS),
    "palette": palette(CELLS, [68, 1, 84, 253, 231, 37]),
    "palette, white first": palette(~CELLS, [255, 255, 255, 0, 0, 0]),
    "rgb": Image.fromarray(CELLS[..., None] * np.uint8([255, 0, 0])),
    "on transparency": Image.fromarray(CELLS[..., None] * np.uint8([0, 0, 0, 255])),
    "instances": Image.fromarray(LABELS.astype("u1")),
    "deep instances": Image.fromarray(LABELS.astype("u2") * 1000),
}


@pytest.mark.parametrize("form", MASKS)
def test_masks_read_alike(tmp_path, form):
    MASKS[form].save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png", None, 0.5) > 0, CELLS)


def test_ambiguous_masks_are_never_guessed(tmp_path):
    classes = np.where(CELLS, 1 + LABELS % 2, 0).astype("u1")
    Image.fromarray(classes).save(tmp_path / "classes.png")
    Image.fromarray(np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])[classes]).save(
        tmp_path / "colours.png"
    )
    MASKS["0/255"].save(tmp_path / "blurred.jpg")
    Image.fromarray(~CELLS).save(tmp_path / "inverted.png")
    causes = {
        "classes.png": "several classes",
        "colours.png": "#0000ff",
        "blurred.jpg": "blurred",
        "inverted.png": "mostly foreground",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            read_mask(tmp_path / name, None, 0.5)
    for name, label, wanted in (
        ("classes.png", "2", classes == 2),
        ("colours.png", "#0000ff", classes == 2),
        ("inverted.png", "0", CELLS),
    ):
        np.testing.assert_array_equal(read_mask(tmp_path / name, label, 0.5), wanted)


def test_a_number_used_twice_far_apart_is_two_cells(tmp_path):
    labels = np.zeros((200, 200), "u2")
    labels[10:20, 10:20], labels[50:60, 50:60], labels[150:160, 150:160] = 1, 2, 2
    labels[10:20, 14:16] = 0
    Image.fromarray(labels).save(tmp_path / "mask.png")
    assert cell_centres(read_mask(tmp_path / "mask.png", None, 0.5)).tolist() == [
        [15, 15],
        [55, 55],
        [155, 155],
    ]


def test_touching_cells_are_split_and_long_ones_are_not():
    y, x = np.mgrid[:60, :120]
    pair = (np.hypot(x - 20, y - 30) < 9) | (np.hypot(x - 35, y - 30) < 9)
    long_cell = np.hypot((x - 85) / 2, y - 30) < 8
    assert (split_cells(pair, 0.5).max(), split_cells(long_cell, 0.5).max()) == (2, 1)


@pytest.mark.parametrize("colours", ["RGB", "YCBCR"])
def test_jpeg_tiles_read_as_openslide_reads_them(tmp_path, colours):
    options = {
        "tile": (64, 64),
        "compression": "jpeg",
        "compressionargs": {"outcolorspace": colours},
    }
    tifffile.imwrite(tmp_path / "a.svs", RGB, description="Aperio", metadata=None, **options)
    assert_levels_match_openslide(tmp_path / "a.svs", Box(0, 0, 200, 150))
    data = bytearray((tmp_path / "a.svs").read_bytes())
    with tifffile.TiffFile(tmp_path / "a.svs") as file:
        end = file.pages.first.dataoffsets[1] + file.pages.first.databytecounts[1]
    data[end - 600 : end - 598] = b"\xff\xd9"
    (tmp_path / "a.svs").write_bytes(data)
    with pytest.raises(UserError, match="cannot be read"):
        read(tmp_path / "a.svs")


def test_real_jpeg_tiles(real_data):
    assert_levels_match_openslide(
        real_data / "slides/cmu-1-small-region.svs", Box(900, 2400, 2220, 2966)
    )
    assert_levels_match_openslide(
        real_data / "slides/eoe-biopsy.svs", Box(19_000, 8000, 19_900, 8700)
    )


def assert_levels_match_openslide(path, box):
    reference = openslide.OpenSlide(path).read_region(box[:2], 0, box.size).convert("RGB")
    with open_source(path) as source:
        full, half = (level.read(box.scaled(1 / level.downsample)) for level in source.levels[:2])
    assert np.abs(full - np.asarray(reference, int)).mean() < 1
    assert np.abs(half - np.asarray(reference.reduce(2), int)).mean() < 3
