"""`detection.scan` for one picture in a graph, where it is a single tile."""

import numpy as np
import tensorflow as tf

import eosin_tf.serving.traced_filters  # noqa: F401
from eosin_tf.detection.appearance import describe
from eosin_tf.detection.colours import classify_pixels, glass_colour
from eosin_tf.detection.epithelium import TISSUE_STRIDE, TissueKinds, answer, kinds_of
from eosin_tf.detection.proposals import find_proposals
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import Observations, to_candidates
from eosin_tf.detection.second_look import look_again
from eosin_tf.detection.segmenter import Segmentation, maps_by_position, positions_along
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissuePixels, mark_tissue
from eosin_tf.images.grid import Box
from eosin_tf.inference.graphs import Graphs
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.runner import MAP_NAMES, Arrays, Runner, draw_masks
from eosin_tf.model.loading import Model
from eosin_tf.network.architecture import UNET_STRIDE
from eosin_tf.network.layers import PadToStride
from eosin_tf.network.presets import TISSUE_SHRINK
from eosin_tf.serving.traced import Traced, tensor_of

_SAMPLING = Sampling()


class GraphRunner:
    """A `Runner` whose steps become part of the graph that is being traced."""

    def __init__(self, model: Model, name: str) -> None:
        self.architecture = model.parts[name].architecture
        self.graphs = Graphs(self.architecture, model.keras_network(name))
        self.mask_width = self.graphs.folded.mask_width

    def run(self, step: str, **inputs: np.ndarray) -> Arrays:
        specs = self.graphs.specs(step)
        tensors = [tf.cast(tensor_of(inputs[name]), spec.dtype) for name, spec in specs.items()]
        outputs = self.graphs.function(step)(*tensors)
        return {name: Traced(values) for name, values in outputs.items()}

    def free_memory(self) -> None:
        """A graph holds none."""


def observe(image: tf.Tensor, step: tf.Tensor, mpp: float, networks: Networks) -> Observations:
    """What the networks see in a picture, as traced arrays.

    Args:
        image: `[height, width, 3]`, uint8, at the model's pixel size.
        step: The number of the file's pixels along one of the image's.
        mpp: The model's pixel size.
        networks: Each as a `GraphRunner`.
    """
    pixels, architecture = Traced(image), networks.segmenter.architecture
    height, width, _ = pixels.shape
    bounds = Box(0, 0, width, height)
    overview = Traced(_shrunk(image, MASK_DOWNSAMPLE))
    classes = classify_pixels(overview, glass_colour(overview.reshape(-1, 3)))
    tissue = mark_tissue(classes, (mpp / 1000) ** 2 * width * height / classes.stained.size)

    proposals = find_proposals(
        _segment(networks.segmenter, image, bounds),
        architecture.has_centres,
        lambda points: tissue.searched[tissue.mask_pixels(points)],
    )
    if networks.second_look:
        corner = np.zeros(2, int)
        proposals = look_again(
            networks.second_look, proposals, pixels, corner, tissue.stained, _SAMPLING
        )
    candidates = to_candidates(proposals, bounds, tissue, networks)
    kinds = _classify_tissue(networks.tissue, image, tissue) if networks.tissue else None
    appearance = describe(pixels, Traced(step))
    return Observations(mpp, tissue, candidates, appearance, kinds, architecture.normalised)


def _shrunk(image: tf.Tensor, factor: int) -> tf.Tensor:
    """As `View.coarser` has it."""
    means = tf.nn.avg_pool2d(tf.cast(_padded(image, factor), tf.float32), factor, factor, "VALID")
    rows, columns = tf.unstack(tf.maximum((tf.shape(image)[:2] + factor // 2) // factor, 1))
    return tf.cast(tf.round(means[0, :rows, :columns]), tf.uint8)


def _padded(image: tf.Tensor, stride: int) -> tf.Tensor:
    return PadToStride(stride, autocast=False)(image[None])


def _segment(runner: Runner, image: tf.Tensor, bounds: Box) -> Segmentation:
    masks = draw_masks(runner, _SAMPLING.samples, _SAMPLING.seed)
    padded = Traced(_padded(image, runner.architecture.stride))
    rows, columns = (side // UNET_STRIDE for side in padded.shape[1:3])
    if runner.architecture.samples_by_position:
        prepared = runner.run("prepare", image=padded)["prepared"]
        doubtful = runner.run(
            "find_doubt", prepared=prepared, inner=np.stack([0, 0, columns, rows])
        )
        sites = doubtful["sites"]
        sampled = runner.run("sample_sites", features=doubtful["features"], kept=masks)
        maps = np.stack([sampled[name] for name in MAP_NAMES])
    else:
        sites = np.arange(rows * columns, like=padded)
        sampled = runner.run("sample_everywhere", image=padded, kept=masks)
        maps = maps_by_position(sampled, runner.architecture)

    row, column, width = sites // columns, sites % columns, positions_along(bounds.right)
    inside = np.flatnonzero((row < positions_along(bounds.bottom)) & (column < width))
    return Segmentation(
        box=bounds,
        positions=(row * width + column)[inside],
        maps=np.take(maps.reshape(len(MAP_NAMES), -1, UNET_STRIDE**2), inside, axis=1),
        score=sampled["score"].reshape(-1)[inside],
        score_draws=np.take(sampled["score_draws"].reshape(len(masks), -1), inside, axis=1),
    )


def _classify_tissue(runner: Runner, image: tf.Tensor, tissue: TissuePixels) -> TissueKinds:
    padded = Traced(_padded(_shrunk(image, TISSUE_SHRINK), runner.architecture.stride))
    prepared = runner.run("prepare", image=padded)["prepared"]
    features = runner.run("trunk", prepared=prepared)["features"][0]
    has_tissue = tissue.searched_grid(TISSUE_STRIDE)
    places = np.flatnonzero(has_tissue)
    rows, columns = places // has_tissue.shape[1], places % has_tissue.shape[1]
    masks = draw_masks(runner, _SAMPLING.samples, _SAMPLING.seed)
    answers = answer(runner, features[rows, columns], rows, columns, masks)
    return kinds_of(answers, has_tissue, runner)
