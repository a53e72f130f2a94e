import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from builders import labelled_folder, scored_candidates
from scipy.special import expit

import eosin_tf
from eosin_tf import UserError
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.labels.datasets import Reading, find_examples, load_patches
from eosin_tf.metrics.comparison import Comparison
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import SEGMENTER, weights_file
from eosin_tf.model.loading import load_model
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.builder import build_network
from eosin_tf.network.presets import Design
from eosin_tf.network.recipe import Recipe
from eosin_tf.training import fitting, loop
from eosin_tf.training.calibrate import fit_calibration, refit_to_patients
from eosin_tf.training.foreign import make_foreign
from eosin_tf.training.losses import prior_loss
from eosin_tf.training.placement import Placement
from eosin_tf.training.split import Split, split_patches
from eosin_tf.training.store import store_patches
from eosin_tf.training.unet_task import UNetTask

SMALL = {"steps": 170, "batch": 8, "crop": 48, "width": 8}


@pytest.fixture(scope="module")
def patches(dataset, tmp_path_factory):
    return store_patches(
        find_examples([dataset], Reading()), load_patches, 0.5, tmp_path_factory.mktemp("patches")
    )


@contextmanager
def interrupted(owner, method, when=lambda *_: True):
    """As if the user pressed Ctrl+C on the first call whose arguments satisfy `when`."""
    original = getattr(owner, method)

    def call_or_stop(*arguments):
        if when(*arguments):
            raise KeyboardInterrupt
        return original(*arguments)

    with patch.object(owner, method, call_or_stop), pytest.raises(KeyboardInterrupt):
        yield


