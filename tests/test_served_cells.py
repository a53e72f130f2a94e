"""The `cells` signatures, against `analyse`."""

import base64
import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from builders import ROOT
from PIL import Image

import eosin_tf
from eosin_tf.detection.appearance import describe
from eosin_tf.detection.familiarity import look_of
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.model.calibration import LabCalibration, LabSlide
from eosin_tf.model.loading import load_model
from eosin_tf.result.replicates import REPLICATES
from eosin_tf.serving.signatures import build_signatures
from eosin_tf.training.augment import jpeg, weaken_a_dye
from tools.clients import rest_client
from tools.spoiling import changed, focus_and_compression

INFLAMED = synthetic_tissue(384, 20)[0]
GLASS = np.full_like(INFLAMED, 243)


@pytest.fixture(scope="module")
def signatures():
    return tf.saved_model.load(str(ROOT / "saved_models/eosin/3")).signatures


def call(signature, **inputs):
    if "image" in inputs:
        inputs["image"] = np.stack(inputs["image"])
    outputs = signature(**{name: tf.constant(value) for name, value in inputs.items()})
    return {name: values.numpy() for name, values in outputs.items()}


def assert_same_count(signatures, pixels, model="default"):
    served = {name: rows[0] for name, rows in call(signatures["cells"], image=[pixels]).items()}
    result = eosin_tf.analyse(pixels, 0.5, model=model, runtime="tensorflow")
    centres = np.reshape([(cell.x, cell.y) for cell in result.cells], (-1, 2))
    np.testing.assert_allclose(served["points"], centres, atol=0.1)
    for name in ("probability", "epistemic"):
        expected = [getattr(cell, name) for cell in result.cells]
        np.testing.assert_allclose(served[name], expected, atol=0.01)
    total = result.findings.cells
    assert abs(served["count"] - total.count) <= 1
    # Each has its own random numbers, and an untrusted count has a long, thin tail.
    tolerance = 0.15 if result.findings.trusted else 0.3
    np.testing.assert_allclose(served["interval"], total.interval, rtol=tolerance, atol=1)
    assert served["trusted"] == result.findings.trusted
    return served


@pytest.mark.parametrize(
    ("pixels", "is_trusted"),
    [
        (INFLAMED, True),
        (INFLAMED[:301, :177], True),
        (np.hstack([INFLAMED, GLASS]), True),
        (INFLAMED[..., ::-1], False),
        (jpeg(INFLAMED, 30), False),
        (weaken_a_dye(INFLAMED, np.array([1, 0.1])), False),
        (changed(INFLAMED, focus_and_compression()["Blur of σ 2 µm, then JPEG 75"]), False),
    ],
    ids=["plain", "odd size", "with glass", "swapped", "compressed", "one dye", "blurred"],
)
def test_it_counts_and_distrusts_as_analyse_does(signatures, pixels, is_trusted):
    assert assert_same_count(signatures, pixels)["trusted"] == is_trusted


def test_real_tiles_are_within_3_percent_of_analyse(signatures, real_data):
    served, analysed = 0, 0
    for path in sorted((real_data / "cells/train/images").glob("*.jpg"))[::8]:
        pixels = np.asarray(Image.open(path).resize((512, 512)))
        served += call(signatures["cells"], image=[pixels])["probability"].sum()
        analysed += sum(cell.probability for cell in eosin_tf.analyse(pixels, 0.5).cells)
    assert analysed > 100 and served == pytest.approx(analysed, rel=0.03)


@pytest.mark.parametrize(
    "model", ["paper", ROOT / "tests/stored/0.2.0/run"], ids=["paper", "0.2.0"]
)
def test_other_kinds_of_model(model):
    served = assert_same_count(build_signatures(load_model(model)), INFLAMED[:200, :190], model)
    assert len(served["points"])


def test_a_batch_is_padded_and_glass_is_not_trusted(signatures):
    batch = call(signatures["cells"], image=[GLASS, INFLAMED])
    alone = call(signatures["cells"], image=[INFLAMED])
    for name, values in batch.items():
        np.testing.assert_array_equal(values[1:], alone[name])
        assert not values[0].any()
    assert call(signatures["cells"], image=[GLASS[:1, :1]])["points"].shape == (1, 0, 2)


def test_the_client_gets_points_in_the_files_own_pixels(signatures):
    double = np.asarray(Image.fromarray(INFLAMED).resize((768, 768), Image.Resampling.BICUBIC))
    body = rest_client.request_body(tf.io.encode_png(double).numpy(), 0.25, "cells_from_bytes")
    (row,) = json.loads(body)["instances"]
    files = [base64.b64decode(row["image_bytes"]["b64"]), tf.io.encode_png(GLASS[:99]).numpy()]
    batch = call(signatures["cells_from_bytes"], image_bytes=files, mpp=[row["mpp"], 0.5])
    first, second = (
        rest_client.read_count(
            json.dumps({"predictions": [{name: batch[name][n].tolist() for name in batch}]})
        )
        for n in (0, 1)
    )
    result = eosin_tf.analyse(double, 0.25)
    plain = np.array([(cell.x, cell.y) for cell in result.cells if cell.probability > 0.9])
    gaps = np.linalg.norm(plain[:, None] - first["points"], axis=-1).min(1)
    assert len(plain) > 10 and gaps.max() < 4
    assert first["trusted"] and abs(first["count"] - result.findings.cells.count) <= 1
    assert second["points"] == []


def test_a_labs_calibration_is_served(signatures, model):
    slide = LabSlide("its hash", look_of(describe(INFLAMED)), [])
    strict = LabCalibration("", *([value] * REPLICATES for value in (1, -20, 0)), 0.1, [slide])
    calibrated = replace(model, calibration=replace(model.calibration, lab=strict))
    images = [INFLAMED, weaken_a_dye(INFLAMED, np.array([0.4, 0.4]))]
    usual = call(signatures["cells"], image=images)
    served = call(build_signatures(calibrated)["cells"], image=images)
    assert usual["count"][0] > 15 and served["count"][0] == 0
    assert usual["trusted"].all() and served["trusted"].tolist() == [True, False]
