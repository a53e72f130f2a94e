"""The offline page must answer as the review app does."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import shapely
from builders import ROOT
from reviews import EAST, MIDDLE, WEST, Spot, built_result, confirm, decide, draw

import eosin_tf
from eosin_tf.counting.decided import field_geometry, page_points
from eosin_tf.counting.estimates import chance
from eosin_tf.labels.reviews import read_review
from eosin_tf.result.decisions import Action, AreaVerdict, CellVerdict, polygons_of
from eosin_tf.result.wording import percent
from eosin_tf.reviewing.app.answers import Question, answer, further_field
from eosin_tf.reviewing.page.content import page_data
from eosin_tf.reviewing.page.setting import Setting
from eosin_tf.storage import json_bytes, to_json

STORED = ROOT / "tests/stored"
pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not on PATH")


def in_javascript(result, questions=(), download=None, chances=()):
    data = page_data(result, Setting())
    given = {"data": data, "questions": questions, "download": download, "chances": chances}
    command = ["node", ROOT / "tests/offline_count.js"]
    done = subprocess.run(command, input=json_bytes(given), stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def random_question(result, seed):
    """As many actions as the seed: verdicts on and beside cells, areas, and some undone."""
    random = np.random.default_rng(seed)
    points, (centres, radius) = page_points(result), field_geometry(result)
    actions = []
    for number in range(seed):
        places = random.choice(points, 8) + random.normal(0, 4, (8, 2))
        places = places.clip(0).round(2).tolist()
        verdicts = random.choice(["accepted"] * 4 + ["rejected", "skipped", "unseen", "removed"], 8)
        if actions:  # A second opinion.
            places[1] = actions[-1].cells[2].at
        pairs = zip(places, verdicts.tolist(), strict=True)
        cells = [CellVerdict(*pair, as_shown=bool(random.integers(2))) for pair in pairs]
        circle = shapely.Point(places[0]).buffer(radius * random.uniform(0.3, 1.5))
        kind = str(random.choice(["confirmed", "included", "excluded"]))
        areas = [AreaVerdict(kind, polygons_of(circle), places[0])] if number % 2 else []
        undoes = str(random.integers(number)) if number % 5 == 4 else None
        actions.append(
            Action(str(number), f"2026-01-01T00:00:{number:02}Z", "", cells, areas, undoes)
        )
    return Question(actions, centres.tolist())


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize("name", ["biopsy", "photo"])
def test_both_give_the_same_answers(release, name):
    result = eosin_tf.load_result(STORED / release / "results" / name)
    questions = [random_question(result, seed) for seed in range(16)]
    expected = [to_json(answer(result, question)) for question in questions]
    assert in_javascript(result, questions)["answers"] == expected
    assert len({str(one["peak"]) for one in expected}) > 2


def test_both_settle_alike_in_a_marked_region(tmp_path):
    spots = [Spot(WEST, 9), Spot(MIDDLE, 4, 0.4), Spot(EAST, 6, in_epithelium=False)]
    result = built_result(tmp_path, spots=spots, roi=shapely.box(0, 0, 1500, 330))
    steps = [
        confirm(result, WEST, accepted=3),
        decide([(1550, 300), (300, 400)], "accepted"),
        confirm(result, MIDDLE, accepted=0),
        confirm(result, EAST),
        draw("included", shapely.box(700, -50, 710, 700)),
        draw("included", shapely.box(1200, 0, 1500, 600)),
        draw("excluded", shapely.box(0, 0, 1600, 600)),
    ]
    questions = [Question(steps[:number], [WEST, EAST]) for number in range(len(steps) + 1)]
    expected = [to_json(answer(result, question)) for question in questions]
    assert in_javascript(result, questions)["answers"] == expected
    assert {one["thresholds"]["15"]["settled"] for one in expected[:-1]} == {None, "low"}


def test_both_read_a_download_of_format_1_alike():
    result = eosin_tf.load_result(STORED / "0.1.0/results/biopsy")
    path = STORED / "0.1.0/biopsy.review.geojson"
    (expected,) = read_review(path).actions
    (loaded,) = in_javascript(result, download=path.read_text())["loaded"]
    assert loaded["id"] == expected.id
    for cell, own in zip(loaded["cells"], expected.cells, strict=True):
        assert (cell["verdict"], cell["at"]) == (own.verdict, pytest.approx(own.at))
    for area, own in zip(loaded["areas"], expected.areas, strict=True):
        assert (area["verdict"], area["centre"]) == (own.verdict, pytest.approx(own.centre))


def test_both_word_every_chance_alike():
    result = eosin_tf.load_result(STORED / "0.1.0/results/photo")
    chances = [chance(np.arange(1000) < reached) for reached in range(1001)]
    assert in_javascript(result, chances=chances)["words"] == list(map(percent, chances))


def test_the_further_field_lies_outside_those_taken():
    result = eosin_tf.load_result(STORED / "0.2.0/results/biopsy")
    first = further_field(result, Question([], []))
    second = further_field(result, Question([], [first.centre]))
    assert np.hypot(*np.subtract(first.centre, second.centre)) > result.findings.fields[0].radius
    assert first.estimate.count >= second.estimate.count > 0
