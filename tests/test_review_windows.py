"""The review page in two windows, across restarts, and in a central reading."""

import threading
from contextlib import ExitStack

import pytest
from browsing import LOOKING_MS, reading
from builders import rows_of
from reviews import EAST, MIDDLE, WEST, Spot, built_result, confirm, table

import eosin_tf
from eosin_tf.result.counts import Caution
from eosin_tf.result_files.reviews import add_actions
from eosin_tf.reviewing.app import slides
from eosin_tf.reviewing.app.desk import Role
from eosin_tf.reviewing.app.server import serving

MILD = [Spot(WEST, 9), Spot(MIDDLE, 4), Spot(EAST, 20, in_epithelium=False)]


@pytest.fixture
def out(tmp_path):
    built_result(tmp_path, "P1/a.png", MILD)
    return tmp_path / "out"


def stored(out):
    return eosin_tf.load_result(out / "P1/a").review


def verdicts(out):
    return sorted(cell.verdict for cell in stored(out).cells)


def cut_off(reader):
    """The window hears nothing of other windows, and saves once it is joined again."""
    reader.page.route("**/actions?*", lambda route: route.abort())


def test_a_page_saves_again_after_a_restart(browser, out):
    with ExitStack() as window:
        with serving(out, 0) as address:
            reader = window.enter_context(reading(browser, address + "P1/a"))
            reader.page.fill("#reader", "Ann")
            reader.flip(0)
            reader.wait_until_saved()
        reader.flip(1)
        reader.page.wait_for_selector("#trouble:text('not saved yet')")
        assert "Saved" not in reader.text("saved")
        with serving(out, 0) as again:
            assert again == address
            reader.wait_until_saved()
            reader.flip(2)
            reader.wait_until_saved()
            assert reader.page.is_hidden("#trouble") and reader.answer[0] == "6"
            with reading(browser, address + "P1/a") as other_browser:
                assert other_browser.page.input_value("#reader") == "Ann"
    assert verdicts(out) == ["rejected"] * 3 and stored(out).readers == ["Ann"]


def test_a_reload_loses_nothing_that_was_not_sent(browser, out):
    with ExitStack() as window:
        with serving(out, 0) as address:
            reader = window.enter_context(reading(browser, address + "P1/a"))
            cut_off(reader)
        reader.flip(0)
        with serving(out, 0):
            reader.reload()
            assert stored(out) is None and reader.answer[0] == "8"
            reader.page.unroute_all()
            reader.wait_until_saved()
    assert verdicts(out) == ["rejected"]


def test_with_a_hung_app_the_page_does_not_say_saved(browser, out, monkeypatch):
    released = threading.Event()

    def hang(*arguments):
        released.wait(30)
        return add_actions(*arguments)

    monkeypatch.setattr(slides, "add_actions", hang)
    with serving(out, 0) as address, reading(browser, address + "P1/a") as reader:
        reader.wait_until_saved()
        reader.flip(0)
        assert reader.text("saved") == "Not saved yet."
        reader.page.wait_for_selector("#trouble:text('does not answer')")
        released.set()
        reader.wait_until_saved()
        assert reader.page.is_hidden("#trouble")


def test_accept_in_a_stale_window_leaves_what_another_decided(browser, out):
    with (
        serving(out, 0) as address,
        reading(browser, address + "P1/a") as stale,
        reading(browser, address + "P1/a", beside=stale) as other,
    ):
        cut_off(stale)
        other.flip(0)
        other.wait_until_saved()
        stale.press("a")
        assert stale.answer[0] == "9"
        stale.page.unroute_all()
        stale.wait_until_saved()
        stale.wait()
        assert stale.answer[0] == "8"
    assert verdicts(out) == ["accepted"] * 8 + ["rejected"]


def test_undo_keeps_to_its_window_and_says_what_it_undid(browser, out):
    with (
        serving(out, 0) as address,
        reading(browser, address + "P1/a") as first,
        reading(browser, address + "P1/a", beside=first) as second,
    ):
        first.flip(0)
        second.click(".skip", 1)
        second.wait_until_saved()
        first.reload()
        first.press("u")
        assert first.text("told") == "Undone: rejected 1 cell."
        first.wait_until_saved()
        assert verdicts(out) == ["skipped"] and first.page.is_disabled("#undo")
        first.click("summary")
        first.click("#actions button")
        first.wait_until_saved()
    assert verdicts(out) == [] and len(rows_of(out / "audit.csv")) == 4


