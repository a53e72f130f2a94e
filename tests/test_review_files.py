"""No decision is lost, wherever its file comes from and wherever its result lies."""

import json
import os
import shutil

import pytest
import shapely
from builders import ROOT, picture, rows_of
from reviews import MIDDLE, WEST, Spot, built_result, confirm, decide, draw, table, write_review

import eosin_tf
from eosin_tf.cohort.folders import Task, assign_folders
from eosin_tf.cohort.index import update_results
from eosin_tf.images.files import dated_hash, input_hash
from eosin_tf.origins import result_folders
from eosin_tf.result_files.reviews import OWN_FILE, add_actions

STORED = ROOT / "tests/stored"
SETTLED = ("30", "settled: 15 or more")


@pytest.fixture
def case(tmp_path):
    return built_result(tmp_path, spots=[Spot(WEST, 30), Spot(MIDDLE, 5)]), tmp_path / "out/a"


def outcome(folder):
    (row,) = table(folder.parent)
    return row["reviewed_peak"], row["review_status"]


def actions_in_report(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    data = page.partition('type="application/json">')[2].partition("</script>")[0]
    return len(json.loads(data)["actions"])


@pytest.mark.parametrize(
    "name", ["a.review 2", "a.review-2", "a.review - Copy", "a.review_AB", "from Ann"]
)
def test_a_download_counts_under_any_name(case, name):
    result, folder = case
    write_review(folder / f"{name}.geojson", result, confirm(result, WEST))
    assert outcome(folder) == SETTLED and actions_in_report(folder) == 1


def test_a_damaged_file_is_named_and_spoils_no_other(case, caplog):
    result, folder = case
    good = write_review(folder / "a.review.geojson", result, confirm(result, WEST))
    (folder / "._a.review.geojson").write_bytes(b"\0\5\26\7")
    (folder / "a.review (1).geojson").write_bytes(good.read_bytes()[:500])
    assert outcome(folder) == SETTLED
    note = "a.review (1).geojson is cut short or damaged, so it does not count."
    assert table(folder.parent)[0]["review_notes"] == note and note in caplog.text
    assert note in (folder.parent / "index.html").read_text(encoding="utf-8")


def test_a_damaged_own_file_is_put_aside_and_never_overwritten(case):
    result, folder = case
    (folder / OWN_FILE).write_text('{"type": "Feat')
    assert outcome(folder) == ("", "unreadable")
    add_actions(folder, result, [confirm(result, WEST)])
    assert outcome(folder) == SETTLED
    assert (folder / "saved-by-eosin.review (1).geojson").read_text() == '{"type": "Feat'


def test_a_download_that_replaces_another_loses_nothing(case):
    result, folder = case
    add_actions(folder, result, [confirm(result, WEST)])
    for place in Spot(WEST, 2).places.tolist():
        write_review(folder / "a.review.geojson", result, decide([place], "rejected"))
        update_results(folder.parent)
    assert outcome(folder) == ("28", "settled: 15 or more") and actions_in_report(folder) == 3


def test_a_field_that_was_read_within_a_region_is_not_read_beyond_it(tmp_path):
    spots = [Spot(WEST, 12)]
    within = built_result(tmp_path, spots=spots, roi=shapely.box(0, 0, 280, 600))
    read = confirm(within, WEST)
    read.cells[:] = [cell for cell in read.cells if cell.at[0] < 280]
    add_actions(tmp_path / "out/a", within, [read])
    built_result(tmp_path, spots=spots)
    assert outcome(tmp_path / "out/a") == ("12", "in progress")
    assert actions_in_report(tmp_path / "out/a") == 1


def test_an_old_review_that_only_a_scribble_settled_is_in_progress(tmp_path):
    result = built_result(tmp_path, spots=[Spot(WEST, 3)])
    path = tmp_path / "out/a/a.review.geojson"
    write_review(path, result, draw("excluded", shapely.box(1500, 900, 1510, 910)))
    content = json.loads(path.read_text())
    content["eosin_tf"]["format_version"] = 2
    path.write_text(json.dumps(content))
    assert outcome(path.parent) == ("3", "in progress")


def test_two_downloads_of_0_1_0_both_count_and_its_result_stays_whole(tmp_path):
    out = shutil.copytree(STORED / "0.1.0/results", tmp_path / "out")
    before = eosin_tf.load_result(out / "biopsy")
    first = shutil.copy(STORED / "0.1.0/biopsy.review.geojson", out / "biopsy")
    os.utime(first, (1e9, 1e9))
    content = json.loads((out / "biopsy/biopsy.review.geojson").read_text())
    outlines = [one for one in content["features"][2:] if one["geometry"]["type"] == "Polygon"]
    for number, feature in enumerate(outlines):
        feature["properties"]["classification"]["name"] = "Undecided" if number else "Eosinophil"
    second = json.dumps(content | {"features": outlines})
    (out / "biopsy/biopsy.review (1).geojson").write_text(second)
    update_results(out)
    after = eosin_tf.load_result(out / "biopsy")
    verdicts = [decision.verdict for decision in after.review.cells + after.review.areas]
    assert [verdicts.count(kind) for kind in ("accepted", "rejected", "excluded")] == [7, 2, 1]
    assert actions_in_report(out / "biopsy") == 2
    assert (after.replicates.packed == before.replicates.packed).all()
    assert after.pictures == before.pictures


def test_a_rerun_on_one_file_shows_its_review_in_the_report(photo, tmp_path):
    eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5)
    folder = tmp_path / "out/photo"
    result = eosin_tf.load_result(folder)
    write_review(folder / "photo.review.geojson", result, decide([(9, 9)], "accepted"))
    for seed in (0, 1):
        eosin_tf.predict(photo, out=tmp_path / "out", mpp=0.5, seed=seed)
        assert actions_in_report(folder) == 1


