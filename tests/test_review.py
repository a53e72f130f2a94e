import base64
import io
import re
import shutil
import urllib.error
import urllib.request
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from browsing import LOOKING_MS, reading
from builders import GLASS, ROOT, rows_of, slide_pixels, write_svs
from PIL import Image

import eosin_tf
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.labels.reviews import read_review, review_annotations
from eosin_tf.model.loading import load_model
from eosin_tf.result.wording import percent
from eosin_tf.reviewing.app.answers import Question, answer
from eosin_tf.reviewing.app.server import serving
from eosin_tf.storage import to_json

NAME = "<img src=x onerror=alert(1)> é"


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    label = np.full((64, 64, 3), (0, 255, 0), np.uint8)
    (folder / "slides").mkdir()
    write_svs(folder / f"slides/{NAME}.svs", slide_pixels(), label=label)
    for name, cells in (("quiet", 3), ("dense", 100)):
        pixels = np.full((1280, 1280, 3), GLASS, np.uint8)
        pixels[250:1010, 250:1010] = synthetic_tissue(760, cells, 3)[0]
        write_svs(folder / f"slides/{name}.svs", pixels)
    eosin_tf.predict(folder / "slides", out=folder / "out")
    return folder / "out"


@pytest.fixture
def results(counted, tmp_path):
    return shutil.copytree(counted, tmp_path / "out")


def verdicts_of(reader):
    return list(reader.page.evaluate("lastAnswer()")["verdicts"].values())


def worded(peak):
    return [str(peak.count), "{} to {}".format(*peak.interval), percent(peak.p_at_least_15)]


@pytest.mark.parametrize("keys", ["", "a", "ana", "x", "afa", "aau"])
def test_page_and_python_agree(browser, results, keys):
    with reading(browser, results / NAME) as reader:
        assert reader.page.inner_text("h1") == f"{NAME}.svs"
        assert reader.answer == worded(eosin_tf.load_result(results / NAME).findings.peak)
        reader.flip(0)
        reader.flip(3)
        reader.press(keys)
        reader.download(results / NAME / "a.review (1).geojson")
        result = eosin_tf.load_result(results / NAME)
        shown = reader.page.evaluate("lastAnswer()")
        centres = [field["centre"] for field in shown["fields"]]
        assert shown == to_json(answer(result, Question(result.review.actions, centres)))
        assert reader.answer == worded(result.reviewed_peak())


@pytest.mark.parametrize(
    ("name", "most", "words"), [(NAME, 5, "15 or more"), ("quiet", 10, "under")]
)
def test_a_slide_is_settled_in_few_actions(browser, results, name, most, words):
    with reading(browser, results / name) as reader:
        assert reader.status.startswith("Not settled")
        reader.settle(most)
        assert words in reader.status


@pytest.mark.parametrize(
    ("name", "most", "words"), [("eoe-biopsy", 5, "15 or more"), ("no-eoe", 10, "under 15")]
)
def test_a_real_slide_is_settled_in_few_actions(browser, real_data, tmp_path, name, most, words):
    eosin_tf.predict(real_data / f"slides/{name}.svs", out=tmp_path)
    assert (tmp_path / name / "report.html").stat().st_size < 3e6
    with reading(browser, tmp_path / name) as reader:
        reader.settle(most)
        assert words in reader.status


def test_a_mailed_page_is_light_and_at_home_shows_the_full_pictures(browser, results, tmp_path):
    result = eosin_tf.load_result(results / NAME)
    noise = np.random.default_rng(0).integers(100, 200, (1600, 1600, 3), np.uint8)
    heavy = simplejpeg.encode_jpeg(noise, 90)
    panes = [replace(one, tissue=replace(one.tissue, data=heavy)) for one in result.pictures.panes]
    assert len(panes) * len(heavy) > 3e6
    home, mailed = tmp_path / "home", tmp_path / "mailed"
    replace(result, pictures=replace(result.pictures, panes=panes)).save(home)
    mailed.mkdir()
    assert Path(shutil.copy(home / "report.html", mailed)).stat().st_size < 3e6
    script = """async () => {
        const image = new Image();
        image.src = document.querySelector(".flip").style.backgroundImage.slice(5, -2);
        await image.decode();
        return image.width;
    }"""
    for folder, width in ((home, 1600), (mailed, 800)):
        with reading(browser, folder) as reader:
            assert reader.page.evaluate(script) == width


