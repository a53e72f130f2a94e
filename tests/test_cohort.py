"""A results folder is a true record."""

import os
import sys
from unittest.mock import Mock

import pytest
from builders import picture, rows_of

import eosin_tf
from eosin_tf import BatchError
from eosin_tf.cohort import index, table

pytestmark = pytest.mark.interpreter


@pytest.fixture
def slides(tmp_path):
    for seed, name in enumerate(("P1/a.png", "P2/a.png")):
        picture(tmp_path / "in" / name, seed=seed)
    return tmp_path / "in"


def predict(slides, *images):
    eosin_tf.predict(*(images or [slides]), out=slides.parent / "out", mpp=0.5)


def cohort(slides):
    return {row["path"]: row for row in rows_of(slides.parent / "out/cohort.csv")}


def test_rows_carry_their_path_and_metadata(slides):
    (slides / "metadata.csv").write_text("name,arm\nP1/a.png,drug\nP2/a,placebo\n")
    predict(slides)
    arms = {path: row["arm"] for path, row in cohort(slides).items()}
    assert arms == {"P1/a.png": "drug", "P2/a.png": "placebo"}


def test_each_row_is_built_once(slides, monkeypatch):
    make_row = Mock(wraps=table.make_row)
    for module in (index, table):
        monkeypatch.setattr(module, "make_row", make_row)
    predict(slides)
    assert make_row.call_count == len(cohort(slides)) == 2


def test_a_failed_slide_stays_until_it_succeeds(slides):
    (slides / "late.png").write_text("no")
    with pytest.raises(BatchError):
        predict(slides)
    predict(slides, slides / "P1/a.png")
    assert cohort(slides)["late.png"]["status"] == "failed"
    picture(slides / "late.png", seed=7)
    predict(slides)
    assert len(cohort(slides)) == 3 and not cohort(slides)["late.png"]["error"]


def test_a_failing_rerun_passes_off_no_earlier_result(slides):
    predict(slides)
    (slides / "P1/a.png").write_text("no")
    with pytest.raises(BatchError):
        predict(slides)
    row = cohort(slides)["P1/a.png"]
    assert (row["status"], row["cells_count"]) == ("failed", "")
    assert "earlier result" in row["error"]


def test_a_moved_or_rescanned_slide_has_one_row(slides):
    predict(slides)
    (slides / "P1").rename(slides / "P9")
    picture(slides / "P2/a.png", cells=12, seed=5)
    predict(slides)
    assert len(rows_of(slides.parent / "out/cohort.csv")) == 2
    assert set(cohort(slides)) == {"P9/a.png", "P2/a.png"}
    assert int(cohort(slides)["P2/a.png"]["cells_detected"]) >= 10


def test_a_users_own_column_stays(slides):
    predict(slides)
    path = slides.parent / "out/cohort.csv"
    head, *lines = path.read_text(encoding="utf-8").splitlines()
    edited = [f"{head},Remark", *(f"{line},seen {n}" for n, line in enumerate(lines))]
    path.write_text("\n".join(edited), encoding="utf-8")
    picture(slides / "P0/a.png", seed=8)
    predict(slides)
    assert [row["Remark"] for row in cohort(slides).values()] == ["", "seen 0", "seen 1"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name")
def test_a_name_that_is_not_utf_8_spoils_nothing(slides):
    picture(slides / os.fsdecode(b"caf\xe9.png"), seed=3)
    for _ in range(2):
        predict(slides)
    assert len(cohort(slides)) == 3
    assert not any(row["error"] for row in cohort(slides).values())
