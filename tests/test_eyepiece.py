import math

import cv2
import numpy as np
import pytest
from PIL import Image

import eosin_tf
from eosin_tf import UserError
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.arrays import open_image
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.pipeline.jobs import open_job
from eosin_tf.pipeline.settings import Settings, model_folder
from eosin_tf.tools.cli import main

SIDE, RADIUS = 800, 320
FIELD_MM2 = math.pi * (RADIUS * 0.5 / 1000) ** 2
TISSUE = synthetic_tissue(SIDE, 40)[0]
Y, X = np.indices((SIDE, SIDE))
DISTANCE = np.hypot(X - 410, Y - 385)


def eyepiece(frame=0, blur=0.01, vignette=0.0, light=(1, 1, 1), tissue=TISSUE):
    is_open = np.clip((RADIUS - DISTANCE) / blur + 0.5, 0, 1)[..., None]
    falloff = 1 - vignette * (DISTANCE[..., None] / RADIUS) ** 2
    noise = np.random.default_rng(0).normal(0, 0.15 * (frame % 255), TISSUE.shape)
    photo = is_open * falloff * tissue * light + (1 - is_open) * (frame + noise)
    return photo.clip(0, 255).astype(np.uint8)


def lettered(photo):
    return cv2.putText(photo, "12:30", (10, 780), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255,) * 3, 4)


def job_of(image, **options):
    with open_job(image, Settings(model_folder("default"), **options), None) as job:
        return job


PHOTOS = {
    "black": eyepiece(),
    "phone": lettered(eyepiece(frame=22, blur=12, vignette=0.25, light=(1, 0.9, 0.7))),
    "dim": eyepiece(frame=6, light=(0.45, 0.45, 0.45)),
}


@pytest.mark.parametrize("name", PHOTOS)
def test_the_frame_has_no_area_and_a_stated_area_gives_the_scale(name):
    measured = job_of(PHOTOS[name], mpp=0.5, one_field=True)
    assert measured.field.area_mm2 == pytest.approx(FIELD_MM2, rel=0.015)
    stated = job_of(PHOTOS[name], hpf_mm2=FIELD_MM2)
    assert (stated.mpp_source, stated.field.area_mm2) == ("field", FIELD_MM2)
    assert stated.mpp == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize(
    "shown", [np.s_[150:620], np.s_[150:620, 120:700], np.s_[:600, 250:]], ids=["2", "4", "askew"]
)
def test_a_field_that_the_picture_cuts_keeps_its_scale_and_loses_area(shown):
    job = job_of(eyepiece(frame=10, blur=6)[shown], hpf_mm2=FIELD_MM2)
    assert job.mpp == pytest.approx(0.5, rel=0.01)
    pixels = np.count_nonzero(DISTANCE[shown] < RADIUS)
    assert job.field.area_mm2 == pytest.approx(pixels * 0.5**2 / 1e6, rel=0.02)


@pytest.mark.parametrize("name", PHOTOS)
def test_the_frame_is_white_and_neither_tissue_ink_nor_shadow(name):
    with open_image(PHOTOS[name]) as source:
        view = View(source, 0.5, 0.5)
        assert (view.read(view.bounds)[DISTANCE > RADIUS] == 255).all()
        tissue = find_tissue(view)
    assert not tissue.mask[DISTANCE[8::16, 8::16] > RADIUS + 1].any()
    assert not tissue.inked.any() and not tissue.shadowed.any()
    assert tissue.area_mm2 == pytest.approx(FIELD_MM2, rel=0.06)


def test_glass_in_yellow_light_is_no_tissue():
    glass = eyepiece(light=(1, 0.9, 0.7), tissue=np.full_like(TISSUE, 220))
    with open_image(glass) as source:
        assert not find_tissue(View(source, 0.5, 0.5)).mask.any()


def test_a_black_border_has_no_area_and_gives_no_scale():
    bordered = np.pad(TISSUE, ((0, 100), (200, 200), (0, 0)))
    assert job_of(bordered, mpp=0.5, one_field=True).field.area_mm2 == pytest.approx(0.16, rel=0.01)
    with pytest.raises(UserError, match="has no pixel size"):
        job_of(bordered, hpf_mm2=0.25, one_field=True)


def test_a_disc_on_white_is_a_field_only_if_the_user_says_so():
    cut_out = eyepiece(frame=255)
    job = job_of(cut_out, hpf_mm2=FIELD_MM2, one_field=True)
    assert job.mpp == pytest.approx(0.5, rel=0.01)
    with pytest.raises(UserError, match="has no pixel size"):
        job_of(cut_out, hpf_mm2=FIELD_MM2)


def test_tissue_in_a_shadow_is_no_frame():
    shaded = (TISSUE * np.where(X < 300, 0.15, 1)[..., None]).astype(np.uint8)
    with open_image(shaded) as source:
        assert source.aperture is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give the field's area"),
        ({"one_field": True}, "give the field's area"),
        ({"hpf_mm2": 0.9}, "only 6[34]. pixels wide"),
        ({"hpf_mm2": 0.25, "mpp": 0.5, "one_field": True}, "covers 0.08.* says 0.25"),
    ],
)
def test_a_fields_scale_is_never_guessed(options, cause):
    with pytest.raises(UserError, match=cause):
        job_of(PHOTOS["black"], **options)


def test_a_phones_jpeg_counts_as_the_scan_does(tmp_path):
    photo = Image.fromarray(eyepiece(frame=15, blur=4)).resize(
        (2000, 2000), Image.Resampling.BICUBIC
    )
    photo.save(tmp_path / "photo.jpg", quality=92, dpi=(72, 72))
    main(["predict", str(tmp_path / "photo.jpg"), "--hpf_mm2", "0.0804", "--out", str(tmp_path)])
    found = eosin_tf.load_result(tmp_path / "photo").findings
    cells = eosin_tf.analyse(TISSUE, 0.5).cells
    in_field = sum(cell.detected and DISTANCE[int(cell.y), int(cell.x)] < RADIUS for cell in cells)
    assert in_field > 10 and found.cells.detected == pytest.approx(in_field, abs=3)
    assert (found.peak_any_tissue.hpf_mm2, found.warnings) == (0.0804, [])
