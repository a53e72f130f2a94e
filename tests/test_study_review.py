"""What a study, and a slide's figure, make of a review."""

import json
import shutil

import pytest
from builders import ROOT, rows_of
from trials import study_of

import eosin_tf
from eosin_tf.result.decisions import Action, CellVerdict
from eosin_tf.storage import file_hash

STORED = ROOT / "tests/stored/0.2.0"


@pytest.fixture
def results(tmp_path):
    """The model's peak of the biopsy is 20, and the reviewed one 18."""
    return shutil.copytree(STORED / "results", tmp_path / "results")


def test_agreement_is_the_models_alone_with_the_reviewed_count_apart(results, tmp_path):
    study = study_of(tmp_path, "name,manual_peak\nbiopsy,18")
    agreement = json.loads((tmp_path / "out/agreement.json").read_text())
    assert agreement["bias"]["value"] == pytest.approx((20 + 3) / (18 + 3), abs=1e-4)
    assert agreement["reviewed"]["bias"]["value"] == 1
    (worst,) = rows_of(tmp_path / "out/disagreements.csv")
    assert (worst["model_peak"], worst["peak_count"]) == ("20", "18")
    review = results / "biopsy/biopsy.review.geojson"
    assert study["slides"][0]["review_hashes"] == {review.name: file_hash(review)}


def test_a_slides_figure_shows_its_review():
    result = eosin_tf.load_result(STORED / "results/biopsy")
    missed = Action("added", "2100", "A", [CellVerdict((395, 5), "accepted")])
    result.review = result.review_of([*result.review.actions, missed])
    figure = result.figure()
    key = [text.get_text() for text in figure.legends[0].get_texts()]
    assert {"Accepted", "Rejected", "Added", "Confirmed field"} <= set(key)
    drawn = [len(lines.get_paths()) for lines in figure.axes[0].collections]
    assert (drawn[key.index("Accepted")], drawn[key.index("Rejected")]) == (18, 2)
    peak = result.reviewed_peak().count
    assert f"Review by A, settled: 15 or more. Reviewed peak: {peak} " in figure.get_suptitle()
