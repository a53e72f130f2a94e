import base64
import io
import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from builders import ROOT
from PIL import Image
from scipy.special import entr

import eosin_tf
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.inference.graphs import Graphs
from eosin_tf.model.loading import load_model
from tools.clients import rest_client

SHIPPED = {"default": ROOT / "saved_models/eosin/3", "paper": ROOT / "saved_models/paper/3"}
IMAGES = np.stack([synthetic_tissue(96, 4, seed)[0][:77, :93] for seed in (0, 1)])
MAPS = ("mean_probability", "entropy", "aleatoric")
# Another environment's interpreter may stand in, such as one with the server's TensorFlow.
SERVER_PYTHON = os.environ.get("EOSIN_SERVER_PYTHON", sys.executable)
needs_server_python = pytest.mark.skipif(
    "EOSIN_SERVER_PYTHON" not in os.environ, reason="needs an environment like the server's"
)


@pytest.fixture(scope="module")
def loaded():
    return {name: tf.saved_model.load(str(path)) for name, path in SHIPPED.items()}


@pytest.fixture(scope="module")
def signatures(loaded):
    return loaded["default"].signatures


def call(signature, **inputs):
    return {
        name: value.numpy()
        for name, value in signature(**{k: tf.constant(v) for k, v in inputs.items()}).items()
    }


def png(image):
    return tf.io.encode_png(image).numpy()


@pytest.mark.parametrize("name", SHIPPED)
def test_serving_default(loaded, name):
    serve, model = loaded[name].signatures["serving_default"], load_model(name)
    out = call(serve, image=IMAGES)
    assert {key: (value.dtype, value.shape) for key, value in out.items()} == {
        key: (np.uint8 if key == "mask" else np.float32, (2, 77, 93)) for key in ("mask", *MAPS)
    }
    p = out["mean_probability"].astype(float)
    assert (out["aleatoric"] >= 0).all() and (out["aleatoric"] <= out["entropy"]).all()
    assert (
        float(out["entropy"].max()) <= np.log(2)
        and (out["entropy"] - out["aleatoric"]).max() > 1e-4
    )
    np.testing.assert_allclose(out["entropy"], entr(p) + entr(1 - p), atol=1e-5)
    np.testing.assert_array_equal(out["mask"], out["mean_probability"] >= model.threshold)
    maps = tf.function(Graphs(model.architecture, model.keras_network()).maps, autograph=False)
    alone = call(serve, image=IMAGES[1:])
    direct = maps(tf.constant(IMAGES[1:]), tf.constant(20), tf.constant(0))
    for key in MAPS:
        np.testing.assert_allclose(alone[key], out[key][1:], atol=1e-5)
        np.testing.assert_allclose(alone[key], direct[key], atol=1e-5)
    assert call(serve, image=IMAGES[:1, :1, :1])["mask"].shape == (1, 1, 1)
    assert (
        json.loads((SHIPPED[name] / "assets.extra/eosin.json").read_text())["model_hash"]
        == model.hash
    )


def test_draws_and_seed_are_per_image(signatures):
    out = call(
        signatures["with_draws"], image=IMAGES[[0] * 4], samples=[20, 1, 1, 1], seed=[0, 0, 0, 1]
    )
    usual = call(signatures["serving_default"], image=IMAGES[:1])
    np.testing.assert_allclose(out["entropy"][:1], usual["entropy"], atol=1e-5)
    np.testing.assert_array_equal(out["entropy"][1], out["entropy"][2])
    assert np.abs(out["entropy"][2] - out["entropy"][3]).max() > 0.01
    assert out["epistemic"][1].max() < 1e-5 < out["epistemic"][0].max()


