"""TF Serving's warm-up file.

`tensorflow-serving-api` would tie the package to one TensorFlow release for the sake of three
messages, so they are declared here by their field numbers.
"""

from pathlib import Path

import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from eosin_tf.images.synthetic import synthetic_tissue

_MESSAGES = """
name: "eosin_tf/warmup.proto" package: "eosin_tf" syntax: "proto3"
dependency: "tensorflow/core/framework/tensor.proto"
message_type { name: "ModelSpec" field { name: "signature_name" number: 3 type: TYPE_STRING } }
message_type {
  name: "Input"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: ".tensorflow.TensorProto" }
}
message_type {
  name: "PredictRequest"
  field { name: "model_spec" number: 1 type_name: "ModelSpec" }
  field { name: "inputs" number: 2 label: LABEL_REPEATED type_name: "Input" }
}
message_type { name: "PredictLog" field { name: "request" number: 1 type_name: "PredictRequest" } }
message_type {
  name: "PredictionLog"
  field { name: "predict_log" number: 6 type_name: "PredictLog" }
}
"""


def write_warmup(saved_model: Path, mpp: float) -> None:
    """One small request for each signature."""
    pool = descriptor_pool.Default()
    pool.Add(text_format.Parse(_MESSAGES, descriptor_pb2.FileDescriptorProto()))
    log_type = message_factory.GetMessageClass(pool.FindMessageTypeByName("eosin_tf.PredictionLog"))
    image, _ = synthetic_tissue(128, cells=3)
    file_inputs: dict[str, object] = {
        "image_bytes": [tf.io.encode_jpeg(image).numpy()],
        "mpp": [mpp],
    }
    requests: dict[str, dict[str, object]] = {
        "serving_default": {"image": image[None]},
        "with_draws": {"image": image[None], "samples": [20], "seed": [0]},
        "from_bytes": file_inputs,
        "cells": {"image": image[None]},
        "cells_from_bytes": file_inputs,
    }
    (saved_model / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(saved_model / "assets.extra/tf_serving_warmup_requests")) as file:
        for signature, inputs in requests.items():
            log = log_type()
            log.predict_log.request.model_spec.signature_name = signature
            for name, value in inputs.items():
                log.predict_log.request.inputs.add(key=name).value.CopyFrom(
                    tf.make_tensor_proto(value)
                )
            file.write(log.SerializeToString())
