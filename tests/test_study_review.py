"""What a study, and a slide's figure, make of a review."""

import json
import shutil

import pytest
from builders import ROOT, rows_of
from reviews import WEST, Spot, built_result, confirm, write_review
from trials import analysed, study_of

import eosin_tf
from eosin_tf.cohort.locking import lock_reviews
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
    assert study["slides"][0]["review_hashes"][review.name] == file_hash(review)


@pytest.fixture(scope="module")
def read_twice(tmp_path_factory):
    """A study of downloads that were dropped into the folders of three patients' results."""
    root = tmp_path_factory.mktemp("central")
    rows = ["name,patient,visit"]
    for patient, peaks in {"P1": (20, 22), "P2": (3, 4), "P3": (4, 9)}.items():
        result = built_result(root, f"{patient}/week 12/distal.png", [Spot(WEST, 25)])
        readers = "Ann", "bo" if patient == "P2" else "Bo"
        readings = [
            confirm(result, WEST, peak, reader=reader, reading="blind")
            for reader, peak in zip(readers, peaks, strict=True)
        ]
        write_review(root / "out" / patient / "week 12/distal/a.review.geojson", result, *readings)
        rows.append(f"{patient}/week 12/distal,{patient},week 12")
    (root / "sheet.csv").write_text("\n".join(rows))
    return root, eosin_tf.study(root / "out", metadata=root / "sheet.csv", out=root / "study")


def test_a_slide_on_which_readers_disagree_makes_no_responder(read_twice):
    _, study = read_twice
    outcomes = [(row["status"], row["under_15"]) for row in study["patients"]]
    assert outcomes == [("ok", 0), ("ok", 1), ("untrusted", 0)]
    assert any("--adjudicate" in note and "P3/week 12" in note for note in study["notes"])


def test_agreement_between_readers_keeps_the_slides_that_they_differ_on(read_twice):
    root, study = read_twice
    (found,) = study["agreement"]["readers"]
    assert (found["reader"], found["reference"], found["slides"]) == ("Ann", "Bo", 3)
    assert found["bias"]["value"] == pytest.approx((23 / 25 * 6 / 7 * 7 / 12) ** (1 / 3), abs=1e-4)
    assert (found["kappa_15"]["value"], found["kappa_6"]["value"]) == (1, 0.4)
    assert (root / "study/figures/readers.svg").exists()


def test_the_index_is_brought_up_to_date_and_links_reach_nested_reports(read_twice):
    root, _ = read_twice
    statuses = [row["review_status"] for row in rows_of(root / "out/cohort.csv")]
    assert statuses == ["settled: 15 or more", "settled: under 15", "readers disagree"]
    assert "settled: under 15" in (root / "out/index.html").read_text(encoding="utf-8")
    page = (root / "study/study.html").read_text(encoding="utf-8")
    assert 'href="./../out/P1/week%2012/distal/report.html"' in page


def test_a_study_says_what_changed_since_the_lock(results, tmp_path):
    (tmp_path / "sheet.csv").write_text("name\nbiopsy")
    assert analysed(tmp_path).changes_since_lock is None
    lock_reviews(results, "A")
    assert analysed(tmp_path).changes_since_lock == []
    (results / "biopsy/biopsy.review.geojson").unlink()
    study = study_of(tmp_path, "name\nbiopsy")
    (change,) = study["changes_since_lock"]
    assert change == "biopsy/biopsy.review.geojson was removed." and change in study["notes"][-1]
    assert change in (tmp_path / "out/study.html").read_text(encoding="utf-8")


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