def test_an_unchanged_review_is_not_counted_again_even_in_a_copy(case, monkeypatch):
    result, folder = case
    add_actions(folder, result, [confirm(result, WEST)])
    for _ in range(2):
        update_results(folder.parent)
    copy = shutil.copytree(
        folder.parent, folder.parent.with_name("copy"), copy_function=shutil.copy
    )
    monkeypatch.setattr("eosin_tf.result_files.updating.read_result", None)
    assert outcome(folder) == outcome(copy / "a") == SETTLED


def test_a_slide_of_several_files_is_known_by_its_bytes(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("a.mrxs", "a/Slidedat.ini", "a/Data0000.dat"):
        (tmp_path / name).write_text(name)
    slide, part = tmp_path / "a.mrxs", tmp_path / "a/Data0000.dat"
    before = input_hash(slide)
    os.utime(part, (1e9, 1e9))
    assert input_hash(slide) == before
    part.write_text("a/Data0001.dat")
    assert input_hash(slide) != before


def test_a_dicom_slide_keeps_a_review_of_0_2_0_when_it_is_copied(real_data, tmp_path):
    (tmp_path / "in").mkdir()
    slide = shutil.copy(real_data / "slides/sm_image.dcm", tmp_path / "in/x.dcm")
    with pytest.MonkeyPatch.context() as earlier_release:
        earlier_release.setattr("eosin_tf.pipeline.jobs.input_hash", dated_hash)
        eosin_tf.predict(slide.parent, out=tmp_path / "out", seed=1)
    result = eosin_tf.load_result(tmp_path / "out/x")
    write_review(tmp_path / "out/x/x.review.geojson", result, decide([(9, 9)], "accepted"))
    eosin_tf.predict(slide.parent, out=tmp_path / "out")
    copy = shutil.copytree(slide.parent, tmp_path / "copy", copy_function=shutil.copy)
    eosin_tf.predict(copy, out=tmp_path / "out", seed=2)
    (row,) = rows_of(tmp_path / "out/cohort.csv")
    assert (row["review_status"], row["review_notes"]) == ("in progress", "")


def assigned(root, *paths):
    (root / "out").mkdir(exist_ok=True)
    tasks = [Task(picture(root / "in" / path, 8, 0), path) for path in paths]
    folders = [task.folder for task in assign_folders(tasks, root / "out")]
    assert set(folders) <= set(result_folders(root / "out"))
    return [folder.relative_to(root / "out").as_posix() for folder in folders]


def test_results_mirror_the_inputs_folders(tmp_path):
    paths = ["P01/week 12/distal.png", "P02/week 12/distal.png", "distal.png"]
    assert assigned(tmp_path, *paths) == [path.removesuffix(".png") for path in paths]


def test_no_result_lies_within_another(tmp_path):
    assert assigned(tmp_path, "P1.png", "P1/a.png", "P1/b.png", "cohort.csv/a.png") == [
        "P1",
        "P1-2/a",
        "P1-2/b",
        "cohort.csv-2/a",
    ]
    _, late = assigned(tmp_path, "P2/a.png", "P2.png")
    assert late.startswith("P2-")


def test_a_result_stays_where_an_earlier_release_put_it(tmp_path):
    image = picture(tmp_path / "in/P01/distal.png", 8, 0)
    (tmp_path / "out").mkdir()
    assign_folders([Task(image, "distal.png")], tmp_path / "out")
    assert assigned(tmp_path, "P01/distal.png", "P02/distal.png") == ["distal", "P02/distal"]


def test_another_runs_folder_is_no_part_of_the_cohort(tmp_path):
    built_result(tmp_path, "P1/a.png", [Spot(WEST, 3)])
    shutil.copytree(tmp_path / "out/P1/a", tmp_path / "out/other model/a")
    assert [row["folder"] for row in table(tmp_path / "out")] == ["P1/a"]


def test_a_copy_without_hidden_files_keeps_its_nested_results(tmp_path):
    built_result(tmp_path, "P1/week 12/a.png", [Spot(WEST, 3)])
    update_results(tmp_path / "out")
    copy = shutil.copytree(tmp_path / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert [row["folder"] for row in table(copy)] == ["P1/week 12/a"]
    assert 'href="../../../index.html"' in (copy / "P1/week 12/a/report.html").read_text("utf-8")
