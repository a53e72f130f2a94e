import json
import os
import uuid
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from builders import GLASS, cells_in, picture, rows_of, slide_pixels, write_geojson, write_svs
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist

import eosin_tf
from eosin_tf import UserError, threads
from eosin_tf.detection.candidates import outline_candidates
from eosin_tf.detection.epithelium import classify_tissue
from eosin_tf.detection.layout import Wanted, lay_out_cores
from eosin_tf.detection.proposals import find_proposals
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import scan_array
from eosin_tf.detection.segmenter import Segmentation, segment
from eosin_tf.detection.tiles import Tile, over_tiles
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.patches import cell_centres
from eosin_tf.result_files import saving as result_folder


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return write_svs(tmp_path_factory.mktemp("slide") / "biopsy.svs", slide_pixels())


def predict_pixels(folder, pixels, mpp=0.5):
    Image.fromarray(pixels).save(folder / "a.png", compress_level=0)
    return eosin_tf.predict(folder / "a.png", out=folder / "out", mpp=mpp)[0]


def test_picture_results_are_in_the_inputs_pixels(tmp_path):
    image, labels = synthetic_tissue(256, 8)
    summary = predict_pixels(
        tmp_path, cv2.resize(image, (512, 512), interpolation=cv2.INTER_CUBIC)[:501], 0.25
    )
    folder, cells = tmp_path / "out/a", cells_in(tmp_path / "out/a")
    assert summary == json.loads((folder / "summary.json").read_text())
    assert (summary["peak"], summary["mpp_source"]) == (None, "given")
    assert summary["tissue_mm2"] == pytest.approx(512 * 501 * 0.25**2 / 1e6, rel=0.01)
    assert len(cells) == summary["cells"]["detected"] >= 6
    assert cdist(cells[:, :2], 2 * cell_centres(labels)).min(1).max() < 10
    mask, maps = (
        np.asarray(Image.open(folder / "mask.png")),
        tifffile.imread(folder / "maps.ome.tif"),
    )
    columns, rows = cells[:, :2].astype(int).T
    assert mask.shape == maps.shape[1:] == (501, 512)
    assert mask[rows, columns].all() and maps[0, rows, columns].min() > 0.1
    assert (maps[2] <= maps[1]).all() and 0 < maps[3].max() <= maps[1].max() <= np.log(2)
    for feature in json.loads((folder / "cells.geojson").read_text())["features"]:
        assert uuid.UUID(feature["id"]) and shapely.geometry.shape(feature["geometry"]).is_valid
        assert len(feature["properties"]["classification"]["color"]) == 3


def test_every_picture_format_gives_the_same_cells(tmp_path, photo):
    rgb = Image.open(photo)
    for name, mode in {"b.tif": "RGB", "c.png": "RGBA", "d.bmp": "RGB"}.items():
        rgb.convert(mode).save(tmp_path / name)
    tifffile.imwrite(tmp_path / "e.tif", np.asarray(rgb) * np.uint16(257))
    eosin_tf.predict(tmp_path, out=tmp_path / "out", mpp=0.5)
    assert len(cells := cells_in(tmp_path / "out/photo"))
    for name in "bcde":
        np.testing.assert_array_equal(cells_in(tmp_path / "out" / name), cells)


@settings(max_examples=8)
@given(st.integers(128, 400), st.integers(200, 450), st.integers(200, 450))
def test_any_tile_size_gives_the_same_cells(model, tile, width, height):
    image = synthetic_tissue(450, 80)[0][:height, :width]
    tiled, whole = (
        scan_array(image, 0.5, load_networks(model), Sampling(tile=side)) for side in (tile, 1024)
    )
    assert len(whole.candidates) > 5
    np.testing.assert_allclose(tiled.candidates.centres, whole.candidates.centres, atol=0.1)
    np.testing.assert_allclose(
        tiled.candidates.score_draws, whole.candidates.score_draws, atol=1e-4
    )
    np.testing.assert_allclose(
        *(s.maps.read(s.view.bounds, "entropy") for s in (tiled, whole)), atol=0.003
    )


