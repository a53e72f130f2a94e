"""A model of 0.2.0, which had a second look on RGB and a term for solitude, must still serve."""

import json

import pytest
from builders import ROOT, labelled_folder

import eosin_tf
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.model.loading import load_model

pytestmark = pytest.mark.interpreter

RUN = ROOT / "tests/stored/0.2.0/run"


def count(model, cells, runtime="onnx"):
    pixels = synthetic_tissue(512, cells, 7)[0]
    return eosin_tf.analyse(pixels, 0.5, model=model, runtime=runtime).findings


@pytest.mark.parametrize("runtime", ["onnx", "tensorflow"])
def test_it_counts_as_it_did(runtime):
    found = count(RUN, 20, runtime)
    assert found.trusted and (found.cells.detected, found.cells.count) == (20, 20)


def test_solitude_moves_into_the_intercept():
    stored = json.loads((RUN / "model/model.json").read_text())["calibration"]
    calibration = load_model(RUN).calibration
    assert stored["solitude_weight"] == pytest.approx(-2, abs=0.01)
    assert calibration.intercept == pytest.approx(stored["intercept"] - 0.813, abs=0.001)
    assert (calibration.slope, calibration.crowding_weight) == (stored["slope"], 0)
    assert count(RUN, 0).cells.count == 0


def test_it_can_be_fine_tuned(tmp_path):
    data = labelled_folder(tmp_path / "data", images=2, cells=2)
    tuned = eosin_tf.train(data, out=tmp_path / "run", init=RUN, steps=10)
    assert load_model(tuned).run.init == load_model(RUN).hash
    assert count(tuned, 20).cells.count == pytest.approx(20, abs=2)