def test_a_hundred_cells_with_ten_wrong_take_twenty_actions(browser, results):
    with reading(browser, results / "dense") as reader:
        before = int(reader.answer[0])
        for number in range(10):
            reader.flip(number)
        while reader.page.is_enabled("#accept") and reader.actions <= 20:
            reader.press("a")
        assert reader.actions <= 20 and "confirmed" in reader.page.inner_text("#question")
        assert before - 15 <= int(reader.answer[0]) <= before - 5


def test_stray_and_double_clicks_decide_nothing_unseen(browser, results):
    with reading(browser, results / "dense") as reader:
        before = reader.answer
        reader.page.dblclick("#viewer")
        assert reader.answer == before and not reader.page.is_enabled("#undo")
        on_page = reader.page.locator(".flip").count()
        reader.page.wait_for_timeout(LOOKING_MS)
        reader.page.dblclick("#accept")
        assert reader.page.evaluate("lastAnswer()")["most_accepted"] == on_page < 90


def test_a_missed_cell_is_added_and_tissue_drawn_out(browser, results):
    with reading(browser, results / "quiet") as reader:
        page, before = reader.page, int(reader.answer[0])
        box = page.locator("#viewer").bounding_box()
        x, y, reach = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, box["height"] / 2.1
        reader.press("m")
        page.mouse.click(x + 7, y + 7)
        assert int(reader.answer[0]) == before + 1
        page.click("[data-tool=excluded]")
        page.mouse.move(x - reach, y - reach)
        page.mouse.down()
        for across, down in ((1, -1), (1, 1), (-1, 1), (-1, -1)):
            page.mouse.move(x + across * reach, y + down * reach, steps=4)
        page.mouse.up()
        assert reader.answer[0] in ("0", "–")


def test_zoom_by_button_key_and_pinch(browser, results):
    with reading(browser, results / "quiet") as reader:
        page, widths = reader.page, []
        box = page.locator("#viewer").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        touch = page.context.new_cdp_session(page)

        def pinch():
            for kind, gap in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
                fingers = [{"x": x - gap, "y": y}, {"x": x + gap, "y": y}]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        for zoom in (lambda: page.click("#zoom-in"), lambda: reader.press("+"), pinch):
            zoom()
            page.wait_for_timeout(100)
            widths.append(page.evaluate("document.getElementById('viewer').viewBox.baseVal.width"))
        assert widths[0] > 1.3 * widths[1] > 1.3**2 * widths[2]


def test_a_skipped_cell_stays_skipped(browser, results):
    with reading(browser, results / "quiet") as reader:
        reader.click(".skip")
        assert reader.page.locator(".crop.skipped").count() == 1
        reader.press("a")
        verdicts = [one["verdict"] for one in verdicts_of(reader)]
        assert verdicts.count("skipped") == 1 < len(verdicts)


def test_decisions_outlive_a_rerun_and_load_from_their_download(
    browser, results, counted, tmp_path
):
    with reading(browser, results / NAME) as reader:
        reader.settle(5)
        reader.download(tmp_path / "a.review.geojson")
    eosin_tf.predict(counted.parent / "slides", out=results, seed=1)
    with reading(browser, results / NAME) as reader:
        reader.page.set_input_files("#file", tmp_path / "a.review.geojson")
        reader.page.wait_for_selector("#status.settled")
        assert "15 or more" in reader.status


def test_a_download_of_0_1_0_loads(browser, tmp_path):
    stored = ROOT / "tests/stored/0.1.0"
    folder = eosin_tf.load_result(stored / "results/biopsy").save(tmp_path / "biopsy")
    shutil.copy(stored / "biopsy.review.geojson", folder)
    result = eosin_tf.load_result(folder)
    with reading(browser, folder) as reader:
        reader.page.set_input_files("#file", stored / "biopsy.review.geojson")
        reader.page.wait_for_selector("#tabs :text('✗')")
        assert reader.answer == worded(result.reviewed_peak())


def test_a_review_in_the_app_reaches_tables_study_and_training(browser, results, tmp_path):
    with serving(results, 0) as address, reading(browser, address + "dense") as reader:
        reader.flip(0)
        while reader.page.is_enabled("#accept"):
            reader.press("a")
        reader.wait_until_saved()
        count = reader.answer[0]
    row = next(row for row in rows_of(results / "cohort.csv") if row["slide"] == "dense.svs")
    assert (row["reviewed_peak"], row["review_status"]) == (count, "settled: 15 or more")
    assert row["readers"]

    (tmp_path / "sheet.csv").write_text("name,patient\ndense.svs,P1\n")
    study = eosin_tf.study(results, metadata=tmp_path / "sheet.csv", out=tmp_path / "study")
    assert [(g["peak_count"], g["slides_reviewed"]) for g in study["groups"]] == [(int(count), 1)]

    run = eosin_tf.train(results, out=tmp_path / "run", init="default", steps=10, batch=4)
    assert load_model(run).run.training_cells > 30