def test_a_slides_result_depends_on_neither_threads_nor_tiles(slide, monkeypatch):
    results = []
    for cores, tile in ((1, 1024), (4, 300)):
        monkeypatch.setattr(threads, "usable_cores", partial(int, cores))
        results.append(eosin_tf.analyse(slide, tile=tile))
    first, second = (replace(result.findings, seconds={}) for result in results)
    assert first.cells.detected > 5 and first == second
    np.testing.assert_array_equal(*(result.replicates.packed for result in results))


@given(
    st.integers(128, 700), st.lists(st.tuples(*[st.integers(0, 1499)] * 2), min_size=1, max_size=12)
)
def test_tiles_answer_once_for_every_wanted_point(side, points):
    points = np.reshape(points, (-1, 2))
    view = View(Source.from_array(np.broadcast_to(np.uint8(200), (1500, 1500, 3))), 0.5, 0.5)
    spots = np.zeros((94, 94), bool)
    spots[*(points // 16).T[::-1]] = True
    held = over_tiles(view, lambda tile: tile.core.holds(points), side, 0, Wanted(spots, 16))
    by_tile = np.array(list(held))
    assert by_tile.any(1).all() and (by_tile.sum(0) == 1).all()


def test_tiles_leave_out_the_glass_between_pieces_of_tissue():
    arms = np.zeros((125, 125), bool)
    arms[:62, :15] = arms[50:62, :62] = True
    cores = lay_out_cores(Box(0, 0, 2000, 2000), 1024, Wanted(arms, 16))
    assert sorted(core.size for core in cores) == [(256, 768), (1024, 256)]


@given(st.integers(128, 2000), st.integers(1, 6000), st.integers(1, 6000))
def test_a_picture_gets_the_fewest_tiles_that_fit(side, width, height):
    bounds, longest = Box(0, 0, width, height), side // 128 * 128
    cores = lay_out_cores(bounds, side, Wanted.all_of(bounds))
    assert max(max(core.size) for core in cores) <= side
    assert sum(core.area for core in cores) == bounds.area
    assert len(cores) == len(list(bounds.pieces(longest)))


@settings(max_examples=8)
@given(st.tuples(*[st.integers(0, 31)] * 4))
def test_leaving_out_glass_changes_nothing_on_tissue(model, corners):
    image = synthetic_tissue(512, 100)[0]
    view = View(Source.from_array(image), 0.5, 0.5)
    (left, right), (top, bottom) = sorted(corners[:2]), sorted(corners[2:])
    tissue, searched = find_tissue(view), np.zeros((32, 32), bool)
    searched[top : bottom + 1, left : right + 1] = True
    runner, tile = load_networks(model).segmenter, Tile(view.bounds, view.bounds, image)
    whole = segment(runner, tile, Sampling())
    part = segment(runner, tile, Sampling(), replace(tissue, searched=searched))
    expected = whole.probability_map() * searched.repeat(16, 0).repeat(16, 1)
    np.testing.assert_allclose(part.probability_map(), expected, atol=0.003)


def test_touching_cells_are_split_without_a_centre_output():
    y, x = np.mgrid[:64, :64]
    blob = np.float32((np.hypot(x - 24, y - 32) < 9) | (np.hypot(x - 39, y - 32) < 9))
    score = cv2.blur(blob, (5, 5))[::2, ::2]
    by_site = blob.reshape(32, 2, 32, 2).swapaxes(1, 2).reshape(1, 1024, 4)
    whole = Box(0, 0, 64, 64)
    sampled = Segmentation(whole, np.arange(1024), by_site, score.ravel(), score.reshape(1, -1))
    found = outline_candidates(find_proposals(sampled, False, whole.holds), whole)
    np.testing.assert_allclose(found.centres, [[24.5, 32.5], [39.5, 32.5]], atol=1.5)


def test_slide(tmp_path, slide):
    (summary,) = eosin_tf.predict(slide, out=tmp_path, maps=True)
    peak, (left, right) = summary["peak"], summary["fragments"]
    assert summary["tissue_mm2"] == pytest.approx(0.2225, rel=0.06)
    assert peak["detected"] == summary["fields"][0]["detected"] == left["peak"]["detected"] >= 30
    assert peak["interval"][0] <= peak["count"] == peak["per_mm2"] / 4 <= peak["interval"][1]
    assert right["peak"]["p_at_least_15"] < 0.05 and peak["p_at_least_15"] > 0.9
    assert 0.5 < peak["tissue_share_at_least_15"] < 0.75
    assert "in squamous epithelium" in summary["conclusion"]
    x, y, _ = cells_in(tmp_path / "biopsy")[0].astype(int)
    with tifffile.TiffFile(tmp_path / "biopsy/maps.ome.tif") as maps:
        full, small = (level.asarray() for level in maps.series[0].levels)
    assert full.shape == (4, 1280, 2816) and min(full[0, y, x], small[0, y // 4, x // 4]) > 0.1
    np.testing.assert_allclose(small, full.reshape(4, 320, 4, 704, 4).mean((2, 4)), atol=0.00051)


@pytest.mark.parametrize("mpp", [0.25, 0.35, 0.8])
def test_maps_lie_on_the_inputs_pixels(mpp):
    drawn = synthetic_tissue(256, 1)[0]
    side = round(256 * 0.5 / mpp)
    result = eosin_tf.analyse(cv2.resize(drawn, (side, side), interpolation=cv2.INTER_CUBIC), mpp)
    scanned, scale = result.map_reader.maps, result.map_reader.scale
    expected = ndimage.center_of_mass(scanned.read(scanned.bounds, "mean_probability"))
    found = ndimage.center_of_mass(result.maps["mean_probability"])
    np.testing.assert_allclose(np.add(found, 0.5) / scale, np.add(expected, 0.5), atol=0.2)


def test_roi_limits_the_count(tmp_path, slide):
    (tmp_path / "regions").mkdir()
    with pytest.raises(UserError, match="0 region files"):
        eosin_tf.predict(slide, out=tmp_path, roi=tmp_path / "regions")
    write_geojson(
        tmp_path / "regions/Biopsy.geojson", (shapely.box(2000, 0, 2816, 1280), "Epithelium")
    )
    (summary,) = eosin_tf.predict(slide, out=tmp_path, roi=tmp_path / "regions")
    assert summary["region"] == "roi" and 0 < summary["peak"]["detected"] <= 5
    assert summary["tissue_mm2"] == pytest.approx(0.0625, rel=0.1)


def test_an_unreadable_tile_is_an_error(tmp_path, slide):
    data = bytearray(slide.read_bytes())
    with tifffile.TiffFile(slide) as file:
        start = file.pages.first.dataoffsets[13]
    data[start : start + 2000] = bytes(2000)
    (tmp_path / "hurt.svs").write_bytes(data)
    with pytest.raises(UserError, match="hurt.svs: cannot be read"):
        eosin_tf.predict(tmp_path / "hurt.svs", out=tmp_path / "out")
    assert not list((tmp_path / "out").rglob("summary.json"))


def test_tissue_is_told_from_everything_else():
    pixels = np.full((1000, 2000, 3), GLASS, np.uint8)
    pixels[:150] = np.linspace(60, 243, 150)[:, None, None]
    cv2.circle(pixels, (300, 600), 150, (90, 90, 90), 8)
    cv2.circle(pixels, (300, 900), 12, (120, 60, 110), -1)
    for x, ink in (
        (600, (30, 140, 90)),
        (750, (40, 70, 190)),
        (900, (25, 25, 25)),
        (1050, (215, 45, 55)),
    ):
        cv2.line(pixels, (x, 300), (x, 900), ink, 90)
    pixels[400:800, 1400:1800] = (240, 231, 238)
    tissue = find_tissue(View(Source.from_array(pixels), 0.5, 0.5))
    assert tissue.mask[26:49, 89:111].all()
    assert not tissue.mask[:, :86].any()


@pytest.mark.parametrize(
    "pixels", [np.full((1100, 1100, 3), GLASS, np.uint8), np.full((1, 1, 3), 255, np.uint8)]
)
def test_no_tissue_is_no_count(tmp_path, pixels):
    summary = predict_pixels(tmp_path, pixels)
    assert (summary["peak"], summary["cells"]["count"], summary["trusted"]) == (None, None, False)
    assert "No tissue" in (tmp_path / "out/a/report.html").read_text()


def test_one_pixel_of_tissue(tmp_path):
    assert predict_pixels(tmp_path, np.uint8([[[200, 120, 190]]]), 0.25)["cells"]["detected"] == 0


HEALTHY = synthetic_tissue(1024, 0)[0]


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (cv2.GaussianBlur(HEALTHY, (0, 0), 3), "blurred"),
        (
            np.pad(HEALTHY[100:, :, [0, 2, 1]], ((100, 0), (0, 0), (0, 0)), constant_values=243),
            "not_h_and_e",
        ),
        (np.uint8(HEALTHY * 0.23), "poor_light"),
    ],
    ids=["blurred", "brown", "dark"],
)
def test_bad_tissue_gets_no_confident_low_count(tmp_path, pixels, reason):
    summary = predict_pixels(tmp_path, pixels)
    assert summary["warnings"][0]["reason"] == reason and summary["warnings"][0]["area_mm2"] > 0.05
    assert not summary["trusted"] and summary["peak"]["p_at_least_15"] > 0.05


@pytest.mark.parametrize(
    "change",
    [lambda x: x * 0.5, lambda x: 243 * (x / 243) ** 0.3, lambda x: x / 2 + 121],
    ids=["dim", "faded", "washed out"],
)
def test_light_and_stain_leave_the_count(change):
    pixels = synthetic_tissue(512, 30)[0]
    usual, changed = (
        eosin_tf.analyse(image, 0.5).findings for image in (pixels, change(pixels).astype("u1"))
    )
    assert changed.trusted and usual.cells.count >= 25
    assert changed.cells.count == pytest.approx(usual.cells.count, rel=0.12)


def test_named_regions_get_their_own_peaks(tmp_path, slide):
    halves = (
        (shapely.box(0, 0, 1500, 1280), "Distal"),
        (shapely.box(1500, 0, 2816, 1280), "Proximal"),
    )
    regions = eosin_tf.analyse(slide, roi=write_geojson(tmp_path / "a.geojson", *halves))
    peaks = {region.name: region.peak.count for region in regions.findings.regions}
    assert peaks["Distal"] >= 30 and 0 < peaks["Proximal"] <= 6


def test_the_epitheliums_outline_serves_as_a_region(tmp_path, slide):
    (found,) = eosin_tf.predict(slide, out=tmp_path)
    again = eosin_tf.analyse(slide, roi=tmp_path / "biopsy/tissue.geojson").findings
    assert (found["region"], again.region) == ("epithelium", "roi")
    assert again.peak.count == pytest.approx(found["peak"]["count"], rel=0.1)


@pytest.mark.parametrize(("logit", "low", "high"), [(-2, 0.08, 0.2), (-9, 0, 0.01)])
def test_cells_in_doubtful_tissue_give_no_confident_negative(monkeypatch, logit, low, high):
    def right_half_in_doubt(*arguments):
        kinds = classify_tissue(*arguments)
        kinds.squamous[:] = 9
        kinds.squamous[kinds.index[:, 16:]] = logit
        return kinds

    monkeypatch.setattr("eosin_tf.detection.scan.classify_tissue", right_half_in_doubt)
    pixels = HEALTHY.copy()
    pixels[300:700, 600:1000] = synthetic_tissue(400, 40)[0]
    found = eosin_tf.analyse(pixels, 0.5).findings
    assert found.peak.count <= 1 and found.peak_any_tissue.count >= 35
    assert low <= found.peak.p_at_least_15 <= high


def test_a_slide_without_epithelium_is_no_count_of_zero(real_data):
    found = eosin_tf.analyse(real_data / "slides/duodenum.svs").findings
    assert found.peak is None and found.peak_any_tissue.count >= 15
    assert "No squamous epithelium" in found.conclusion


def test_any_tissue_can_be_asked_for(slide):
    found = eosin_tf.analyse(slide, tissue="any").findings
    assert found.region == "all_tissue" and "in any tissue" in found.conclusion


def test_a_region_on_glass_is_refused(tmp_path, slide):
    glass = write_geojson(tmp_path / "a.geojson", (shapely.box(1200, 0, 1900, 1280), None))
    with pytest.raises(UserError, match="glass"):
        eosin_tf.analyse(slide, roi=glass)


def test_one_field_gives_a_photo_its_endpoints(photo):
    found = eosin_tf.analyse(photo, 0.5, one_field=True).findings
    assert found.peak.detected == found.cells.detected >= 4


def test_healthy_tissue_gets_a_confident_low_count(tmp_path):
    summary = predict_pixels(tmp_path, HEALTHY)
    assert summary["trusted"] and summary["peak"]["p_at_least_15"] < 0.01


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [
        (HEALTHY[..., [1, 1, 1]], "greyscale"),
        ((255 - HEALTHY) * np.uint8([0, 1, 1]), "fluorescence"),
    ],
)
def test_other_modalities_saved_as_rgb_are_refused(tmp_path, pixels, kind):
    with pytest.raises(UserError, match=kind):
        predict_pixels(tmp_path, pixels)


def test_cohort_survives_a_failure_and_equal_names(tmp_path):
    names = ["a/x.png", "b/x.png", "=1+1 é <b>.png"]
    for seed, name in enumerate(names):
        picture(tmp_path / "in" / name, seed=seed)
    (tmp_path / "in/broken.png").write_text("no")
    with pytest.raises(UserError, match="1 of 4 images failed"):
        eosin_tf.predict(tmp_path / "in", out=tmp_path / "out", mpp=0.5)
    rows = rows_of(tmp_path / "out/cohort.csv")
    assert [row["path"] for row in rows] == ["'=1+1 é <b>.png", "a/x.png", "b/x.png", "broken.png"]
    assert len({row["folder"] for row in rows}) == 4 and "cannot be read" in rows[3]["error"]
    assert "<b>.png" not in (tmp_path / "out/index.html").read_text()
    eosin_tf.predict(picture(tmp_path / "c/x.png", seed=9), out=tmp_path / "out", mpp=0.5)
    assert len(list((tmp_path / "out").rglob("x/summary.json"))) == 3


def test_rerun_skips_until_something_changes_and_keeps_users_files(tmp_path, photo):
    def written(**options):
        eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5, **options)
        return (tmp_path / "out/photo/summary.json").stat().st_mtime_ns

    first = written()
    (tmp_path / "out/photo/notes.txt").write_text("mine")
    assert written(tile=256) == first
    assert (second := written(seed=1)) != first
    picture(photo, seed=5)
    assert written(seed=1) != second
    assert (tmp_path / "out/photo/notes.txt").read_text() == "mine"


