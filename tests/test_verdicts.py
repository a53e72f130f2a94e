"""A case is settled only by what a person has read."""

import pytest
import shapely
from reviews import EAST, MIDDLE, ON_GLASS, WEST, Spot, action, built_result, confirm, decide, draw

from eosin_tf.counting.verdict import counts_differ, judge_review
from eosin_tf.reviewing.app.answers import Question, answer, further_field

SPECK = shapely.box(1500, 900, 1510, 910)
AROUND_WEST, AROUND_EAST = shapely.box(50, 50, 550, 550), shapely.box(1050, 0, 1600, 700)


@pytest.fixture(scope="module")
def mild(tmp_path_factory):
    spots = [Spot(WEST, 9), Spot(MIDDLE, 4), Spot(EAST, 20, in_epithelium=False)]
    return built_result(tmp_path_factory.mktemp("mild"), spots=spots)


@pytest.fixture(scope="module")
def inflamed(tmp_path_factory):
    return built_result(tmp_path_factory.mktemp("high"), spots=[Spot(WEST, 40), Spot(MIDDLE, 8)])


def judged(result, *actions):
    return judge_review(result, result.review_of(list(actions)))


def test_a_drawing_settles_nothing(mild, inflamed):
    assert judged(mild, draw("excluded", SPECK)).status == "in progress"
    verdict = judged(inflamed, draw("excluded", AROUND_WEST))
    assert (verdict.status, verdict.peak.count) == ("in progress", 8)


def test_only_the_likeliest_peak_settles_a_low_count(mild):
    assert judged(mild, confirm(mild, ON_GLASS)).status == "in progress"
    assert judged(mild, confirm(mild, MIDDLE)).status == "in progress"
    assert judged(mild, confirm(mild, WEST)).status == "settled: under 15"


def test_glass_settles_nothing_even_where_no_cell_is_likely(tmp_path):
    result = built_result(tmp_path, spots=[Spot(WEST, 2, 0.01)])
    assert judged(result, confirm(result, ON_GLASS)).status == "in progress"
    assert judged(result, confirm(result, WEST, accepted=0)).status == "settled: under 15"


def test_the_peak_moves_on_when_its_cells_are_rejected(mild):
    first = confirm(mild, WEST, accepted=1)
    assert judged(mild, first).status == "in progress"
    assert answer(mild, Question([first], [])).unread_peak == MIDDLE
    assert judged(mild, first, confirm(mild, MIDDLE)).status == "settled: under 15"


def test_without_epithelium_left_there_is_no_count_of_zero(mild):
    verdict = judged(mild, draw("excluded", shapely.box(0, 0, 1050, 600)))
    assert (verdict.status, verdict.peak) == ("no tissue left", None)


def test_a_drawing_reopens_the_field_that_it_reaches_into(mild):
    read = confirm(mild, WEST)
    assert judged(mild, read, draw("included", shapely.box(480, 0, 490, 600))).status == (
        "in progress"
    )
    assert judged(mild, read, draw("included", SPECK)).status == "settled: under 15"


def test_cells_that_were_hidden_when_a_field_was_confirmed_are_not_read(mild):
    # Another tab draws first, and this one accepts what it still shows.
    actions = [draw("included", AROUND_EAST), confirm(mild, EAST)]
    assert answer(mild, Question(actions, [])).unread_peak is not None


def test_the_epitheliums_area_follows_drawings_but_not_onto_glass(mild):
    assert judged(mild, draw("included", AROUND_EAST)).epithelium_mm2 == pytest.approx(0.1875)
    assert judged(mild, draw("excluded", AROUND_WEST)).epithelium_mm2 == pytest.approx(0.0625)


def test_cells_outside_the_marked_region_do_not_count(tmp_path):
    result = built_result(tmp_path, spots=[Spot(WEST, 7)], roi=AROUND_WEST)
    outside = decide(Spot(MIDDLE, 30).places.tolist(), "accepted")
    verdict = judged(result, outside, draw("included", shapely.box(0, 0, 1600, 600)))
    assert (verdict.status, verdict.peak.count) == ("in progress", 7)


@pytest.mark.parametrize(
    ("accepted", "at_6", "at_1"),
    [(9, "settled: over 6", "settled: over 1"), (5, "settled: at most 6", "settled: over 1")],
)
def test_each_threshold_has_its_status(mild, accepted, at_6, at_1):
    verdict = judged(mild, confirm(mild, WEST, accepted))
    assert [verdict.status_at(n) for n in (15, 6, 1)] == ["settled: under 15", at_6, at_1]


def test_at_most_1_needs_every_field_that_could_hold_two(mild):
    both = [confirm(mild, WEST, accepted=1), confirm(mild, MIDDLE, accepted=0)]
    assert judged(mild, *both).status_at(1) == "settled: at most 1"


def test_the_share_that_a_person_decided(inflamed):
    four = decide(Spot(WEST, 4).places.tolist(), "accepted")
    assert judged(inflamed, four).decided_share == 0.1
    assert judged(inflamed, confirm(inflamed, WEST)).decided_share == 1


def test_accept_leaves_what_was_decided_by_hand(inflamed):
    place = Spot(WEST, 1).places.tolist()
    by_hand = decide(place, "rejected")
    assert judged(inflamed, by_hand, confirm(inflamed, WEST)).peak.count == 39
    undone = action(undoes=by_hand.id)
    assert judged(inflamed, by_hand, confirm(inflamed, WEST), undone).peak.count == 40
    removed = decide(place, "removed")
    assert judged(inflamed, by_hand, removed, confirm(inflamed, WEST)).peak.count == 40


def test_the_further_field_has_something_to_decide(mild):
    first = confirm(mild, WEST)
    assert further_field(mild, Question([first], [])).estimate.count >= 4
    assert further_field(mild, Question([first, confirm(mild, MIDDLE)], [])) is None


@pytest.mark.parametrize(
    ("one", "other", "differ"),
    [(14, 15, True), (6, 7, True), (1, 2, True), (8, 13, False), (8, 14, True), (60, 70, False)]
    + [(30, 38, True), (15, 20, False), (0, 1, False)],
)
def test_when_counts_differ(one, other, differ):
    assert counts_differ(one, other) is counts_differ(other, one) is differ
