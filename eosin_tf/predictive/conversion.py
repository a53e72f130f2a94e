"""A network's steps as LiteRT files, converted from the same graph code as the SavedModel."""

import warnings
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import Architecture
from eosin_tf.network.startup import quietly
from eosin_tf.predictive.graphs import Graphs
from eosin_tf.predictive.lite_runner import converted_steps
from eosin_tf.predictive.runner import Arrays, draw_masks
from eosin_tf.predictive.tensorflow_runner import TensorFlowRunner


def convert(
    architecture: Architecture, network: keras.Model, images: Sequence[np.ndarray]
) -> dict[str, bytes]:
    """The file of each step, by its name.

    Args:
        architecture: The network's.
        network: The Keras model.
        images: Batches of typical uint8 input. They set the ranges of the steps that run in int8;
            without any, all steps stay in float32.
    """
    graphs, runner = Graphs(architecture, network, True), TensorFlowRunner(architecture, network)
    masks = draw_masks(runner, 20, 0)
    if graphs.folded.is_banded:
        images = [image[None] for batch in images for image in batch]

    def typical_inputs(step: str) -> Iterator[Arrays]:
        for number, batch in enumerate(images):
            inputs = runner.run("prepare", image=batch)
            if step == "draw":
                inputs = runner.run("trunk", **inputs) | {"kept": masks[number % len(masks)]}
            yield inputs

    # Logarithms and the small heads need float32; the convolutions are where the time goes.
    in_int8 = ("trunk", "draw") if architecture.block == "crop" else ("trunk",)
    files = {}
    for step in converted_steps(architecture):
        function = tf.function(getattr(graphs, step), autograph=False)
        traced = function.get_concrete_function(**graphs.specs(step))
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
        if images and step in in_int8:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda step=step: typical_inputs(step)
            if architecture.samples_by_site:
                converter.inference_output_type = tf.int8
        with quietly(), warnings.catch_warnings(action="ignore"):
            files[step] = converter.convert()
    return files