def test_a_click_holds_when_another_windows_work_arrives_during_it(browser, out):
    with (
        serving(out, 0) as address,
        reading(browser, address + "P1/a") as first,
        reading(browser, address + "P1/a", beside=first) as second,
    ):
        cut_off(first)
        second.flip(0)
        second.wait_until_saved()
        first.page.locator(".flip").nth(3).hover()
        first.page.mouse.down()
        with first.page.expect_response("**/count?*"):
            first.page.unroute_all()
            first.page.evaluate("dispatchEvent(new Event('focus'))")
        first.wait()
        first.page.mouse.up()
        first.wait()
        assert first.answer[0] == "7"


@pytest.mark.parametrize("in_app", [True, False])
def test_drawings_settle_nothing_and_move_the_peak_and_the_area(browser, out, in_app):
    with (
        serving(out, 0) as address,
        reading(browser, address + "P1/a" if in_app else out / "P1/a") as reader,
    ):
        reader.draw("excluded", 1400, 800, 1500, 900)
        assert reader.status.startswith("Not settled")
        reader.press("a")
        assert reader.status == "Settled: under 15."
        reader.draw("included", 470, 200, 560, 400)
        assert reader.status.startswith("Not settled") and "confirmed" not in reader.text(
            "question"
        )
        reader.draw("included", 1000, 20, 1590, 700)
        assert (reader.answer[0], reader.text("epithelium")) == ("20", "0.19 mm²")
        if in_app:
            assert ": 20 " in reader.text("question")
            reader.wait_until_saved()
            reader.reload()
            assert ": 20 " in reader.text("question")


def test_a_field_on_glass_settles_nothing_and_next_leads_to_the_peak(browser, out):
    with serving(out, 0) as address, reading(browser, address + "P1/a") as reader:
        reader.press("wp")
        reader.page.mouse.click(*reader.on_screen(800, 880))
        reader.wait()
        reader.press("a")
        assert "confirmed" in reader.text("question") and reader.status.startswith("Not settled")
        reader.press("nana")
        assert reader.status == "Settled: under 15."
        question = reader.text("question")
        reader.press("n")
        assert reader.text("question") == question and "No other field" in reader.text("told")


def test_the_threshold_is_named_and_kept_and_keys_outlast_its_dropdown(browser, out):
    with serving(out, 0) as address, reading(browser, address + "P1/a") as reader:
        reader.page.focus("#threshold")
        reader.page.select_option("#threshold", label="at most 1")
        assert reader.answer[2] == "under 1%"
        reader.press("a")
        assert reader.status.startswith("Settled: over 1.")
        assert reader.text("others") == "Under 15: settled. Over 6: settled."
        reader.wait_until_saved()
        reader.reload()
        assert reader.status.startswith("Settled: over 1.")
    (row,) = rows_of(out / "cohort.csv")
    statuses = [row[f"review_status{ending}"] for ending in ("", "_6", "_1")]
    assert statuses == ["settled: under 15", "settled: over 6", "settled: over 1"]
    with reading(browser, out / "P1/a") as on_disk:
        assert on_disk.status == "Settled: under 15."
        assert on_disk.download() == "P1_a.review.geojson"


def test_an_added_cell_is_shown_however_many_pages_there_are(browser, tmp_path):
    built_result(tmp_path, spots=[Spot(WEST, 60)])
    with reading(browser, tmp_path / "out/a", viewport={"width": 1000, "height": 700}) as reader:
        reader.click("#on")
        reader.press("m")
        reader.page.mouse.click(*reader.on_screen(*WEST))
        reader.wait()
        assert reader.page.locator(".flip[data-mark=added]").is_visible()


