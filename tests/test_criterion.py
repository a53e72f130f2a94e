"""Rules over several fields."""

from itertools import combinations

import numpy as np
import pytest
import shapely
from browsing import reading
from builders import GLASS, rows_of, write_svs
from reviews import draw, table, write_review
from test_offline_count import in_javascript
from trials import study_of

import eosin_tf
from eosin_tf.counting.criterion import LEAST_GAP_RADII, choose_fields
from eosin_tf.counting.lattice import Lattice
from eosin_tf.counting.search import distances
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.result.counts import Rule
from eosin_tf.reviewing.app.answers import Question, answer
from eosin_tf.reviewing.app.server import serving
from eosin_tf.storage import to_json

OPTIONS = {"tissue": "any", "hpf_mm2": 0.03, "threshold": 8}
NOWHERE = np.empty((0, 2))


def brute_force(points, radius, rule):
    """Whether any fields on the lattice meet the rule."""
    lattice = Lattice(points, radius)
    centres = lattice.centres(lattice.fullest(lattice.sums(np.ones(len(points)))))
    enough = centres[(distances(centres, points) <= radius).sum(1) >= rule.threshold]
    is_apart = distances(enough, enough) >= LEAST_GAP_RADII * radius
    if rule.fields == 2:
        return is_apart.any()
    pairs = is_apart.astype(np.float32)
    return (pairs @ pairs * pairs).any()


def test_fields_are_chosen_as_well_as_by_brute_force():
    outcomes = []
    for seed in range(120):
        random = np.random.default_rng(seed)
        points = random.uniform(0, (random.uniform(200, 500), 250), (random.integers(12, 30), 2))
        rule = Rule(int(random.integers(4, 8)), int(random.integers(2, 4)))
        chosen = choose_fields(points, np.ones((len(points), 1)), 100, rule, NOWHERE)
        (centres,), (totals,) = chosen.centres, chosen.totals
        assert totals.tolist() == (distances(centres, points) <= 100).sum(1).tolist()
        assert not any(np.hypot(*(a - b)) < 199.7 for a, b in combinations(centres, 2))
        outcomes.append((totals.min() >= rule.threshold, brute_force(points, 100, rule)))
    found, possible = np.transpose(outcomes)
    assert 30 < possible.sum() < 100 and np.array_equal(found, possible)


def test_a_patch_with_room_for_two_is_not_spoilt_by_its_fullest_field():
    points = np.repeat([(103, 100), (213, 100), (297, 100), (407, 100)], [3, 7, 7, 3], axis=0)
    chosen = choose_fields(points * 1.0, np.ones((20, 1)), 100, Rule(10, 2), NOWHERE)
    assert chosen.totals.tolist() == [[10, 10]]


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Three pieces that each fill a field with 12 cells, and one with 2."""
    pixels = np.full((512, 2816, 3), GLASS, np.uint8)
    for number, cells in enumerate((12, 12, 12, 2)):
        left = 100 + 700 * number
        pixels[100:380, left : left + 280] = synthetic_tissue(280, cells, number)[0]
    return write_svs(tmp_path_factory.mktemp("slides") / "a.svs", pixels)


def test_the_summary_the_tables_and_a_study_follow_the_criterion(slide, tmp_path):
    out = tmp_path / "results"
    (met,) = eosin_tf.predict(slide.parent, out=out, fields=3, **OPTIONS)
    assert met["criterion"]["probability"] > 0.9 and len(met["fields"]) == 3
    assert met["criterion"]["mean"] == pytest.approx(12, abs=1.5)
    assert "Probability of 8 or more in each of 3 fields" in met["conclusion"]

    (unmet,) = eosin_tf.predict(slide.parent, out=out, fields=4, **OPTIONS)
    assert unmet["criterion"]["probability"] < 0.05 and "scan" not in unmet["seconds"]
    assert table(out)[0]["criterion"] == "8 or more in each of 4 fields"
    study_of(tmp_path, "name,patient,visit\na,P1,week 12")
    (patient,) = rows_of(tmp_path / "out/patients.csv")
    assert (patient["below_criterion"], patient["at_most_6"]) == ("1", "0")


def test_one_field_is_the_peak_and_none_is_refused(slide):
    found = eosin_tf.analyse(slide, **OPTIONS | {"threshold": 15}).findings
    assert found.criterion.probability == found.peak.p_at_least_15
    with pytest.raises(eosin_tf.UserError, match="--fields"):
        eosin_tf.analyse(slide, fields=0)


def test_too_little_tissue_for_the_fields_is_no_confident_no(slide):
    found = eosin_tf.analyse(slide, fields=10, **OPTIONS).findings
    assert [warning.reason for warning in found.warnings] == ["too_little_tissue"]


def test_an_excluded_field_no_longer_meets_it(slide, tmp_path):
    eosin_tf.predict(slide.parent, out=tmp_path, fields=3, **OPTIONS)
    result = eosin_tf.load_result(tmp_path / "a")
    exclusion = draw("excluded", shapely.box(0, 0, 500, 500))
    questions = [Question([], []), Question([exclusion], [])]
    offline_answers = in_javascript(result, questions)["answers"]
    for question, offline in zip(questions, offline_answers, strict=True):
        in_app = to_json(answer(result, question))["thresholds"]["8"]["chance"]
        assert offline["thresholds"]["8"]["chance"] == pytest.approx(in_app, abs=0.02)
    write_review(tmp_path / "a/a.review.geojson", result, exclusion)
    (row,) = table(tmp_path)
    assert float(row["reviewed_p_criterion"]) < 0.05 and row["review_status"] == "in progress"


@pytest.mark.parametrize(
    ("fields", "status"),
    [(3, "8 or more in each of 3 fields"), (4, "fewer than 4 fields with 8 or more")],
)
def test_a_reader_settles_it_in_the_app(browser, slide, tmp_path, fields, status):
    eosin_tf.predict(slide.parent, out=tmp_path, fields=fields, **OPTIONS)
    with serving(tmp_path, 0) as address, reading(browser, address + "a") as reader:
        reader.settle(most=10)
        assert status in reader.status
        reader.wait_until_saved()
        reader.page.wait_for_selector("#outdated", state="hidden")
    assert table(tmp_path)[0]["review_status"] == f"settled: {status}"
