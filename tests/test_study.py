import json
import shutil
from contextlib import suppress

import pytest
from builders import picture, rows_of

import eosin_tf
from eosin_tf import BatchError, UserError
from eosin_tf.labels.tables import table_text
from eosin_tf.studies.output.records import agreement_record
from eosin_tf.studies.output.tables import study_tables
from eosin_tf.studies.sheet.reading import read_sheet
from eosin_tf.studies.study import make_study

CELLS = {
    "P1/baseline/distal": 45,
    "P1/baseline/proximal": 25,
    "P1/week 12/distal": 0,
    "P2/baseline/distal": 30,
    "P2/week 12/distal": 28,
    "P3/baseline/distal": 35,
    "P3/week 12/distal": 0,
}
ARMS = {"P1": "drug", "P2": "<b>placebo", "P3": "drug"}
FAILED = "P3/week 12/proximal"


def sheet_rows():
    rows = [["name", "patient", "visit", "site", "arm", "manual_peak"]]
    for folder, cells in (CELLS | {FAILED: ""}).items():
        patient, visit, site = folder.split("/")
        rows.append([f"{folder}/L1.png", patient, visit, site, ARMS[patient], str(cells)])
    return rows


def clean(rows):
    return "\n".join(",".join(row) for row in rows)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for seed, (folder, cells) in enumerate(CELLS.items()):
        picture(root / "slides" / folder / "L1.png", 512, cells, seed)
    (root / "slides" / FAILED).mkdir()
    (root / "slides" / FAILED / "L1.png").write_text("no")
    with suppress(BatchError):
        eosin_tf.predict(root / "slides", out=root / "results", mpp=0.5, one_field=True)
    shutil.rmtree(root / "slides")
    return root / "results"


def run_study(results, folder, text, **options):
    (folder / "sheet.csv").write_bytes(text.encode())
    return eosin_tf.study(results, metadata=folder / "sheet.csv", out=folder / "out", **options)


@pytest.fixture(scope="module")
def out(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    run_study(results, folder, clean(sheet_rows()))
    return folder / "out"


def test_from_nested_slides_to_endpoints(out):
    groups = {(row["patient"], row["visit"]): row for row in rows_of(out / "groups.csv")}
    before, after = groups["P1", "baseline"], groups["P1", "week 12"]
    assert len(groups) == 6 and before["slides"] == "2"
    assert int(before["peak_count"]) == pytest.approx(45, rel=0.15)
    assert float(before["p_under_15"]) < 0.01 and float(after["p_at_most_6"]) > 0.99


def test_a_group_with_a_failed_slide_is_no_remission(out):
    (group,) = [row for row in rows_of(out / "groups.csv") if row["status"] == "incomplete"]
    assert (group["patient"], group["peak_high"], group["notes"]) == ("P3", "", "1 failed")
    assert float(group["p_under_15"]) <= 0.5


def test_changes_and_responders(out):
    changes = {row["patient"]: row for row in rows_of(out / "changes.csv")}
    assert int(changes["P1"]["change_high"]) < -30 and changes["P3"]["status"] == "incomplete"
    assert int(changes["P2"]["change_low"]) <= 28 - 30 and int(changes["P2"]["change_high"]) >= 0
    responders = {
        row["arm"]: (row["patients"], row["responders"])
        for row in rows_of(out / "responders.csv")
        if (row["visit"], row["endpoint"]) == ("week 12", "under_15")
    }
    assert responders == {"drug": ("2", "1"), "<b>placebo": ("1", "0")}


def test_agreement_and_the_page(out):
    agreement = json.loads((out / "agreement.json").read_text())
    assert (agreement["slides"], agreement["patients"]) == (7, 3)
    assert agreement["icc"]["value"] > 0.9 and agreement["kappa_15"]["value"] == 1
    page = (out / "study.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;placebo" in page and "<b>placebo" not in page


SAVED_AS = {
    "semicolons": lambda rows: "\r\n".join(";".join(row) for row in rows).replace(";45", ";45,0"),
    "tabs": lambda rows: "\n".join("\t".join(row) for row in rows),
    "title and blanks": lambda rows: "Our study,,,,,\n\n" + clean(rows).replace("\n", "\n,,,,,\n"),
    "letter case": lambda rows: clean([[name.upper() for name in rows[0]], *rows[1:]]),
    "Windows paths": lambda rows: clean(rows).replace("/", "\\"),
    "byte order mark": lambda rows: "\ufeff" + clean(rows),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_spreadsheet_as_people_save_it(results, out, tmp_path, form):
    (tmp_path / "sheet.csv").write_bytes(SAVED_AS[form](sheet_rows()).encode())
    study = make_study(results, read_sheet(tmp_path / "sheet.csv", None, None, None), None, None)
    groups = study_tables(study)["groups"]
    assert table_text(groups.columns, groups.rows).encode() == (out / "groups.csv").read_bytes()
    assert agreement_record(study) == json.loads((out / "agreement.json").read_text())


def test_a_count_may_be_a_lower_bound_but_no_word(results, tmp_path):
    text = clean(sheet_rows())
    agreement = run_study(results, tmp_path, text.replace(",45", ",>40"))["agreement"]
    assert agreement["lower_bounds"] == ["P1/baseline/distal/L1.png"]
    with pytest.raises(UserError, match=r"line 2.*manual_peak is 'many'"):
        run_study(results, tmp_path, text.replace(",45", ",many"))


def test_rows_and_slides_without_a_partner_are_listed(results, tmp_path):
    run_study(results, tmp_path, clean(sheet_rows()).replace("P2/week 12/distal/L1", "lost"))
    lacks = {row["name"]: row["lacks"] for row in rows_of(tmp_path / "out/unmatched.csv")}
    assert lacks == {"lost.png": "a result", "P2/week 12/distal/L1.png": "a row"}


def test_any_columns_make_groups(results, tmp_path):
    groups = run_study(results, tmp_path, clean(sheet_rows()), by="site")["groups"]
    assert [(row["site"], row["slides"]) for row in groups] == [("distal", 6), ("proximal", 2)]
