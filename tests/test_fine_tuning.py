"""`train --init`."""

import pytest
import shapely
from builders import labelled_folder, picture, write_geojson

import eosin_tf
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.labels.patches import cell_centres
from eosin_tf.model.loading import load_model


def count_of(model, cells):
    found = eosin_tf.analyse(synthetic_tissue(512, cells, 99)[0], 0.5, model=model).findings
    return found.cells.count


def test_a_harmful_fine_tuning_is_set_aside_and_the_licence_kept(tmp_path):
    data = labelled_folder(tmp_path / "data", cells=6)
    options = {"steps": 4, "batch": 2, "crop": 48, "learning_rate": 0.2}
    tuned = load_model(eosin_tf.train(data, out=tmp_path / "run", init="default", **options))
    assert any("UNet was set aside" in note for note in tuned.run.notes)
    assert tuned.run.validation.f1 >= tuned.run.validation_before.f1 - 0.01
    assert tuned.licence == "CC-BY-NC-SA-4.0"


@pytest.mark.parametrize(
    ("images", "cells", "marked", "name"),
    [(2, 1, 1, "Eosinophil"), (6, 20, 3, "Eosinophil"), (2, 1, 1, "Not eosinophil")],
    ids=["one cell each", "three of twenty marked", "only rejected cells"],
)
def test_little_data_spoils_no_count(tmp_path, images, cells, marked, name):
    for seed in range(images):
        picture(tmp_path / f"data/{seed}.png", 192, cells * (name == "Eosinophil"), seed)
        centres = cell_centres(synthetic_tissue(192, cells, seed)[1])[:marked]
        shapes = [(shapely.Point(centre), name) for centre in centres]
        write_geojson(tmp_path / f"data/{seed}.geojson", *shapes)
    options = {"init": "default", "mpp": 0.5, "complete": True, "steps": 30}
    tuned = eosin_tf.train(tmp_path / "data", out=tmp_path / "run", **options)
    assert count_of(tuned, 50) == pytest.approx(50, rel=0.1)
    assert count_of(tuned, 0) <= 1


def test_outlines_of_tissue_tune_only_the_tissue_network(tmp_path, model):
    for seed in range(2):
        picture(tmp_path / f"data/{seed}.png", 384, 0, seed)
        outline = (shapely.box(0, 0, 384, 384), "Squamous epithelium")
        write_geojson(tmp_path / f"data/{seed}.geojson", outline)
    run = eosin_tf.train(tmp_path / "data", out=tmp_path / "run", init="default", mpp=0.5, steps=30)
    tuned = load_model(run)
    assert tuned.run.tissue.squamous_kept > 0.9
    assert tuned.tissue.weights_hash != model.tissue.weights_hash
    assert tuned.calibration == model.calibration
