import json

import jsonschema
import numpy as np
import pytest
import shapely
from builders import ROOT, labelled_folder, picture, write_geojson
from PIL import Image

import eosin_tf
from eosin_tf import UserError
from eosin_tf.model.loading import load_model


@pytest.fixture(scope="module")
def scores(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    eosin_tf.evaluate(dataset, out=folder)
    return folder


def test_evaluate_sees_what_predict_sees(dataset, scores, tmp_path):
    metrics = json.loads((scores / "metrics.json").read_text())
    summaries = eosin_tf.predict(dataset, out=tmp_path, mpp=0.5)
    found, truth = (
        np.array([np.asarray(Image.open(str(pattern).format(n))) > 0 for n in range(8)])
        for pattern in (tmp_path / "images/case{}/mask.png", dataset / "masks/case{}.png")
    )
    figures, intervals = metrics["overall"]["figures"], metrics["overall"]["intervals"]
    assert figures["dice"] == pytest.approx(
        2 * (found & truth).sum() / (found.sum() + truth.sum()), abs=1e-3
    )
    assert figures["cells_detected"] == sum(summary["cells"]["detected"] for summary in summaries)
    assert (
        figures["cells_labelled"] == 32
        and intervals["dice"][0] < figures["dice"] < intervals["dice"][1]
    )
    assert figures["pixel_nll_near"] > figures["pixel_nll"]
    assert {name: part["groups"] for name, part in metrics["slices"].items()} == {
        "site=a": 2,
        "site=b": 2,
    }
    assert not metrics["warnings"] and (scores / "worst_errors.png").exists()


def test_another_evaluation_is_not_replaced(dataset, scores):
    with pytest.raises(UserError, match="another model"):
        eosin_tf.evaluate(dataset, out=scores, model="paper")


def test_cells_without_a_region_give_only_a_recall(tmp_path):
    picture(tmp_path / "data/a.png")
    write_geojson(tmp_path / "data/a.geojson", (shapely.Point(90, 90), None))
    metrics = eosin_tf.evaluate(tmp_path / "data", out=tmp_path / "out", mpp=0.5)
    assert metrics["overall"] is None and "--complete" in metrics["warnings"][-1]
    assert metrics["per_image"][0]["cells_labelled"] == 1


def test_crossval_holds_groups_out_and_resumes(tmp_path):
    data, options = (
        labelled_folder(tmp_path / "data", side=96),
        {"folds": 2, "steps": 1, "init": "default"},
    )
    result = eosin_tf.crossval(data, out=tmp_path / "out", **options)
    assert result["figures"]["cells_labelled"]["folds"] == [16, 16] and not result["warnings"]
    assert (
        result["figures"]["dice"]["minimum"]
        < result["figures"]["dice"]["median"]
        < result["figures"]["dice"]["maximum"]
    )
    written = (tmp_path / "out/fold_1/evaluation/metrics.json").stat().st_mtime_ns
    assert eosin_tf.crossval(data, out=tmp_path / "out", **options) == result
    assert (tmp_path / "out/fold_1/evaluation/metrics.json").stat().st_mtime_ns == written
    seen = eosin_tf.evaluate(data, out=tmp_path / "seen", model=tmp_path / "out/fold_1")
    assert "4 of 8 images" in seen["warnings"][0] and "used to train" in seen["warnings"][0]


def test_card_shows_its_evaluation_and_no_other(scores, tmp_path):
    eosin_tf.card("default", out=tmp_path, evaluation=scores)
    f1 = json.loads((scores / "metrics.json").read_text())["overall"]["figures"]["cell_f1"]
    metrics = json.loads((tmp_path / "model_card.json").read_text())["quantitative_analysis"][
        "performance_metrics"
    ]
    assert next(m for m in metrics if m["type"] == "cell_f1")["value"] == str(f1)
    assert "site=b" in (tmp_path / "model_card.html").read_text()
    with pytest.raises(UserError, match="another model"):
        eosin_tf.card("paper", out=tmp_path, evaluation=scores)


def test_shipped_card_matches_the_weights(tmp_path):
    eosin_tf.card("default", out=tmp_path)
    fresh, shipped = (
        json.loads((folder / "model_card.json").read_text())
        for folder in (tmp_path, ROOT / "saved_models/eosin")
    )
    for card in (fresh, shipped):
        del card["quantitative_analysis"]["graphics"]["collection"]  # Plots vary with fonts.
    assert (
        fresh == shipped
        and shipped["model_details"]["version"]["name"] == load_model("default").hash
    )
    text = (ROOT / "MODEL_CARD.md").read_text(encoding="utf-8")
    assert text.replace("(docs/figures/", "(figures/") == (tmp_path / "MODEL_CARD.md").read_text(
        encoding="utf-8"
    )
    assert all(
        words in text for words in ("colon", "12 labelled", "commercial", "not a medical device")
    )


def test_card_follows_the_toolkits_schema(real_data):
    schema = json.loads((real_data / "model_card.schema.json").read_text())
    card = json.loads((ROOT / "saved_models/eosin/model_card.json").read_text())
    assert not list(jsonschema.Draft7Validator(schema).iter_errors(card))