def test_a_click_on_a_warning_shows_its_places_in_turn(browser, tmp_path):
    places = ((1100, 100, 1500, 500), (100, 100, 200, 150))
    built_result(tmp_path, spots=MILD, warnings=[Caution("blurred", 0.1, "Blurred.", places)])
    assert eosin_tf.load_result(tmp_path / "out/a").findings.warnings[0].places == places
    with reading(browser, tmp_path / "out/a") as reader:
        for left, top, right, bottom in (*places, places[0]):
            reader.click("#warning-0")
            x, y, width, height = map(
                float, reader.page.get_attribute("#viewer", "viewBox").split()
            )
            assert (x + width / 2, y + height / 2) == ((left + right) / 2, (top + bottom) / 2)


def test_a_damaged_file_gets_its_own_cause(browser, out):
    damaged = out / "P1/a/a.review.geojson"
    with serving(out, 0) as address, reading(browser, address + "P1/a") as reader:
        damaged.write_text('{"type": "FeatureColl')
        reader.flip(0)
        reader.wait_until_saved()
        assert reader.text("trouble").startswith("a.review.geojson is cut short")
    with reading(browser, out / "P1/a") as reader:
        reader.page.set_input_files("#file", damaged)
        reader.page.wait_for_selector("#trouble:text('is cut short or damaged.')")


def test_touch_targets_fit_a_finger(browser, out):
    with reading(browser, out / "P1/a", has_touch=True, is_mobile=True) as reader:
        boxes = [one.bounding_box() for one in reader.page.locator("button, select").all()]
        assert min(min(box["width"], box["height"]) for box in boxes if box) >= 44
        reader.page.locator(".flip").first.tap()
        reader.wait()
        assert reader.answer[0] == "8"


def first_slide(browser, address):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(address)
        return address + page.get_attribute("tbody a", "href")[2:].removesuffix("/report.html")


def test_two_blind_readers_are_adjudicated(browser, tmp_path):
    built_result(tmp_path, "P1/a.png", [Spot(WEST, 17), Spot(MIDDLE, 4)])
    out = tmp_path / "out"
    with (
        serving(out, 0, Role("Ann", is_blind=True)) as one,
        serving(out, 0, Role("Bo", is_blind=True)) as other,
        reading(browser, first_slide(browser, one)) as ann,
        reading(browser, first_slide(browser, other)) as bo,
    ):
        ann.press("ea")
        assert ann.status.startswith("Settled: 15 or more") and ann.text("count") == "17"
        ann.wait_until_saved()
        bo.reload()
        assert bo.text("count") == "0" and bo.page.locator(".crop.yes").count() == 0
        bo.press("e")
        for number in range(4):
            bo.flip(number)
        bo.press("a")
        assert bo.status == "Settled: under 15."
        bo.wait_until_saved()
    assert [row["peak"] for row in rows_of(out / "readers.csv")] == ["17", "13"]
    with reading(browser, out / "P1/a") as on_disk:
        assert on_disk.status.startswith("Readers disagree. Ann: 17; Bo: 13.")
        assert on_disk.page.is_hidden("#accept")

    with (
        serving(out, 0, Role("Cy", adjudicates=True)) as address,
        reading(browser, first_slide(browser, address)) as cy,
    ):
        assert cy.page.locator("#readings h2").all_inner_texts() == ["Ann: 17", "Bo: 13"]
        assert cy.page.locator(".opinions").count() == 4 and cy.page.is_disabled("#conclude")
        cy.click(".take", 1)
        cy.click(".take", 0)
        cy.flip(0)
        cy.wait_until_saved()
        assert table(out)[0]["review_status"] == "readers disagree"
        cy.click("#conclude")
        cy.wait_until_saved()
        assert cy.text("concluded") == "Recorded as final."
    (row,) = rows_of(out / "cohort.csv")
    final = [row[name] for name in ("reviewed_peak", "review_status", "readers")]
    assert final == ["16", "settled: 15 or more", "Ann; Bo; Cy"]


def test_a_lock_closes_a_page_that_is_open(browser, out):
    result = eosin_tf.load_result(out / "P1/a")
    add_actions(out / "P1/a", result, [confirm(result, WEST)])
    with serving(out, 0) as address, reading(browser, address + "P1/a") as reader:
        eosin_tf.review(out, lock=True)
        reader.page.wait_for_selector("#trouble:text('locked')")
        reader.page.wait_for_timeout(LOOKING_MS)
        reader.flip(0)
        assert reader.answer[0] == "9" and reader.page.is_hidden("#accept")
