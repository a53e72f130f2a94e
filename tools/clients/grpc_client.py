"""Send a picture at 0.5 µm per pixel to TF Serving over gRPC. Needs tensorflow-serving-api.

python grpc_client.py localhost:8500 photo.png
"""

import sys

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

TIMEOUT_SECONDS = 600


def build_request(signature: str, **inputs: object) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = "eosin", signature
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return request


def predict(
    address: str, images: np.ndarray, samples: int = 20, seed: int = 0
) -> dict[str, np.ndarray]:
    """The maps."""
    for_each = {"samples": [samples] * len(images), "seed": [seed] * len(images)}
    return _call(address, build_request("with_draws", image=images, **for_each))


def count(address: str, images: np.ndarray) -> dict[str, np.ndarray]:
    return _call(address, build_request("cells", image=images))


def _call(address: str, request: predict_pb2.PredictRequest) -> dict[str, np.ndarray]:
    # Float maps of one 512 × 512 tile already pass gRPC's default limit of 4 MB.
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", 2**30)]) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        reply = service.Predict(request, timeout=TIMEOUT_SECONDS)
    return {name: tf.make_ndarray(value) for name, value in reply.outputs.items()}


if __name__ == "__main__":
    batch = tf.io.decode_image(tf.io.read_file(sys.argv[2]), 3).numpy()[None]
    counted = count(sys.argv[1], batch)
    print({name: counted[name][0].tolist() for name in ("count", "interval", "trusted")})
    for map_name, values in predict(sys.argv[1], batch).items():
        print(map_name, values.shape, values.max())
