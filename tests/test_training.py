import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from builders import labelled_folder
from scipy.special import expit

import eosin_tf
from eosin_tf import UserError
from eosin_tf.counting.calibration import Calibration
from eosin_tf.detection.candidates import Candidates
from eosin_tf.labels.datasets import Reading, find_examples
from eosin_tf.metrics.comparison import Comparison
from eosin_tf.model import WEIGHTS, load_model
from eosin_tf.network.presets import Architecture
from eosin_tf.network.recipe import Recipe
from eosin_tf.network.unet import build_unet
from eosin_tf.training import augment, loop
from eosin_tf.training.calibrate import fit_calibration
from eosin_tf.training.losses import prior_loss
from eosin_tf.training.pipeline import Crops
from eosin_tf.training.split import split_patches
from eosin_tf.training.store import store_patches

SMALL = {"steps": 200, "batch": 4, "crop": 48, "width": 8}


@pytest.fixture(scope="module")
def patches(dataset, tmp_path_factory):
    return store_patches(
        find_examples([dataset], Reading()), 0.5, tmp_path_factory.mktemp("patches")
    )


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    return eosin_tf.train(dataset, out=tmp_path_factory.mktemp("run"), **SMALL)


def test_training_learns_and_records(run):
    model, record = load_model(run), json.loads((run / "run.json").read_text())
    assert model.run["validation"]["f1"] > 0.8 and not model.run["optimistic"]
    assert record["recipe"]["steps"] == 200 and len(record["data"]) == 8
    assert (run / "curves.png").exists() and list((run / "logs").iterdir())
    assert str(run.parent) not in (run / "model/model.json").read_text()


def test_a_resumed_run_ends_as_if_never_stopped(run, dataset, tmp_path, monkeypatch):
    step = loop.Learner.step

    def stop_at_170(self, batch, number, rate):
        if number == 170:
            raise KeyboardInterrupt
        return step(self, batch, number, rate)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Learner, "step", stop_at_170)
        eosin_tf.train(dataset, out=tmp_path, **SMALL)
    with pytest.raises(UserError, match="unfinished"):
        load_model(tmp_path)
    with pytest.raises(UserError, match="other data or settings"):
        eosin_tf.train(dataset, out=tmp_path, **SMALL, seed=1)
    eosin_tf.train(dataset, out=tmp_path, **SMALL)
    assert (tmp_path / "history.csv").read_text() == (run / "history.csv").read_text()


def test_fine_tuning_reports_a_worse_result_and_keeps_the_licence(dataset, tmp_path, capsys):
    eosin_tf.train(
        dataset, out=tmp_path, init="default", steps=4, batch=2, crop=48, learning_rate=0.2
    )
    printed = capsys.readouterr().out
    assert "before: cell F1" in printed and "is worse" in printed
    assert load_model(tmp_path).licence == "CC-BY-NC-SA-4.0"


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
from eosin_tf.training import learner
learner.default_strategy = lambda: tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
eosin_tf.train({str(dataset)!r}, out={str(tmp_path)!r}, minutes=0.1, batch=4, crop=48, width=4)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    record = load_model(tmp_path).run
    assert record["devices"] == 2 and 0 < record["steps_run"] < record["recipe"]["steps"]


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
        assert not {p.file for p in split.training} & {p.file for p in split.validation}


@pytest.mark.parametrize(("strong", "orientations"), [(False, 3), (True, 8)])
def test_image_and_mask_move_together(strong, orientations):
    labels = np.zeros((81, 81), np.int32)
    labels[20:32, 44:56] = 1
    random, seen = np.random.default_rng(0), set()
    for _ in range(80):
        image, moved = augment.place(
            np.uint8(labels * 255), labels, np.array([40, 40]), 61, strong, random
        )
        assert np.mean(((image > 127) != (moved > 0))[moved >= 0]) < 0.004
        y, x = np.argwhere(moved > 0).mean(0) - 30
        seen.add((x > 0, y > 0, abs(x) > abs(y)))
    assert len(seen) == orientations


def test_batches_are_seeded(patches):
    def images(seed, start):
        crops = Crops(patches, Recipe(batch=2, seed=seed))
        return [batch["image"].numpy() for batch in crops.dataset(start, 2, np.empty((0, 3)))]

    np.testing.assert_array_equal(images(0, 0)[1], images(0, 1)[0])
    assert not np.array_equal(images(0, 1), images(1, 1))


def test_prior_is_scaled_by_the_keep_rate():
    network = build_unet(Architecture((2,), dropout=0.25))
    network.set_weights([np.ones_like(weight) for weight in network.get_weights()])
    by_hand = (54 + 2) + (0.75 * 36 + 2) + (0.75 * 2 + 1)
    assert float(prior_loss(network, 3.0, 10.0)) == pytest.approx(9 / 20 * by_hand)


def test_calibration_recovers_a_known_one():
    random, comparisons = np.random.default_rng(0), []
    for _ in range(80):
        logits = random.normal(0, 1.5, 60)
        is_true = random.random(60) < expit(1.5 * logits - 1 + random.normal(0, 1))
        scores = expit(logits)
        candidates = Candidates(scores, scores, scores[:, None], scores, scores)
        comparisons.append(
            Comparison(candidates, np.empty(round(is_true.sum() * 1.25)), np.where(is_true, 0, -1))
        )
    fit = fit_calibration(comparisons, list(range(80)), Calibration())
    assert (fit.slope, fit.intercept, fit.offset_spread, fit.missed_per_cell) == pytest.approx(
        (1.5, -1, 1, 0.25), rel=0.2
    )


def test_damaged_and_later_models_are_refused(run, tmp_path):
    folder = shutil.copytree(run / "model", tmp_path / "model")
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-9])
    with pytest.raises(UserError, match="damaged"):
        load_model(folder)
    for text, cause in (('{"format_version": 99}', "Upgrade"), ("{", "cannot be read")):
        (folder / "model.json").write_text(text)
        with pytest.raises(UserError, match=cause):
            load_model(folder)
