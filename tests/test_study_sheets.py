"""A study's spreadsheet, as people type, save and export it."""

import datetime
import math

import openpyxl
import pytest

from eosin_tf import UserError
from eosin_tf.studies.sheet.counts import parse_manual
from eosin_tf.studies.sheet.reading import read_sheet
from eosin_tf.studies.sheet.spelling import value_key

HEADER = "name,patient,visit,arm,manual_peak"
ROWS = [
    ["a.svs", "1", "baseline", "drug", "40"],
    ["b.svs", "1", "week 12", "drug", "2"],
    ["c.svs", "2", "baseline", "placebo", "55"],
]


@pytest.fixture
def read(tmp_path):
    def read(text, by=None, strata=None, columns=None):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return read_sheet(tmp_path / "sheet.csv", by, strata, columns)

    return read


def rows_in(sheet):
    return [[line.values[column] for column in HEADER.split(",")] for line in sheet.table.lines]


@pytest.mark.parametrize(
    ("typed", "least", "most"),
    [
        ("42", 42, 42),
        ("4,5", 4.5, 4.5),
        (">100", 101, math.inf),
        ("≥ 15", 15, math.inf),
        ("50+", 50, math.inf),
        ("<15", 0, 14),
        ("<= 6", 0, 6),
        ("20–30", 20, 30),
    ],
)
def test_a_count_or_a_bound(typed, least, most):
    manual = parse_manual(typed, "")
    assert (manual.low, manual.high) == (least, most)


@pytest.mark.parametrize("code", ["999", "999.0", "9999", "888", "-9", "-99"])
def test_a_code_is_no_count_and_its_line_is_named(read, code):
    assert parse_manual(code, "") is None
    (note,) = read(f"name,manual_peak\na,3\nb,{code}").notes
    assert code in note and "line 3" in note


@pytest.mark.parametrize("typed", ["many", "30-20", "<0", "1,200"])
def test_what_is_no_count_is_refused(typed):
    with pytest.raises(UserError, match="line 2: manual_peak"):
        parse_manual(typed, "line 2")


@pytest.mark.parametrize(
    "spellings",
    [("week 12", "Week12", "week_12", "week-012."), ("1", "001", "1.0"), ("P01", "p 1")],
)
def test_spellings_of_one_value(spellings):
    assert len(set(map(value_key, spellings))) == 1


@pytest.mark.parametrize(
    "values", [("1-11", "11-1", "111"), ("0.5 mg", "0.05 mg"), ("day -1", "day 1"), ("10", "1")]
)
def test_values_that_only_look_alike(values):
    assert len(set(map(value_key, values))) == len(values)


def test_another_spelling_is_joined_and_reported(read):
    sheet = read("name,patient,visit\na,1,baseline\nb,001,week 12\nc,2,week12")
    assert [patient.name for patient in sheet.patients] == ["1", "2"]
    assert sheet.notes == [
        "Line 3: patient '001' is taken to be '1'.",
        "Line 4: visit 'week12' is taken to be 'week 12'.",
    ]


@pytest.mark.parametrize("date", ["45292", "45292.0", "2024-01-31", "31/1/24", "3-Jan-2024"])
def test_dates_are_no_visits(read, date):
    with pytest.raises(UserError, match="line 2.*is a date"):
        read(f"name,patient,visit\na,P1,{date}")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("name,patient,visit\na,1,baseline\nb,001,baseline", {}, "line 3: is patient '001'"),
        ("name,patient,visit,arm\na,1,pre,x\nb,1,post,y", {}, "line 3.*the arm 'y'"),
        ("name,patient,visit,arm,sex\na,1,pre,x,", {"strata": "sex"}, "line 2: has no sex"),
        ("name,patient,visit\na,1,", {}, "line 2: has no visit"),
        ("name,patient,visit\na,1,pre", {"strata": "sex"}, "--strata sex.*no such column"),
        ("file,patient\na,1", {}, "--columns name=COLUMN"),
        ("name\na", {"columns": "patient=subject"}, "--columns subject.*no such column"),
        ("name\na", {"columns": "subject"}, "give pairs"),
        ("a,b,c\n1,2,3", {"columns": "name=a,name=b,manual_peak=c"}, "for each column of name"),
    ],
)
def test_what_is_ambiguous_names_its_cause(read, text, options, cause):
    with pytest.raises(UserError, match=cause):
        read(text, **options)


