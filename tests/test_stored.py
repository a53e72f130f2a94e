"""What released versions stored must open whole."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from builders import ROOT, labelled_folder, rows_of
from PIL import Image

import eosin_tf
from eosin_tf.counting.estimates import estimate
from eosin_tf.model.loading import load_model

pytestmark = pytest.mark.interpreter

STORED = ROOT / "tests/stored/0.1.0"


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(STORED / "results", tmp_path / "results")


@pytest.mark.parametrize("name", ["biopsy", "photo"])
def test_a_result_opens_whole(name):
    folder = STORED / "results" / name
    result = eosin_tf.load_result(folder)
    features = json.loads((folder / "cells.geojson").read_text())["features"]
    assert result.summary == json.loads((folder / "summary.json").read_text())
    assert [cell.id for cell in result.cells] == [feature["id"] for feature in features]
    assert sum(cell.detected for cell in result.cells) == result.findings.cells.detected
    assert estimate(result.replicates.counted.sum(0)).interval == result.findings.cells.interval
    np.testing.assert_array_equal(
        result.maps["entropy"], tifffile.imread(folder / "maps.ome.tif")[1]
    )
    stored_mask = np.asarray(Image.open(folder / "mask.png")) > 0
    assert (result.mask != stored_mask).sum() < 0.05 * stored_mask.sum()


def test_its_replicates_give_its_peak_and_its_fields_can_be_drawn():
    result = eosin_tf.load_result(STORED / "results/biopsy")
    peak = estimate(result.replicate_peaks.totals)
    assert (peak.count, peak.interval) == (21, (11, 27))
    assert len(result.pictures.panes) == 2
    assert result.pictures.overview.decode().size == (75, 35)


def test_it_can_be_saved_in_the_current_format(tmp_path):
    old = eosin_tf.load_result(STORED / "results/biopsy")
    new = eosin_tf.load_result(old.save(tmp_path / "copy"))
    assert new.summary["format_version"] > 1
    assert (new.cells, new.findings.peak) == (old.cells, old.findings.peak)
    np.testing.assert_array_equal(new.replicates.counted, old.replicates.counted)


def test_review_decisions_open_with_their_result(results):
    shutil.copy(STORED / "biopsy.review.geojson", results / "biopsy")
    review = eosin_tf.load_result(results / "biopsy").review
    verdicts = [decision.verdict for decision in review.cells + review.areas]
    kinds = ("accepted", "rejected", "confirmed", "excluded")
    assert [verdicts.count(kind) for kind in kinds] == [6, 2, 1, 1]


def test_a_cohort_keeps_its_rows_when_a_slide_joins(results, photo):
    eosin_tf.predict(photo, out=results, mpp=0.5)
    rows = {row["slide"]: row for row in rows_of(results / "cohort.csv")}
    assert set(rows) == {"biopsy.jpg", "photo.jpg", "photo.png"}
    assert (rows["biopsy.jpg"]["peak_count"], rows["photo.jpg"]["cells_count"]) == ("21", "3")


def test_a_model_keeps_its_hash_and_counts(photo):
    evaluation = json.loads((STORED / "evaluation/metrics.json").read_text())
    assert load_model(STORED / "run").hash == evaluation["model_hash"]
    result = eosin_tf.analyse(photo, 0.5, model=STORED / "run")
    assert result.findings.cells.detected == 5


def test_a_model_gets_a_card_from_its_stored_evaluation(tmp_path):
    eosin_tf.card(STORED / "run", evaluation=STORED / "evaluation", out=tmp_path)
    assert "0.93 (0.93 to 0.94)" in (tmp_path / "MODEL_CARD.md").read_text(encoding="utf-8")


def test_repeating_a_finished_run_returns_its_model(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    data = labelled_folder(tmp_path / "data")
    shutil.copytree(STORED / "masks", data / "masks", dirs_exist_ok=True)
    eosin_tf.train(data, out=run, steps=200, batch=4, crop=48, width=4)
    assert load_model(run).hash == load_model(STORED / "run").hash
