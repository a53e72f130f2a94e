import base64
import io
import json
import re
import shutil
import zlib

import numpy as np
import pytest
from builders import slide_pixels, write_svs
from PIL import Image
from playwright.sync_api import sync_playwright

import eosin_tf
from eosin_tf.analysis.wording import percent
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.search import find_peaks
from eosin_tf.model import load_model

NAME = "<img src=x onerror=alert(1)> é"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    slide = write_svs(
        folder / f"{NAME}.svs", slide_pixels(), label=np.full((64, 64, 3), (0, 255, 0), np.uint8)
    )
    (summary,) = eosin_tf.predict(slide, out=folder / "out")
    return slide, folder / "out" / NAME / "report.html", summary


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, case):
    page, faults = browser.new_page(offline=True, viewport={"width": 1300, "height": 1300}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.goto(case[1].as_uri())
    page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert not faults


def answer(page):
    return [page.inner_text(f"#{name}") for name in ("count", "interval", "chance")]


def worded(peak):
    return [
        str(peak["count"]),
        "{} to {}".format(*peak["interval"]),
        percent(peak["p_at_least_15"]),
    ]


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def test_page_and_python_agree_before_and_after_decisions(page, case):
    assert page.inner_text("h1") == f"{NAME}.svs"
    assert answer(page) == worded(case[2]["peak"])
    press(page, "rrrrrraaa")
    data = json.loads(page.text_content("#data"))
    outcomes = np.frombuffer(zlib.decompress(base64.b64decode(data["outcomes"])), "u1").reshape(
        len(data["points"]), -1
    )
    weights = (outcomes & 1) + (outcomes >> 1)
    events = json.loads(page.evaluate("Object.values(localStorage)[0]"))
    for event in events:
        weights[event["point"]] = (1 + (outcomes[event["point"]] >> 1)) * (
            event["kind"] == "accept"
        )
    decided = worded(
        vars(estimate_peak(find_peaks(np.array(data["points"]), weights, data["radius"]).totals))
    )
    assert len(events) == 9 and answer(page) == decided != worded(case[2]["peak"])
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert answer(page) == decided
    press(page, "u" * 9)
    assert answer(page) == worded(case[2]["peak"])


def test_settled_only_when_nothing_can_change_it(page):
    assert "check that field 1" in page.inner_text("#status")
    while page.is_enabled("#accept"):
        press(page, "a")
    assert "Not settled" in page.inner_text("#status")
    page.click("#tabs button >> nth=0")
    press(page, "c")
    assert "confirmed 15 or more" in page.inner_text("#status")
    press(page, "f")
    assert int(page.inner_text("#count")) < 15 and "Not settled" in page.inner_text("#status")
    page.click("#tabs button >> nth=1")
    press(page, "c")
    assert "Settled: under 15" in page.inner_text("#status")
    press(page, "f")
    assert page.inner_text("#count") == "–"


def test_from_corrections_to_a_fine_tuned_model(page, case, tmp_path):
    before = int(page.inner_text("#count"))
    to_screen = "svg => new DOMPoint(600, 150).matrixTransform(svg.getScreenCTM()).toJSON()"
    page.locator("figure.current svg").scroll_into_view_if_needed()
    bare = page.eval_on_selector("figure.current svg", to_screen)
    page.mouse.click(bare["x"], bare["y"])
    added = page.locator("circle.cell").count()
    assert added == 1 and int(page.inner_text("#count")) == before + 1
    press(page, "r" + "a" * 30)
    for tab in page.locator("#tabs button").all():
        tab.click()
        press(page, "caa")
    with page.expect_download() as download:
        page.click("#download")
    (tmp_path / "data").mkdir()
    download.value.save_as(decisions := tmp_path / "data/case.review.geojson")
    classes = [
        f["properties"]["classification"]["name"]
        for f in json.loads(decisions.read_text())["features"]
    ]
    assert {"Reviewed", "Eosinophil", "Not eosinophil", "Undecided"} == set(classes)
    shutil.copy(case[0], tmp_path / "data/case.svs")
    run = load_model(
        eosin_tf.train(tmp_path / "data", out=tmp_path / "run", init="default", steps=10, batch=4)
    ).run
    assert run["training_cells"] + run["validation"]["labelled"] == classes.count("Eosinophil")
    assert run["optimistic"] and run["validation"]["f1"] > 0.5


def test_the_label_image_stays_out(case):
    pictures = re.findall(r"data:image/jpeg;base64,([^\"]+)", case[1].read_text(encoding="utf-8"))
    assert len(pictures) >= 3
    for data in pictures:
        red, green, _ = np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))).astype(int).T
        assert (green - red).max() < 100