def test_bytes_of_any_pixel_size(signatures):
    double = np.asarray(Image.fromarray(IMAGES[0]).resize((186, 154), Image.Resampling.BICUBIC))
    jpeg = tf.io.encode_jpeg(double, quality=98).numpy()
    out = call(signatures["from_bytes"], image_bytes=[png(IMAGES[0]), jpeg], mpp=[0.5, 0.25])
    same, large = (
        np.asarray(Image.open(io.BytesIO(data))) / 255 for data in out["mean_probability_png_bytes"]
    )
    expected = call(signatures["serving_default"], image=IMAGES[:1])["mean_probability"][0]
    np.testing.assert_allclose(same, expected, atol=0.003)
    assert (
        large.shape == (154, 186)
        and np.corrcoef(large[::2, ::2].ravel(), same.ravel())[0, 1] > 0.95
    )


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_png_gives_the_same_mask(signatures, bits):
    deep = (IMAGES[0] / 255 * (2**bits - 1)).round().astype(np.uint16)
    out = call(signatures["from_bytes"], image_bytes=[png(IMAGES[0]), png(deep)], mpp=[0.5, 0.5])
    usual, mask = (np.asarray(Image.open(io.BytesIO(data))) > 0 for data in out["mask_png_bytes"])
    assert (mask != usual).sum() < 0.02 * usual.sum()


def test_the_size_limit_holds_for_each_image(signatures):
    out = call(signatures["serving_default"], image=np.full((5, 2048, 2048, 3), 243, np.uint8))
    assert out["mask"].shape == (5, 2048, 2048)