def test_foreign_files_in_the_output_are_safe(tmp_path, photo):
    (tmp_path / "out/photo").mkdir(parents=True)
    for name in ("photo/mask.png", "cohort.csv"):
        (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(UserError, match="cohort.csv"):
        eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5)
    (tmp_path / "out/cohort.csv").unlink()
    eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5)
    assert (tmp_path / "out/photo/mask.png").read_text() == "mine"
    with pytest.raises(UserError, match="cannot write"):
        eosin_tf.predict(photo, out=photo / "below a file", mpp=0.5)


def test_an_interrupted_write_leaves_the_old_result(tmp_path, photo, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (before,) = eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5)
    monkeypatch.setattr(result_folder, "report_html", interrupt)
    with pytest.raises(KeyboardInterrupt):
        eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5, seed=1)
    assert [name for name in os.listdir(tmp_path / "out") if "partial" in name] == []
    assert eosin_tf.load_result(tmp_path / "out/photo").summary == before


def test_real_slide_formats(tmp_path, real_data):
    names = ("cmu-1-small-region.svs", "OS-1-detail.ome.tif", "sm_image.dcm")
    summaries = eosin_tf.predict(*(real_data / "slides" / name for name in names), out=tmp_path)
    assert [round(summary["mpp"], 3) for summary in summaries] == [0.499, 0.227, 0.499]
    assert summaries[0]["tissue_mm2"] > 0.4 and summaries[1]["tissue_mm2"] > 0.03
