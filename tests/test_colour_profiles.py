import io
import struct
from contextlib import ExitStack

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from eosin_tf import UserError
from eosin_tf.images import slides
from eosin_tf.images.arrays import open_image
from eosin_tf.images.profiles import srgb_converter
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View

RGB = synthetic_tissue(256, 9)[0]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))


def display_p3():
    """sRGB's profile with the primaries that phones use."""
    profile = bytearray(SRGB.tobytes())
    primaries = [(0.5151, 0.2412, -0.0011), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
    for tag, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * part) for part in primary))
    return bytes(profile)


PROFILE = display_p3()
WIDE = ImageCms.profileToProfile(Image.fromarray(RGB), SRGB, io.BytesIO(PROFILE))


def read(image):
    with open_image(image) as source:
        return View(source, 0.5, 0.5).read(source.bounds)


def error_of(pixels):
    return np.abs(np.asarray(pixels, int) - RGB).mean()


def as_tiff(pixels=WIDE, **options):
    return lambda path: tifffile.imwrite(path, np.asarray(pixels), iccprofile=PROFILE, **options)


def as_jp2(path):
    data = bytes(imagecodecs.jpeg2k_encode(np.asarray(WIDE), codecformat="jp2"))
    header, colour = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    box = struct.pack(">I4s3B", 11 + len(PROFILE), b"colr", 2, 0, 0) + PROFILE
    length = int.from_bytes(data[header : header + 4]) + len(box) - 15
    path.write_bytes(
        data[:header] + length.to_bytes(4) + data[header + 4 : colour] + box + data[colour + 15 :]
    )


FORMS = {
    "a.png": lambda path: WIDE.save(path, icc_profile=PROFILE),
    "alpha.png": lambda path: WIDE.convert("RGBA").save(path, icc_profile=PROFILE),
    "a.jpg": lambda path: WIDE.save(path, icc_profile=PROFILE, quality=100, subsampling=0),
    "a.webp": lambda path: WIDE.save(path, icc_profile=PROFILE, lossless=True),
    "a.jp2": as_jp2,
    "a.tif": as_tiff(),
    "deep.ome.tif": as_tiff(np.asarray(WIDE) * np.uint16(257), tile=(64, 64)),
    "a.svs": as_tiff(tile=(64, 64), description="Aperio Image|MPP = 0.5", metadata=None),
}


@pytest.mark.parametrize("name", FORMS)
def test_an_embedded_profile_is_applied(tmp_path, name):
    FORMS[name](tmp_path / name)
    assert error_of(read(tmp_path / name)) < 1 < 3 < error_of(WIDE)


def test_a_pil_images_profile_is_applied():
    assert error_of(read(WIDE)) < 1


def test_openslides_profile_is_applied(tmp_path):
    FORMS["a.svs"](tmp_path / "a.svs")
    with ExitStack() as open_files:
        source = slides.open_slide(tmp_path / "a.svs", "aperio", open_files)
        assert error_of(View(source, 0.5, 0.5).read(source.bounds)) < 1


def test_the_table_agrees_with_littlecms_and_keeps_white():
    expected = ImageCms.profileToProfile(WIDE, io.BytesIO(PROFILE), SRGB)
    convert = srgb_converter(PROFILE)
    assert np.abs(convert(np.asarray(WIDE)) - np.asarray(expected, int)).max() <= 1
    assert (convert(np.full((1, 1, 3), 255, np.uint8)) == 255).all()


def test_srgb_needs_no_conversion():
    assert srgb_converter(SRGB.tobytes()) is None


def test_a_damaged_profile_is_refused(tmp_path):
    WIDE.save(tmp_path / "a.png", icc_profile=PROFILE[:200])
    with pytest.raises(UserError, match="colour profile is damaged"):
        read(tmp_path / "a.png")