def test_requests_past_a_limit_are_refused(signatures):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    huge = png(IMAGES[0])[:12] + header + struct.pack(">I", zlib.crc32(header))
    for name, inputs, cause in (
        ("with_draws", {"image": IMAGES[:1], "samples": [10**6], "seed": [0]}, "samples must"),
        ("with_draws", {"image": IMAGES, "samples": [1], "seed": [0]}, "one entry for each"),
        ("serving_default", {"image": np.zeros((1, 4097, 4096, 3), "u1")}, "pixels"),
        ("cells", {"image": np.zeros((1, 4097, 4096, 3), "u1")}, "pixels"),
        ("cells_from_bytes", {"image_bytes": [huge], "mpp": [0.5]}, "at most"),
        ("from_bytes", {"image_bytes": [huge], "mpp": [0.5]}, "at most"),
        ("from_bytes", {"image_bytes": [b"GIF89a and so on"], "mpp": [0.5]}, "PNG or JPEG"),
        ("from_bytes", {"image_bytes": [png(IMAGES[0, ..., :1])], "mpp": [0.5]}, "greyscale"),
        ("from_bytes", {"image_bytes": [png(IMAGES[0])], "mpp": [20.0]}, "mpp must"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            call(signatures[name], **inputs)


def entropy_in_a_session(saved_model, folder):
    """Calls every signature as TF Serving does: in a Session, and without this package."""
    np.save(folder / "image.npy", IMAGES)
    script = """
import sys
sys.modules["eosin_tf"] = None
import numpy as np, tensorflow.compat.v1 as tf
with tf.Session(graph=tf.Graph()) as session:
    signatures = tf.saved_model.load(session, ["serve"], sys.argv[1]).signature_def
    def run(name, **inputs):
        feed = {signatures[name].inputs[key].name: value for key, value in inputs.items()}
        return session.run({key: t.name for key, t in signatures[name].outputs.items()}, feed)
    image = np.load("image.npy")
    np.save("entropy.npy", run("serving_default", image=image)["entropy"])
    assert run("with_draws", image=image, samples=[2, 3], seed=[0, 1])["epistemic"].any()
    data = session.run(tf.image.encode_png(image[0]))
    assert run("from_bytes", image_bytes=[data], mpp=[0.4])["mask_png_bytes"][0][1:4] == b"PNG"
    counts = run("cells", image=image)["count"]
    assert run("cells_from_bytes", image_bytes=[data], mpp=[0.5])["count"] == counts[0]
"""
    command = [SERVER_PYTHON, "-c", script, saved_model]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "entropy.npy")


def test_a_fresh_export_runs_in_a_session(signatures, tmp_path):
    (tmp_path / "models/7").mkdir(parents=True)
    exported = eosin_tf.export("default", out=tmp_path / "models")
    assert exported.name == "8"
    expected = call(signatures["serving_default"], image=IMAGES)["entropy"]
    np.testing.assert_allclose(entropy_in_a_session(exported, tmp_path), expected, atol=1e-4)


@needs_server_python
@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_models_run_on_the_servers_tensorflow(loaded, tmp_path, name):
    expected = call(loaded[name].signatures["serving_default"], image=IMAGES)["entropy"]
    np.testing.assert_allclose(entropy_in_a_session(SHIPPED[name], tmp_path), expected, atol=1e-4)


def test_saved_model_cli(signatures, tmp_path):
    np.save(tmp_path / "image.npy", IMAGES)
    program = shutil.which("saved_model_cli", path=Path(sys.executable).parent)
    options = (
        "--tag_set serve --signature_def serving_default --inputs image=image.npy --outdir out"
    )
    done = subprocess.run(
        [program, "run", "--dir", SHIPPED["default"], *options.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(
        np.load(tmp_path / "out/mask.npy"),
        call(signatures["serving_default"], image=IMAGES)["mask"],
    )


def test_signatures_follow_the_servers_rules(signatures):
    for signature in signatures.values():
        for spec in (
            *signature.structured_input_signature[1].values(),
            *signature.structured_outputs.values(),
        ):
            assert spec.shape.rank >= 1 and spec.shape[0] is None
        assert all(
            name.endswith("_bytes") == (spec.dtype == tf.string)
            for name, spec in signature.structured_outputs.items()
        )


def test_rest_example_fits_the_signature(signatures):
    body = json.loads(rest_client.request_body(png(IMAGES[0]), 0.5))
    (row,) = body["instances"]
    out = call(
        signatures[body["signature_name"]],
        image_bytes=[base64.b64decode(row["image_bytes"]["b64"])],
        mpp=[row["mpp"]],
    )
    reply = {
        "predictions": [
            {name: {"b64": base64.b64encode(value[0]).decode()} for name, value in out.items()}
        ]
    }
    assert rest_client.read_reply(json.dumps(reply))["mask"] == out["mask_png_bytes"][0]


@needs_server_python
def test_warmup_and_grpc_example_fit_the_servers_protos():
    script = """
import sys, tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2
from grpc_client import build_request
model = tf.saved_model.load(sys.argv[1])
records = tf.data.TFRecordDataset(sys.argv[1] + "/assets.extra/tf_serving_warmup_requests")
logs = [prediction_log_pb2.PredictionLog.FromString(record.numpy()) for record in records]
requests = [log.predict_log.request for log in logs]
image = tf.make_ndarray(requests[0].inputs["image"])
requests.append(build_request("with_draws", image=image, samples=[5], seed=[1]))
for request in requests:
    inputs = {name: tf.constant(tf.make_ndarray(value)) for name, value in request.inputs.items()}
    signature = request.model_spec.signature_name
    print(signature, len(model.signatures[signature](**inputs)))
"""
    done = subprocess.run(
        [SERVER_PYTHON, "-c", script, SHIPPED["default"]],
        cwd=ROOT / "tools/clients",
        capture_output=True,
        text=True,
    )
    warmed = ["serving_default 4", "with_draws 5", "from_bytes 4", "cells 6", "cells_from_bytes 6"]
    assert done.stdout.splitlines() == [*warmed, "with_draws 5"], done.stderr


@pytest.mark.skipif("EOSIN_SERVER_URL" not in os.environ, reason="needs TF Serving")
def test_a_real_server(signatures):
    served = rest_client.predict(os.environ["EOSIN_SERVER_URL"], png(IMAGES[0]), 0.5)
    expected = call(signatures["serving_default"], image=IMAGES[:1])["mean_probability"][0]
    np.testing.assert_allclose(
        np.asarray(Image.open(io.BytesIO(served["mean_probability"]))) / 255, expected, atol=0.01
    )


def test_the_documented_server_waits_as_long_as_the_client():
    flag = f"--rest_api_timeout_in_ms={1000 * rest_client.TIMEOUT_SECONDS}\n"
    assert flag in (ROOT / "docs/serving.md").read_text()
