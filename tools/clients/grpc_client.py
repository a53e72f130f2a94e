"""Send a picture at 0.5 µm per pixel to TF Serving over gRPC. Needs tensorflow-serving-api.

python grpc_client.py localhost:8500 photo.png
"""

import sys

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

TIMEOUT_SECONDS = 600


def build_request(images: np.ndarray, samples: int, seed: int) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = "eosin", "with_draws"
    inputs = {"image": images, "samples": [samples] * len(images), "seed": [seed] * len(images)}
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return request


def predict(
    address: str, images: np.ndarray, samples: int = 20, seed: int = 0
) -> dict[str, np.ndarray]:
    # Float maps of one 512 × 512 tile already pass gRPC's default limit of 4 MB.
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", 2**30)]) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        reply = service.Predict(build_request(images, samples, seed), timeout=TIMEOUT_SECONDS)
    return {name: tf.make_ndarray(value) for name, value in reply.outputs.items()}


if __name__ == "__main__":
    image = tf.io.decode_image(tf.io.read_file(sys.argv[2]), 3).numpy()
    for map_name, values in predict(sys.argv[1], image[None]).items():
        print(map_name, values.shape, values.max())
