"""A trial's tables, page and record, from results whose peaks are chosen."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import rows_of
from PIL import Image
from scipy import stats
from trials import BLURRED, analysed, study_of, write_result

from eosin_tf import UserError
from eosin_tf.storage import file_hash
from eosin_tf.studies.notes import study_notes
from eosin_tf.studies.output.records import agreement_record
from eosin_tf.studies.output.tables import study_tables
from eosin_tf.tools.cli import main

PLACEBO = "<b>$placebo$"
LONG = "_a_name_without_any_space_to_break_at" * 2
# Each patient's arm, and the peak of each slide at week 12. All start at 50.
PATIENTS = {
    "D1": ("drug", [0]),
    "D2": ("drug", [5, 1]),
    "D3": ("drug", [[13, 14, 14, 15, 16]]),
    "D4": ("drug", []),
    "D5": ("drug", [2]),
    "D6": ("drug", [3, None]),
    "C1": (PLACEBO, [10]),
    "C2": (PLACEBO, [60, [14, 15]]),
    "C3": (PLACEBO, [50]),
    f"C4{LONG}": (PLACEBO, [75]),
}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    rows = ["name,patient,visit,arm,centre,manual_peak"]
    for number, (patient, (arm, peaks)) in enumerate(PATIENTS.items()):
        write_result(folder / "results", f"{patient}-pre", 50)
        rows.append(f"{patient}-pre,{patient},baseline,{arm},{'AB'[number % 2]},{40 + number}")
        for slide, peak in enumerate(peaks):
            warned = {"warnings": BLURRED} if patient == "D5" else {}
            write_result(folder / "results", f"{patient}-{slide}", peak, **warned)
            rows.append(f"{patient}-{slide},{patient},week 12,,,")
    study_of(folder, "\n".join(rows), control=PLACEBO)
    return folder


def arms_of(rows):
    return {(row["endpoint"], row["arm"]): row for row in rows}


def test_every_patient_has_a_row_and_only_a_trusted_visit_responds(trial):
    columns = ("status", "peak", "under_15", "at_most_6", "at_most_1", "percent_change")
    found = {r["patient"]: [r[c] for c in columns] for r in rows_of(trial / "out/patients.csv")}
    assert list(found) == list(PATIENTS)
    assert found["D1"] == ["ok", "0", "1", "1", "1", "-100.0"]
    assert found["D2"] == ["ok", "5", "1", "1", "0", "-90.0"]
    assert found["D4"] == found["D6"] == ["missing", "", "0", "0", "0", ""]
    assert found["D5"] == ["untrusted", "2", "0", "0", "0", ""]
    changes = {row["patient"]: row["status"] for row in rows_of(trial / "out/changes.csv")}
    assert (changes["D4"], changes["D5"], changes["D6"]) == ("missing", "untrusted", "incomplete")


def test_the_main_analysis_has_all_patients_and_observed_cases_stand_beside_it(trial):
    arms = arms_of(rows_of(trial / "out/arms.csv"))
    drug = arms["under_15", "drug"]
    counts = ("responders", "patients", "observed_responders", "observed_patients", "missing")
    assert [drug[column] for column in counts] == ["3", "6", "3", "3", "2"]
    exact = stats.binomtest(3, 6).proportion_ci()
    assert (float(drug["low"]), float(drug["high"])) == pytest.approx(tuple(exact), abs=1e-4)
    assert (drug["difference"], drug["observed_difference"]) == ("0.25", "0.75")
    fisher = stats.fisher_exact([[3, 3], [1, 3]]).pvalue
    assert float(drug["p_value"]) == pytest.approx(fisher, abs=1e-4)
    assert (drug["percent_change"], drug["observed_percent_change"]) == ("-36.0", "-90.0")
    assert arms["under_15", PLACEBO]["difference"] == ""
    older = arms_of(r for r in rows_of(trial / "out/responders.csv") if r["visit"] == "week 12")
    assert all(older[key]["responders"] == row["responders"] for key, row in arms.items())


def test_the_countings_doubt_stands_apart_and_names_its_slide(trial):
    drug = arms_of(rows_of(trial / "out/arms.csv"))["under_15", "drug"]
    assert (drug["counting_low"], drug["counting_high"]) == ("0.3333", "0.5")
    assert (drug["counting_difference_low"], drug["counting_difference_high"]) == ("0.0833", "0.25")
    # C2's second slide is as doubtful, but beside a peak of 60.
    (doubt,) = rows_of(trial / "out/to_review.csv")
    assert (doubt["name"], doubt["endpoint"]) == ("D3-0.svs", "under_15")


def test_strata_weigh_the_difference(trial):
    study = analysed(trial, control=PLACEBO, strata="centre")
    drug = arms_of(study_tables(study)["arms"].rows)["under_15", "drug"]
    # In A, 2 of 3 against 1 of 2; in B, 1 of 3 against 0 of 2. That is 0.6 more than expected,
    # with a variance of 0.6.
    assert drug["difference"] == 0.25
    assert drug["p_value"] == pytest.approx(stats.chi2.sf(0.6, 1), abs=1e-4)


def test_the_flow_accounts_for_everyone(trial):
    flow = {(r["arm"], r["step"]): int(r["number"]) for r in rows_of(trial / "out/flow.csv")}
    steps = ("listed", "missing", "untrusted", "observed", "analysed")
    assert [flow["drug", step] for step in steps] == [6, 2, 1, 3, 6]
    steps = ("listed", "without a peak", "untrusted", "trusted")
    assert [flow["", step] for step in steps] == [22, 1, 1, 20]


def test_figures_are_files_with_their_text_as_typed(trial):
    figures = trial / "out/figures"
    assert len(list(figures.glob("*.svg"))) == len(list(figures.glob("*.png"))) == 7
    assert Image.open(figures / "responders.png").size == (1050, 900)
    assert PLACEBO in ElementTree.parse(figures / "responders.svg").getroot().itertext()


def test_the_records_command_gives_the_same_files(trial, tmp_path, monkeypatch):
    record = json.loads((trial / "out/study.json").read_text(encoding="utf-8"))
    assert record["metadata"]["sha256"] == file_hash(trial / "sheet.csv")
    assert record["slides"][0]["input_hash"] == "hash of D1-pre"
    assert record["hashes"]["arms.csv"] == file_hash(trial / "out/arms.csv")
    shutil.copytree(trial / "results", tmp_path / "RESULTS")
    shutil.copy(trial / "sheet.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    main(shlex.split(record["command"])[1:])
    for name in ("study.json", "figures/flow.svg"):
        assert Path("OUT", name).read_bytes() == (trial / "out" / name).read_bytes()


def test_a_users_own_patients_csv_is_not_replaced(trial, tmp_path):
    (tmp_path / "patients.csv").write_text("mine")
    with pytest.raises(UserError, match="not this study's to replace"):
        study_of(trial, (trial / "sheet.csv").read_text(), out=tmp_path)
    assert (tmp_path / "patients.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"control": "sham"}, "is no arm. They are: drug"), ({"strata": "centre"}, "Add --control")],
)
def test_an_option_that_does_not_fit(trial, options, cause):
    with pytest.raises(UserError, match=cause):
        analysed(trial, **options)


def small_study(folder, *rows, **options):
    """Each row is a patient, a visit, a peak, a manual peak and what else its result has."""
    lines = ["name,patient,visit,manual_peak"]
    for number, (patient, visit, peak, manual, changes) in enumerate(rows):
        write_result(folder / "results", f"s{number}", peak, **changes)
        lines.append(f"s{number},{patient},{visit},{manual}")
    (folder / "sheet.csv").write_text("\n".join(lines))
    return analysed(folder, **options)


@pytest.mark.parametrize(
    ("visits", "baseline", "follow_ups"),
    [
        (["week 12", "screening", "baseline", "week 2"], "baseline", ["week 2", "week 12"]),
        (["V10", "V2", "V1"], "V1", ["V2", "V10"]),
        (["week -4", "baseline", "week 8"], "baseline", ["week 8"]),
        (["week 12"], None, ["week 12"]),
    ],
)
def test_which_visits_are_follow_ups(tmp_path, visits, baseline, follow_ups):
    trial = small_study(tmp_path, *[("P", visit, 20, "", {}) for visit in visits]).trial
    assert (trial.baseline, trial.follow_ups) == (baseline, follow_ups)


def test_visits_that_nobody_shares_may_be_one(tmp_path):
    study = small_study(tmp_path, ("A", "week 12", 1, "", {}), ("B", "wk 12", 1, "", {}))
    assert any("'week 12' and 'wk 12'" in note for note in study_notes(study))


def test_a_smaller_field_gives_no_change_and_no_responder(tmp_path):
    rows = ("P", "baseline", 22, "", {}), ("P", "week 12", 9, "", {"hpf_mm2": 0.1})
    tables = study_tables(small_study(tmp_path, *rows))
    (change,), (patient,) = tables["changes"].rows, tables["patients"].rows
    assert change["status"] == "field areas differ" and "change" not in change
    assert (patient["status"], patient["under_15"]) == ("untrusted", 0)


@pytest.mark.parametrize(("second", "responders"), [("A", [1]), ("B", [0, 0])])
def test_one_file_under_two_names_counts_once(tmp_path, second, responders):
    rows = [(patient, "week 12", 2, "3", {"input_hash": "same"}) for patient in ("A", second)]
    study = small_study(tmp_path, *rows)
    assert [row["under_15"] for row in study_tables(study)["patients"].rows] == responders
    assert agreement_record(study)["slides"] == len(study.groups[0].slides) == 1
    assert any("s1.svs is s0.svs" in note for note in study_notes(study))


def test_a_few_agreeing_slides_prove_little(tmp_path):
    before = [(patient, "baseline", 34, "34", {}) for patient in "ABCD"]
    after = [(patient, "week 12", 1, "1", {}) for patient in "ABCD"]
    found = agreement_record(small_study(tmp_path, *before, *after))
    assert found["sensitivity_15"]["interval"] == found["specificity_15"]["interval"] == [0.3976, 1]
    assert found["kappa_15"]["value"] == 1 and found["kappa_15"]["interval"][0] < 0.4
    assert found["icc"] == {"value": 1, "interval": None}


def test_a_bound_enters_only_the_thresholds_that_it_decides(tmp_path):
    rows = [("A", "v1", 3, "<15", {}), ("B", "v1", 80, ">50", {}), ("C", "v1", 5, "999", {})]
    found = agreement_record(small_study(tmp_path, *rows))
    assert (found["upper_bounds"], found["lower_bounds"]) == (["s0.svs"], ["s1.svs"])
    assert (found["specificity_15"]["slides"], found["specificity_6"]["slides"]) == (1, 0)
    assert found["bias"]["value"] is None


def test_no_grave_disagreement_is_left_out(tmp_path):
    far = [(f"F{number}", "v1", 200, "40", {}) for number in range(12)]
    grave = [("A", "v1", 13, "16", {}), ("B", "v1", 16, "<15", {}), ("C", "v1", None, "80", {})]
    listed = [one.slide.name for one in small_study(tmp_path, *far, *grave).disagreements]
    assert listed[:3] == ["s12.svs", "s13.svs", "s14.svs"] and len(listed) == 13


def test_a_figure_leads_to_its_patients_and_on_to_their_slides(browser, trial):
    page = browser.new_page()
    page.goto((trial / "out/study.html").as_uri())
    shown = page.locator("#patients tbody tr:visible")
    page.get_by_title("week 12, drug, under 15").first.click()
    assert shown.locator("td:first-child").all_inner_texts() == ["D1", "D2", "D3"]
    link = shown.last.get_by_role("link").last.evaluate("link => link.href")
    assert link == (trial / "results/D3-0/report.html").as_uri()
    page.locator("#patients").get_by_text("Show all").click()
    assert shown.count() == len(PATIENTS)
    for count in page.locator("#flow td a").all():
        count.click()
        rows = page.locator(f"{count.get_attribute('href')} .sortable tbody tr:visible")
        assert rows.count() == int(count.inner_text())


def test_print_cuts_no_column(browser, trial):
    page = browser.new_page(viewport={"width": 688, "height": 1000})  # A4, within the margins.
    page.goto((trial / "out/study.html").as_uri())
    page.emulate_media(media="print")
    edges = page.locator("table, img").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().right)"
    )
    assert len(edges) > 10 and max(edges) <= 688