def test_a_flip_holds_when_accept_follows_before_the_app_has_answered(browser, results):
    with serving(results, 0) as address, reading(browser, address + "quiet") as reader:
        reader.page.wait_for_timeout(LOOKING_MS)
        reader.page.evaluate("['.flip', '#accept'].map((s) => document.querySelector(s).click())")
        verdicts = verdicts_of(reader)
        assert [one["verdict"] for one in verdicts if not one["as_shown"]] == ["rejected"]
        assert len(verdicts) > 1
        while reader.page.is_enabled("#accept") and reader.actions <= 20:
            reader.press("a")
        assert "confirmed" in reader.page.inner_text("#question")


def test_without_the_app_nothing_is_decided_on_an_old_count(browser, results):
    with serving(results, 0) as address, reading(browser, address + "quiet") as reader:
        reader.page.context.set_offline(True)
        reader.flip(0)
        reader.press("a")
        assert "nothing more can be decided" in reader.page.inner_text("#trouble")
        reader.page.context.set_offline(False)
        reader.press("n")
        assert len(reader.page.evaluate("lastAnswer()")["verdicts"]) == 1
        reader.wait_until_saved()


def test_two_readers_overwrite_nothing(browser, results):
    with (
        serving(results, 0) as address,
        reading(browser, address + "dense") as first,
        reading(browser, address + "dense") as second,
    ):
        for number, reader in enumerate((first, second)):
            reader.page.fill("#reader", f"reader {number}")
            reader.flip(number)
            reader.wait_until_saved()
    review = eosin_tf.load_result(results / "dense").review
    assert len(review.cells) == 2 and sorted(review.readers) == ["reader 0", "reader 1"]


def test_a_field_can_be_put_anywhere_and_the_slide_zoomed(browser, results):
    with serving(results, 0) as address, reading(browser, address + "quiet") as reader:
        fields = reader.page.locator("#tabs button").count()
        reader.press("wp")
        with reader.page.expect_response(re.compile("/pane")) as pane:
            box = reader.page.locator("#viewer").bounding_box()
            reader.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 4)
        reader.page.evaluate("lastAnswer()")
        assert pane.value.ok and reader.page.locator("#tabs button").count() == fields + 1
        with urllib.request.urlopen(address + "quiet/tile/0/0/0.jpg") as tile:
            assert Image.open(tile).mode == "RGB"


def test_without_its_slide_the_app_shows_the_stored_fields(browser, tmp_path):
    slide = write_svs(tmp_path / "a.svs", slide_pixels())
    eosin_tf.predict(slide, out=tmp_path / "out")
    slide.unlink()
    with serving(tmp_path / "out", 0) as address, reading(browser, address + "a") as reader:
        reader.settle(5)
        assert "15 or more" in reader.status


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 404),
        ("/wrong/quiet/report.html", {}, 404),
        ("/{secret}/quiet/report.html", {"Host": "site.example"}, 400),
        ("/{secret}/quiet/summary.json", {}, 404),
        ("/{secret}/%2E%2E/report.html", {}, 404),
    ],
)
def test_the_app_serves_nothing_else(results, path, headers, status):
    with serving(results, 0) as address:
        origin, secret = address.rstrip("/").rsplit("/", 1)
        request = urllib.request.Request(origin + path.format(secret=secret), headers=headers)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(request)
    assert refusal.value.code == status


def test_nothing_excluded_becomes_a_label(browser, results):
    with reading(browser, results / NAME) as reader:
        reader.flip(0)
        reader.press("af")
        reader.download(results / "a.review.geojson")
    review = read_review(results / "a.review.geojson")
    assert len(review.cells) > 30 and review.areas[-1].verdict == "excluded"
    classes = {shape.label for shape in review_annotations(results, review).shapes}
    assert not classes & {"Eosinophil", "Not eosinophil"}


def test_the_label_image_stays_out(counted):
    page = (counted / NAME / "report.html").read_text(encoding="utf-8")
    pictures = re.findall(r"data:image/jpeg;base64,([^\"]+)", page)
    assert len(pictures) >= 3
    for data in pictures:
        picture = Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB")
        red, green, _ = np.asarray(picture).astype(int).T
        assert (green - red).max() < 100
