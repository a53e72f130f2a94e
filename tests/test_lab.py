"""A lab's sample, its calibration and its validation."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from builders import EOSIN, ROOT, cells_in, rows_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reviews import decide, write_review

import eosin_tf
from eosin_tf.counting.lab import within_lab
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.inference.logistic import expit
from eosin_tf.lab.design import draw_cells, draw_evenly, inclusion_chances, worth_of
from eosin_tf.lab.fitting import fit_lab
from eosin_tf.lab.population import Scored
from eosin_tf.lab.readings import Judged, Readings, ReadWindow, read_window
from eosin_tf.lab.validation import Figure, Opinion, countable_verdicts, score
from eosin_tf.labels.datasets import Reading, find_examples, load_patches
from eosin_tf.labels.patches import cell_centres
from eosin_tf.labels.sample_file import SampleRow, read_sample
from eosin_tf.model.calibration import Calibration, LabCalibration
from eosin_tf.reviewing.app.server import serving
from eosin_tf.training.augment import weaken_a_dye
from tools.simulated_labs import Lab, Reader, simulate_lab

SIDE, CELLS, IMAGES = 400, 30, 3


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    (root / "slides").mkdir()
    for number in range(IMAGES):
        pixels, _ = synthetic_tissue(SIDE, CELLS, number)
        Image.fromarray(pixels).save(root / "slides" / f"={number}.png")
    eosin_tf.predict(root / "slides", out=root / "results", mpp=0.5)
    return root


@pytest.fixture
def results(counted, tmp_path):
    return shutil.copytree(counted / "results", tmp_path / "results")


def type_verdicts(results, verdict_of, delimiter=","):
    """As a spreadsheet saves them."""
    rows = rows_of(results / "sample.csv")
    for row in rows:
        row["verdict"] = row["verdict"] or verdict_of(row)
        row["chance"] = row["chance"].replace(".", "," if delimiter == ";" else ".")
    with (results / "sample.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0] | {"my note": ""}), "seen", delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def truthfully(row):
    if row["kind"] == "window":
        return ""
    centres = cell_centres(synthetic_tissue(SIDE, CELLS, int(row["path"][-5]))[1])
    return "Yes" if np.hypot(*(centres - (int(row["x"]), int(row["y"]))).T).min() < 8 else "no "


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=30), st.integers(0, 40))
def test_a_draw_has_its_size_and_its_chances(worth, size):
    chances = inclusion_chances(np.array(worth), size)
    assert chances.max() <= 1 and chances.sum() == pytest.approx(min(size, len(worth)))
    random, order = np.random.default_rng(0), np.arange(len(worth))
    draws = [draw_evenly(chances, order, random) for _ in range(200)]
    assert {len(rows) for rows in draws} == {min(size, len(worth))}
    shares = np.bincount(np.concatenate(draws), minlength=len(worth)) / len(draws)
    np.testing.assert_allclose(shares, chances, atol=0.15)


def test_drawing_again_adds_and_loses_no_verdict(results):
    eosin_tf.sample(results, cells=20)
    first = rows_of(results / "sample.csv")
    assert [row["kind"] for row in first].count("cell") == 20
    assert {row["kind"] for row in first} == {"cell", "window"}
    assert len({row["path"] for row in first}) == IMAGES and not any(r["verdict"] for r in first)
    type_verdicts(results, truthfully, ";")
    typed = read_sample(results / "sample.csv")
    eosin_tf.sample(results, cells=15)
    again = read_sample(results / "sample.csv")
    assert [(r.key, r.verdict, r.own_columns) for r in again[: len(typed)]] == [
        (row.key, row.verdict, {"my note": "seen"}) for row in typed
    ]
    assert sum(row.kind == "cell" for row in again) == 35 and not again[-1].verdict
    assert rows_of(results / "sample.csv")[0]["path"].startswith("'=")


def test_a_stricter_lab_gets_lower_counts_without_a_scan_and_keeps_its_reviews(counted, results):
    eosin_tf.sample(results)
    type_verdicts(results, lambda row: truthfully(row) if int(row["y"]) < SIDE / 2 else "")
    type_verdicts(results, lambda row: "no" if row["kind"] == "cell" else "")
    before = eosin_tf.load_result(results / "=0")
    review = decide([(before.cells[0].x, before.cells[0].y)], "rejected")
    write_review(results / "=0/a.review.geojson", before, review)

    model = results.parent / "ours"
    report = eosin_tf.calibrate(results, out=model)
    assert report == json.loads((model / "validation.json").read_text())
    low, high = report["before"]["count_over_truth"]["interval"]
    assert 1.5 < low <= high < 2.8 and report["differences"][0]["verdict"] == "no"
    assert report["after"]["count_over_truth"]["value"] < 1.3
    assert "data:image/jpeg" in (model / "validation.html").read_text()

    recounted = eosin_tf.predict(counted / "slides", out=results, mpp=0.5, model=model)
    assert all("scan" not in summary["seconds"] for summary in recounted)
    assert sum(one["cells"]["count"] for one in recounted) < 0.7 * CELLS * IMAGES
    assert (cells_in(results / "=0")[:, 1] < SIDE / 2).all()  # The verdicts hold.
    pixels, _ = synthetic_tissue(SIDE, CELLS, 9)
    assert eosin_tf.analyse(pixels, mpp=0.5, model=model).findings.cells.count < 0.7 * CELLS
    assert eosin_tf.load_result(results / "=0").review.actions == [review]
    eosin_tf.predict(counted / "slides/=0.png", out=results.parent / "anew", mpp=0.5, model=model)
    anew = cells_in(results.parent / "anew/=0", None)
    np.testing.assert_array_equal(cells_in(results / "=0", None), anew)
    assert eosin_tf.calibrate(results, out=model)["model_hash"] == report["model_hash"]


def test_a_right_model_stays_and_warns_on_other_stains(counted, results):
    eosin_tf.sample(results)
    type_verdicts(results, truthfully)
    model = results.parent / "ours"
    command = [sys.executable, "-X", "importtime", *EOSIN[1:], "calibrate", results, "--out", model]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "tensorflow" not in done.stderr
    report = json.loads((model / "validation.json").read_text())
    assert report["correction"]["value"] == pytest.approx(1, abs=0.1)
    assert report["after"]["precision"]["value"] > 0.9 and "No window" in report["conclusion"]
    pixels, _ = synthetic_tissue(SIDE, CELLS, 9)
    assert eosin_tf.analyse(pixels, mpp=0.5, model=model).findings.trusted
    other = weaken_a_dye(pixels, np.array([0.45, 0.45]))
    (warning,) = eosin_tf.analyse(other, mpp=0.5, model=model).findings.warnings
    assert warning.reason == "unlike_calibration"


def test_a_few_verdicts_say_what_they_can_show(results):
    eosin_tf.sample(results, cells=40)
    with pytest.raises(eosin_tf.UserError, match="no verdict on a cell is given"):
        eosin_tf.calibrate(results, out=results.parent / "ours")
    left = iter(range(10))
    type_verdicts(results, lambda row: truthfully(row) if next(left, None) is not None else "")
    report = eosin_tf.calibrate(results, out=results.parent / "ours")
    assert report["outcome"] == "needs more decisions" and report["unread"] > 30
    assert f"{report['verdicts']} verdicts fix the count" in report["conclusion"]


def test_mistakes_are_named(results, tmp_path):
    with pytest.raises(eosin_tf.UserError, match="has no sample.csv"):
        eosin_tf.calibrate(results, out=tmp_path / "ours")
    eosin_tf.sample(results, cells=10)
    with pytest.raises(eosin_tf.UserError, match="is a part of the results"):
        eosin_tf.sample(results / "=0")
    type_verdicts(results, truthfully)
    with pytest.raises(eosin_tf.UserError, match="holds other files"):
        eosin_tf.calibrate(results, out=results)
    type_verdicts(results, lambda row: "many")
    typed = (results / "sample.csv").read_bytes()
    with pytest.raises(eosin_tf.UserError, match="line .*'many' is no verdict on a window"):
        eosin_tf.sample(results)
    assert (results / "sample.csv").read_bytes() == typed
    older = shutil.copytree(ROOT / "tests/stored/0.2.0/results", tmp_path / "older")
    with pytest.raises(eosin_tf.UserError, match="Count them again first"):
        eosin_tf.sample(older)


def test_verdicts_are_labels(results):
    eosin_tf.sample(results, cells=60)
    type_verdicts(results, truthfully)
    patches = [
        patch
        for example in find_examples([results], Reading())
        for patch in load_patches(example, 0.5)
    ]
    yes = sum(row.verdict == "yes" for row in read_sample(results / "sample.csv"))
    assert sum(len(patch.marks.cells) for patch in patches) == yes > 10


def made_up_lab(offset, missed_per_cell=0.0):
    random = np.random.default_rng(0)
    logits = random.normal(-2, 2.5, 3000)
    points = random.uniform(0, 3000, (len(logits), 2))
    is_cell = random.random(len(logits)) < expit(logits + offset)
    missed = random.uniform(0, 3000, (round(missed_per_cell * is_cell.sum()), 2))
    candidates = Scored(np.zeros(len(logits), int), points, logits, *np.zeros((2, len(logits))))
    return Lab(candidates, is_cell.astype(float), [np.vstack([points[is_cell], missed])], 0.5)


@pytest.mark.parametrize(
    ("offset", "missed", "slips"), [(0, 0, 0), (1.2, 0, 0), (-1.2, 0.15, 0), (0.5, 0, 0.1)]
)
def test_the_fit_finds_a_simulated_labs_count(offset, missed, slips):
    base = Calibration(offset_spread=0.6, lab_spread=0.5, missed_per_cell=0.03)
    found = simulate_lab(made_up_lab(offset, missed), base, Reader(slips), samples=20)
    assert found.median_ratio == pytest.approx(1, abs=0.12 if slips or missed else 0.07)
    assert found.coverage >= 0.75


@pytest.mark.parametrize("clicks", [True, False])
def test_cells_that_score_as_nothing_are_counted(clicks):
    lab = made_up_lab(0)
    is_overlooked = (lab.truths == 1) & (np.arange(len(lab.truths)) % 4 == 0)
    logits = np.where(is_overlooked, -12, lab.candidates.logits)
    lab = replace(lab, candidates=replace(lab.candidates, logits=logits))
    base = Calibration(offset_spread=0.6, lab_spread=0.5, missed_per_cell=0.03)
    found = simulate_lab(lab, base, Reader(clicks=clicks), samples=20)
    assert found.median_ratio == pytest.approx(1, abs=0.12) and found.coverage >= 0.75


@pytest.mark.parametrize(("are_cells", "share"), [(True, 0), (False, 1)])
def test_verdicts_say_whether_crowds_are_look_alikes(are_cells, share):
    lab, base = made_up_lab(0), Calibration(offset_spread=0.6, lab_spread=0.5)
    in_crowd = lab.candidates.points[:, 0] < 1000
    crowds = np.where(in_crowd, -10.0, 0)
    candidates = replace(lab.candidates, logits=lab.candidates.logits + crowds, crowds=crowds)
    truths = lab.truths * (are_cells | ~in_crowd)
    chances = inclusion_chances(worth_of(candidates), 144)
    rows = draw_cells(candidates, chances, np.random.default_rng(0))
    judged = Judged(rows, truths[rows], chances[rows])
    posterior = fit_lab(candidates, Readings(judged, []), base)
    assert posterior.crowd_share == share
    total = np.median(posterior.totals(candidates, judged, 0.3))
    assert total == pytest.approx(truths.sum(), rel=0.2)


def test_a_labs_discount_for_crowds_is_its_share_of_the_models():
    lab = LabCalibration("", [1.0], [0.0], [0.0], 0.3, [], crowd_share=0.2)
    assert within_lab(Calibration(crowding_weight=-10, lab=lab), "").crowding_weight == -2


def test_an_overlooked_cell_is_not_counted_twice_in_the_truth():
    candidates = Scored(
        np.zeros(2, int), np.zeros((2, 2)), np.array([-12.0, 9.0]), *np.zeros((2, 2))
    )
    judged = Judged(np.arange(2), np.ones(2), np.ones(2))
    readings = Readings(judged, [ReadWindow(1, np.array([0]), 2)])
    opinion = Opinion(np.array([0.0, 1.0]), found=1, missed_per_cell=0)
    countable = countable_verdicts(candidates, readings, opinion)
    scores = score(opinion, judged, countable, missed=Figure.of(1, 1, 1), detection=0.5)
    assert scores.count_over_truth.value == scores.recall.value == 0.5


def test_clicks_in_a_window_judge_its_other_candidates():
    lab, row = made_up_lab(1.5), SampleRow(path="", x=1500, y=1500, kind="window", size=1000)
    (cells,) = lab.cells
    clicks = [(x, y) for x, y in cells[row.window.holds(cells)].round().astype(int).tolist()]
    inside = np.flatnonzero(row.window.holds(lab.candidates.points))
    sampled = Judged(inside[:1], lab.truths[inside[:1]], np.ones(1))
    window = read_window(replace(row, clicks=clicks), inside[0], lab.candidates, 0.5, sampled)
    assert sorted([*window.clicks.judged.rows, *window.clicks.faint]) == inside[1:].tolist()
    posterior = fit_lab(lab.candidates, Readings(sampled, [window]), Calibration())
    assert posterior.offsets.mean() == pytest.approx(1.5, abs=0.6)


def test_the_gallery_is_blind_and_saves_each_key(browser, results):
    eosin_tf.sample(results, cells=3)
    page = browser.new_page()

    def press(key):
        page.keyboard.press(key)
        page.wait_for_selector("body[data-ready]")

    with serving(results, 0) as address:
        page.goto(address)
        page.click("text=Read the sample")
        page.wait_for_selector("body[data-ready]")
        assert ".png" not in page.content() and "chance" not in page.content()
        page.fill("#reader", "AB")
        for key in ("Enter", "y", "y", "u", "n", "s"):
            press(key)
        page.reload()
        page.wait_for_selector("body[data-ready]")
        assert page.inner_text("#read").startswith("3 of 4")
        for x, y in ((100, 100), (200, 200), (100, 101), (150, 200)):
            page.click("#marks", position={"x": x, "y": y})
        press("Enter")
        assert "is read" in page.inner_text("#question")
    press("u")
    assert "Not saved" in page.inner_text("#trouble")
    page.close()
    rows = read_sample(results / "sample.csv")
    assert sorted(row.verdict for row in rows) == ["2", "no", "unsure", "yes"]
    (window,) = (row for row in rows if row.kind == "window")
    assert window.window.holds(np.array(window.clicks)).all()
    assert eosin_tf.calibrate(results, out=results.parent / "ours")["readers"] == {"AB": 4}
