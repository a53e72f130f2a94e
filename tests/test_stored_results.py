"""The results, reviews, tables and studies that 0.2.0 stored must open whole."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from builders import ROOT, rows_of
from PIL import Image

import eosin_tf
from eosin_tf.cohort.index import write_cohort
from eosin_tf.counting.estimates import estimate
from eosin_tf.origins import read_origin

pytestmark = pytest.mark.interpreter
STORED = ROOT / "tests/stored/0.2.0"


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(STORED / "results", tmp_path / "results")


@pytest.mark.parametrize("name", ["biopsy", "photo"])
def test_a_result_opens_whole_and_saves_the_same(name, tmp_path):
    folder = STORED / "results" / name
    result = eosin_tf.load_result(folder)
    assert result.summary == json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    assert read_origin(folder).result_id == result.findings.result_id
    totals = result.replicates.in_any_tissue.sum(0)
    assert estimate(totals).interval == result.findings.cells.interval
    entropy = tifffile.imread(folder / "maps.ome.tif")[1]
    np.testing.assert_array_equal(result.maps["entropy"], entropy)
    np.testing.assert_array_equal(result.mask, np.asarray(Image.open(folder / "mask.png")) > 0)
    copy = result.save(tmp_path / name)
    for file in ("cells.geojson", "tissue.geojson"):
        assert json.loads((copy / file).read_text()) == json.loads((folder / file).read_text())
    assert eosin_tf.load_result(copy).pictures == result.pictures


def test_a_review_keeps_its_actions_and_its_count():
    result = eosin_tf.load_result(STORED / "results/biopsy")
    review, peak = result.review, result.reviewed_peak()
    verdicts = [decision.verdict for decision in review.cells + review.areas]
    assert verdicts == ["rejected"] * 2 + ["accepted"] * 18 + ["confirmed"]
    assert (len(review.actions), review.readers) == (4, ["A"])
    assert (peak.count, peak.interval) == (18, (18, 18))


def test_the_table_is_written_again_with_its_review_and_failure(results):
    write_cohort(results)
    rows, stored = rows_of(results / "cohort.csv"), rows_of(STORED / "results/cohort.csv")
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"]
    assert all(old.items() <= new.items() for old, new in zip(stored, rows, strict=True))
    assert not list(results.glob("cohort.edited*"))


def test_a_study_is_repeated_in_its_folder(results, tmp_path):
    out = shutil.copytree(STORED / "study", tmp_path / "study")
    eosin_tf.study(results, metadata=STORED / "sheet.csv", out=out)
    tables = list((STORED / "study").glob("*.csv"))
    assert len(tables) == 5
    for table in tables:
        pairs = zip(rows_of(table), rows_of(out / table.name), strict=True)
        assert all(old.items() <= new.items() for old, new in pairs)
