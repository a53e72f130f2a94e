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
from eosin_tf.images import pictures, slides
from eosin_tf.images.files import find_images
from eosin_tf.images.grid import Box
from eosin_tf.images.pixel_size import resolve_mpp
from eosin_tf.images.segments import Segments
from eosin_tf.images.source import Source
from eosin_tf.images.sources import open_source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.labels.masks import read_mask, split_cells
from eosin_tf.labels.patches import cell_centres

pytestmark = pytest.mark.interpreter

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


def test_a_turned_picture_says_so(tmp_path):
    turned(tmp_path / "a.jpg")
    with open_source(tmp_path / "a.jpg") as source:
        assert source.is_turned


def test_transparent_and_unscanned_are_white(tmp_path):
    Image.new("RGBA", (8, 8)).save(tmp_path / "clear.png")
    tiles = iter([RGB[:16, :16], None])
    tifffile.imwrite(tmp_path / "sparse.tif", tiles, shape=(16, 32, 3), dtype="u1", tile=(16, 16))
    assert (read(tmp_path / "clear.png") == 255).all()
    assert (read(tmp_path / "sparse.tif")[:, 16:] == 255).all()


@pytest.mark.parametrize(
    ("name", "options", "mpp"),
    [
        ("screen.tif", {"resolution": (72, 72)}, None),
        ("nm.ome.tif", {"metadata": {"PhysicalSizeX": 234, "PhysicalSizeXUnit": "nm"}}, 0.234),
        (
            "mixed.ome.tif",
            {"metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}},
            0.25,
        ),
        *(
            ("a.ome.tif", {"metadata": {"PhysicalSizeX": size, "PhysicalSizeXUnit": unit}}, mpp)
            for size, unit, mpp in (
                (0.5, "micrometer", 0.5),
                (0.5, "Micrometres", 0.5),
                (0.5, "Âµm", 0.5),
                (250, "nanometers", 0.25),
                (0.0005, "millimeter", 0.5),
                (0.5, "pixel", None),
            )
        ),
        ("cm.tif", {"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}, 0.25),
        ("fiji.tif", {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "micron"}}, 0.5),
        (
            "a.svs",
            {"tile": (64, 64), "description": "Aperio Image|MPP = 0.31", "metadata": None},
            0.31,
        ),
    ],
)
def test_pixel_size_honours_units_and_ignores_screens(tmp_path, name, options, mpp):
    tifffile.imwrite(tmp_path / name, RGB, **options)
    assert pixel_size(tmp_path / name) == (mpp and pytest.approx((mpp, mpp)))


def test_a_given_pixel_size_yields_to_the_files_unless_forced():
    assert resolve_mpp("a", (0.25, 0.25), 0.26, False) == (0.25, "file")
    assert resolve_mpp("a", (0.25, 0.25), 0.5, True) == (0.5, "forced")


@pytest.mark.parametrize(
    ("own", "given_mpp", "cause"),
    [
        (None, None, "camera must be measured"),
        ((0.25, 0.25), 0.5, "--force_mpp"),
        ((2, 2), None, "outside"),
        ((0.25, 0.5), None, "not square"),
    ],
)
def test_doubtful_pixel_sizes_are_refused(own, given_mpp, cause):
    with pytest.raises(UserError, match=cause):
        resolve_mpp("a", own, given_mpp, False)


def spoiled(write, start, stop=1.0, fill=b"\0"):
    """Replace a share of the file's bytes; with no `fill`, cut them out."""

    def spoil(path):
        write(path)
        data = bytearray(path.read_bytes())
        first, last = int(start * len(data)), int(stop * len(data))
        data[first:last] = fill * (last - first)
        path.write_bytes(data)

    return spoil


def as_tiff(**options):
    return lambda path: tifffile.imwrite(path, RGB, **options)


def header_only(path):
    as_tiff(tile=(64, 64))(path)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name in ("TileOffsets", "TileByteCounts"):
            tag = file.pages.first.tags[name]
            tag.overwrite([0] * tag.count)


BAD = {
    "grey.png": (PICTURE.convert("L").save, "greyscale"),
    "empty.svs": (lambda path: path.touch(), "the file is empty"),
    "words.png": (lambda path: path.write_text("hello"), "in no format that is read"),
    "dapi.ome.tif": (
        lambda p: tifffile.imwrite(p, np.zeros((5, 32, 32), "u2"), metadata={"axes": "CYX"}),
        "fluorescence",
    ),
    "pages.tif": (lambda path: tifffile.imwrite(path, np.stack([RGB, RGB])), "stack"),
    "frames.gif": (
        lambda path: PICTURE.save(path, save_all=True, append_images=[PICTURE.rotate(180)]),
        "stack",
    ),
    "half.jpg": (spoiled(PICTURE.save, 0.5, fill=b""), "cut short"),
    "hole.jpg": (spoiled(PICTURE.save, 0.4, 0.6), "JPEG data is damaged"),
    "half.svs": (spoiled(lambda path: write_svs(path, RGB), 0.5, fill=b""), "cut short"),
    "tail.tif": (spoiled(as_tiff(), 0.25), "zeros"),
    "middle.tif": (spoiled(as_tiff(), 0.3, 0.5), "zeros"),
    "tiles.tif": (spoiled(as_tiff(tile=(64, 64)), 0.25), "zeros"),
    "tail.bmp": (spoiled(PICTURE.save, 0.25), "zeros"),
    "header.tif": (header_only, "no pixels"),
    "a.vsi": (as_tiff(), "Olympus"),
    "a.mrxs": (lambda path: PICTURE.save(path, "jpeg"), "only a preview"),
    "a.scn": (as_tiff(), "OpenSlide does not read"),
    "only.ome.tif": (as_tiff(metadata={"Name": "label image"}), "only a label"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_images_are_refused_with_their_cause(tmp_path, name):
    write, cause = BAD[name]
    write(tmp_path / name)
    with pytest.raises(UserError, match=f"/{name}: .*{cause}"):
        read(tmp_path / name)


def test_a_picture_past_the_limit_is_refused(tmp_path, monkeypatch):
    PICTURE.save(tmp_path / "a.jpg")
    monkeypatch.setattr(pictures, "MAX_PICTURE_PIXELS", 100)
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path / "a.jpg")


def test_a_round_photo_in_a_black_frame_is_no_damage(tmp_path):
    rows, columns = np.indices(RGB.shape[:2])
    round_photo = RGB * (np.hypot(rows - 60, columns - 100) < 70)[..., None]
    tifffile.imwrite(tmp_path / "a.tif", round_photo)
    np.testing.assert_array_equal(read(tmp_path / "a.tif")[20:100, 60:140], RGB[20:100, 60:140])


YCBCR = np.asarray(PICTURE.convert("YCbCr"))


def jpeg_tiles(path, encode):
    tiles = iter([encode(np.pad(RGB, ((0, 106), (0, 56), (0, 0)), "edge"))])
    options = {"compression": "jpeg", "compressionargs": {"outcolorspace": "RGB"}}
    tifffile.imwrite(
        path, tiles, shape=RGB.shape, dtype="u1", tile=(256, 256), photometric="rgb", **options
    )


def rgb_with_jfif(pixels):
    data = bytes(imagecodecs.jpeg8_encode(pixels, 98, outcolorspace="RGB"))
    return data[:2] + b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00" + data[2:]


COLOURS = {
    "tagged.tif": lambda p: tifffile.imwrite(
        p, YCBCR, photometric="ycbcr", subsampling=(1, 1), compression="lzw"
    ),
    "untagged.tif": lambda p: tifffile.imwrite(
        p, YCBCR, photometric="rgb", tile=(64, 64), compression=33003
    ),
    "rgb with JFIF.tif": lambda path: jpeg_tiles(path, rgb_with_jfif),
    "ycbcr called rgb.tif": lambda path: jpeg_tiles(
        path, lambda p: bytes(imagecodecs.jpeg8_encode(p, 98))
    ),
    "strips.tif": as_tiff(compression="jpeg", compressionargs={"level": 98}, rowsperstrip=32),
}


@pytest.mark.parametrize("name", COLOURS)
def test_colour_is_right_however_it_is_stored(tmp_path, name):
    COLOURS[name](tmp_path / name)
    assert np.abs(read(tmp_path / name).astype(int) - RGB).mean() < 4


@pytest.mark.parametrize(
    "label", [{"Name": "label image"}, {"Name": "Macro"}, {}, {"PhysicalSizeX": 20}]
)
def test_every_scene_is_read_and_no_label(tmp_path, label):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(np.full((64, 64, 3), (0, 255, 0), np.uint8), metadata=label)
        for scene in (RGB, RGB[::-1]):
            file.write(scene, tile=(64, 64), metadata={"PhysicalSizeX": 0.5})
    with open_source(tmp_path / "a.ome.tif") as source:
        first, second = (source.levels[0].read(box) for box in source.scenes)
        assert source.scenes[1].left - source.scenes[0].right > 2000
    np.testing.assert_array_equal([first, second], [RGB, RGB[::-1]])


def test_folder_search_passes_over_parts_and_previews(tmp_path):
    (tmp_path / "a.vms").write_text(
        "[Virtual Microscope Specimen]\nImageFile=a(0,1).jpg\nMacroImage=a_macro.jpg"
    )
    for name in (
        "a(0,1).jpg",
        "a_macro.jpg",
        "b.avs",
        "b_label.jpg",
        "b_thumbnail.png",
        "heat_map.png",
    ):
        PICTURE.save(tmp_path / name, "jpeg")
    assert [path.name for path in find_images([tmp_path])] == ["a.vms", "b.avs", "heat_map.png"]
    with pytest.raises(UserError, match="part of a VMS slide"):
        read(tmp_path / "a_macro.jpg")


def test_an_svs_without_a_thumbnail_keeps_its_second_level(tmp_path):
    path = write_svs(tmp_path / "a.svs", synthetic_tissue(512, 9)[0], label=RGB[:64, :64])
    with open_source(path) as source:
        assert [level.downsample for level in source.levels] == [1, 2, 4]


def test_a_slide_without_a_half_level_is_averaged_to_its_last_pixel(tmp_path):
    pixels = synthetic_tissue(700, 9)[0][:651, :699]
    with open_source(write_svs(tmp_path / "a.svs", pixels, 0.25)) as source:
        view = View(source, 0.25, 0.5)
        halved = view.read(view.bounds)
    np.testing.assert_allclose(halved, Image.fromarray(pixels).reduce(2), atol=1)


@pytest.mark.parametrize("tile", [(240, 240), (256, 256), (128, 256), (1024, 1024)])
def test_a_pass_over_a_slide_decodes_each_tile_once(tmp_path, monkeypatch, tile):
    pixels = np.tile(RGB, (8, 6, 1))
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=tile, compression="zlib")
    decoded, decode = [], Segments._decode
    with open_source(tmp_path / "a.tif") as source:
        monkeypatch.setattr(Segments, "_decode", lambda *a: decoded.append(a[1]) or decode(*a))
        np.testing.assert_array_equal(View(source, 0.5, 0.5).read(source.bounds), pixels)
    assert len(decoded) == len(set(decoded)) > 1


def test_an_odd_bounds_offset_does_not_blur(tmp_path):
    large = synthetic_tissue(512, 9)[0]
    with openslide.OpenSlide(write_svs(tmp_path / "a.svs", large)) as slide:
        pixels = slides._read(slide, 1, (41, 39), Box(0, 0, 64, 64))
    np.testing.assert_array_equal(
        pixels, np.asarray(Image.fromarray(large).reduce(4))[10:74, 10:74]
    )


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


LUT = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint8) * (np.arange(256) % 2).astype(
    "u1"
)
TIFF_MASKS = {
    "int64": (LABELS.astype(np.int64), {}),
    "bool": (CELLS, {}),
    "ImageJ's table": (LABELS.astype("u1"), {"imagej": True, "colormap": LUT.astype("u2") * 256}),
    "inverted table": (CELLS * np.uint8(255), {"photometric": "miniswhite"}),
}


@pytest.mark.parametrize("form", TIFF_MASKS)
def test_tiff_masks_read_alike(tmp_path, form):
    values, options = TIFF_MASKS[form]
    tifffile.imwrite(tmp_path / "mask.tif", values, **options)
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.tif", None, 0.5) > 0, CELLS)


CLASSES = np.where(CELLS, 1 + LABELS % 2, 0).astype("u1")
AMBIGUOUS = {
    "classes.png": Image.fromarray(CLASSES).save,
    "colours.png": Image.fromarray(np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])[CLASSES]).save,
    "soft.jpg": MASKS["0/255"].save,
    "inverted.png": Image.fromarray(~CELLS).save,
    "two.tif": lambda path: tifffile.imwrite(
        path, np.stack([CLASSES] * 2), photometric="minisblack"
    ),
}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("classes.png", "several classes"),
        ("colours.png", "#0000ff"),
        ("soft.jpg", "blurred greys"),
        ("inverted.png", "mostly foreground"),
        ("two.tif", "2 planes"),
    ],
)
def test_ambiguous_masks_are_never_guessed(tmp_path, name, cause):
    AMBIGUOUS[name](tmp_path / name)
    with pytest.raises(UserError, match=cause):
        read_mask(tmp_path / name, None, 0.5)


@pytest.mark.parametrize(
    ("name", "label", "wanted"),
    [
        ("classes.png", "2", CLASSES == 2),
        ("colours.png", "#0000ff", CLASSES == 2),
        ("inverted.png", "0", CELLS),
    ],
)
def test_a_label_settles_an_ambiguous_mask(tmp_path, name, label, wanted):
    AMBIGUOUS[name](tmp_path / name)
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
    tifffile.imwrite(tmp_path / "a.svs", RGB, description="Aperio Image", metadata=None, **options)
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