@pytest.mark.parametrize(
    "columns",
    [
        "name=Slide File,patient=subject,arm=treatment,manual_peak=eos",
        "Slide File = name, subject = patient, treatment = arm, eos = manual_peak",
    ],
)
def test_columns_of_other_names(read, columns):
    text = "\n".join(["Slide File,Subject,Visit,Treatment,Eos", *map(",".join, ROWS)])
    assert rows_in(read(text, columns=columns)) == ROWS


def test_slides_side_by_side(read):
    text = "patient,visit,distal,proximal,n_distal,n_proximal\n1,pre,a,b,4,5\n1,post,,c,,6"
    columns = "name=distal,name=proximal,manual_peak=n_distal,manual_peak=n_proximal"
    values = [line.values for line in read(text, columns=columns).table.lines]
    assert [row["name"] + row["manual_peak"] for row in values] == ["a4", "b5", "c6"]


REDCAP = """\ufeffrecord_id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,\
treatment,sex,slide,eos
1,enrolment_arm_1,,,drug,f,,
1,baseline_arm_1,,,,,,40
1,baseline_arm_1,biopsy,1,,,a.svs,
1,baseline_arm_1,adverse_event,1,,,,
1,week_12_arm_1,,,,,,
1,week_12_arm_1,biopsy,1,,,b.svs,2
1,week_12_arm_1,biopsy,2,,,NASK,UNK
1,phone_call_arm_1,,,,,,
2,enrolment_arm_2,,,placebo,m,,
2,baseline_arm_2,biopsy,1,,,c.svs,55
3,enrolment_arm_2,,,placebo,f,,
"""


def test_a_redcap_export(read):
    sheet = read(REDCAP, strata="sex", columns="name=slide,arm=treatment,manual_peak=eos")
    assert rows_in(sheet) == [
        ROWS[0],
        ["b.svs", "1", "week_12", "drug", "2"],
        ["", "1", "week_12", "drug", "UNK"],
        ROWS[2],
    ]
    patients = [(patient.name, patient.arm, *patient.stratum) for patient in sheet.patients]
    assert patients == [("1", "drug", "f"), ("2", "placebo", "m"), ("3", "placebo", "f")]


def test_redcaps_labels_and_its_own_arms(read):
    text = "Study ID,Event Name,Name\n1,Week 12 (Arm 1: Drug),a\n2,Week 12 (Arm 2: Placebo),b"
    sheet = read(text)
    assert {line.values["visit"] for line in sheet.table.lines} == {"Week 12"}
    assert [(one.name, one.arm) for one in sheet.patients] == [("1", "arm 1"), ("2", "arm 2")]


def test_a_workbook_with_a_cover_a_title_numbers_and_merged_cells(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "study.xlsx"
    book.active.append(["Read this first"])
    sheet = book.create_sheet("slides")
    for row in (["Our trial"], [], HEADER.split(","), *ROWS):
        sheet.append([int(value) if value.isdigit() else value for value in row])
    sheet.merge_cells("B4:B5")
    book.save(path)
    assert rows_in(read_sheet(path, None, None, None)) == ROWS

    sheet["C4"] = datetime.date(2024, 1, 31)
    book.save(path)
    with pytest.raises(UserError, match="line 4.*is a date"):
        read_sheet(path, None, None, None)

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(UserError, match="'slides' and 'slides Copy'"):
        read_sheet(path, None, None, None)

    path.write_text(HEADER)
    with pytest.raises(UserError, match="cannot be read as a workbook"):
        read_sheet(path, None, None, None)