@pytest.fixture(scope="module")
def stopped_run(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    with interrupted(loop.Learner, "step", lambda _, batch, number, rate: number == 160):
        eosin_tf.train(dataset, out=folder, **SMALL)
    return folder


@pytest.fixture(scope="module")
def run(stopped_run, dataset, tmp_path_factory):
    resumed = shutil.copytree(stopped_run, tmp_path_factory.mktemp("resumed") / "run")
    return eosin_tf.train(dataset, out=resumed, **SMALL)


def test_training_learns_and_records(run):
    model, record = load_model(run), json.loads((run / "run.json").read_text())
    assert model.run.validation.f1 > 0.8 and not model.run.optimistic
    assert record["recipe"]["steps"] == 170 and len(record["data"]) == 8
    assert (run / "curves.png").exists() and list((run / "logs").iterdir())
    assert str(run.parent) not in (run / "model/model.json").read_text()


def test_a_stopped_run_is_no_model_and_keeps_its_settings(stopped_run, dataset):
    with pytest.raises(UserError, match="unfinished"):
        load_model(stopped_run)
    with pytest.raises(UserError, match="other data or settings"):
        eosin_tf.train(dataset, out=stopped_run, **SMALL, seed=1)


def test_a_resumed_unet_ends_as_if_never_stopped(run, dataset, tmp_path):
    with interrupted(fitting, "calibrate_pixels"):  # The first thing after the UNet.
        eosin_tf.train(dataset, out=tmp_path, **SMALL)
    assert (tmp_path / "history.csv").read_text() == (run / "history.csv").read_text()


def test_nan_loss_writes_no_model(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loop.Learner, "step", lambda *_: float("nan"))
    with pytest.raises(UserError, match="NaN"):
        eosin_tf.train(dataset, out=tmp_path, **SMALL)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("options", "cause"), [({"cells": 0}, "no eosinophil"), ({"images": 1}, "at least two")]
)
def test_too_little_data(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        eosin_tf.train(labelled_folder(tmp_path / "data", **options), out=tmp_path / "run")


def test_two_virtual_devices_and_a_time_budget(dataset, tmp_path):
    script = f"""
import tensorflow as tf, eosin_tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from eosin_tf.training import learner, outcome
outcome.convert = lambda *_: dict()  # It is slow, and knows no devices.
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
learner.default_strategy = lambda: strategy
eosin_tf.train({str(dataset)!r}, out={str(tmp_path)!r}, minutes=0.1, batch=4, crop=48, width=4)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    record = load_model(tmp_path).run
    assert record.devices == 2 and 0 < record.steps_run < 6000


def test_groups_and_copies_stay_together(patches):
    for seed in range(5):
        split = split_patches(patches, 0.25, seed)
        assert split.kind == "group"
        assert not {p.example.group for p in split.training} & {
            p.example.group for p in split.validation
        }
        loose = [replace(p, example=replace(p.example, group="")) for p in patches * 2]
        split = split_patches(loose, 0.25, seed)
        assert split.kind == "image"
        held_out = {p.example.image for p in split.validation}
        assert not held_out & {p.example.image for p in split.training}


@pytest.mark.parametrize(("strong", "orientations"), [(False, 3), (True, 8)])
def test_image_and_mask_move_together(strong, orientations):
    labels = np.zeros((81, 81), np.int32)
    labels[20:32, 44:56] = 1
    random, seen = np.random.default_rng(0), set()
    for _ in range(80):
        placement = Placement.draw(np.array([40, 40]), 61, strong, random)
        image, moved = placement.cut_image(np.uint8(labels * 255)), placement.cut_labels(labels)
        assert np.mean(((image > 127) != (moved > 0))[moved >= 0]) < 0.004
        y, x = np.argwhere(moved > 0).mean(0) - 30
        seen.add((x > 0, y > 0, abs(x) > abs(y)))
    assert len(seen) == orientations


def test_batches_are_seeded(patches):
    def images(seed, step):
        design = Design(Architecture((2,)), Recipe(batch=2, seed=seed))
        return UNetTask(design, Split(patches, [], "group")).batch(step)["image"]

    np.testing.assert_array_equal(images(0, 1), images(0, 1))
    assert not np.array_equal(images(0, 1), images(1, 1))
    assert not np.array_equal(images(0, 1), images(0, 2))


@pytest.mark.parametrize("side", [32, 97, 160])
def test_foreign_pictures_replace_a_crop(side):
    crop, random = synthetic_tissue(160, 3)[0][:side, :side].copy(), np.random.default_rng(0)
    for _ in range(80):
        foreign = make_foreign(crop, random)
        assert (foreign.shape, foreign.dtype) == (crop.shape, np.uint8)
        assert np.abs(foreign.astype(int) - crop).mean() > 1


def test_prior_is_scaled_by_the_keep_rate():
    network = build_network(Architecture((2,), dropout=0.25))
    network.set_weights([np.ones_like(weight) for weight in network.get_weights()])
    by_hand = (54 + 2) + (0.75 * 36 + 2) + (0.75 * 2 + 1)
    assert float(prior_loss(network, 3.0, 10.0)) == pytest.approx(9 / 20 * by_hand)


def test_calibration_recovers_a_known_one(dataset):
    random, comparisons = np.random.default_rng(0), []
    for _ in range(80):
        logits = random.normal(0, 1.5, 60)
        is_true = random.random(60) < expit(1.5 * logits - 1 + random.normal(0, 1))
        candidates = scored_candidates(expit(logits))
        cells = np.ones(round(is_true.sum() * 1.25))
        marks = SimpleNamespace(weights=cells, cells=cells)
        comparisons.append(Comparison(candidates, marks, np.where(is_true, 0, -1)))
    example = find_examples([dataset], Reading())[0]
    examples = [replace(example, group=str(n), image_hash=str(n)) for n in range(80)]
    fit = fit_calibration(comparisons, examples, Calibration())
    assert (fit.slope, fit.intercept, fit.offset_spread, fit.missed_per_cell) == pytest.approx(
        (1.5, -1, 1, 0.25), rel=0.2
    )


def test_more_patients_set_the_level_and_leave_the_shape(dataset):
    random, comparisons = np.random.default_rng(0), []
    for _ in range(30):
        logits = random.normal(-1, 2, 100)
        is_true = random.random(100) < expit(logits + 0.8)
        marks = SimpleNamespace(weights=np.ones(is_true.sum()), cells=np.ones(is_true.sum()))
        partners = np.where(is_true, 0, -1)
        comparisons.append(Comparison(scored_candidates(expit(logits)), marks, partners))
    example = find_examples([dataset], Reading())[0]
    examples = [replace(example, group=str(n), image_hash=str(n)) for n in range(30)]
    fit = refit_to_patients(Calibration(offset_spread=0.6), comparisons, examples)
    assert fit.slope == 1 and fit.intercept == pytest.approx(0.8, abs=0.15)
    assert fit.offset_spread < 0.4


def test_cut_weights_are_refused(run, tmp_path):
    folder = shutil.copytree(run / "model", tmp_path / "model")
    weights = weights_file(folder, SEGMENTER)
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(UserError, match="is damaged or belongs"):
        load_model(folder)


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format_version": 99}', "Upgrade"), ("{", "cannot be read")]
)
def test_later_and_broken_descriptions_are_refused(tmp_path, text, cause):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        load_model(tmp_path)
