"""A field anywhere on a slide that has been counted, for the review app."""

from contextlib import suppress

from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.maps import MapPiece, Maps
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.segmenter import segment
from eosin_tf.detection.tiles import Tile
from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.model.loading import Model, load_model
from eosin_tf.pipeline.pictures import photograph, take_layers
from eosin_tf.result.pictures import Pane
from eosin_tf.result.summary import Summary


def redraw_pane(slide: Source, summary: Summary, model_folder: str, extent: Box) -> Pane:
    """A part of the slide, with its maps drawn anew if the model that counted is at hand.

    Args:
        slide: The image that was counted.
        summary: Of its result.
        model_folder: Where the model lay then.
        extent: In the slide's pixels.
    """
    model = _find_model(model_folder, summary.model_hash)
    view = View(slide, summary.mpp, model.mpp if model else summary.mpp)
    tissue = photograph(view, extent)
    if model is None:
        return Pane(tissue, {})
    blocks = extent.scaled(1 / view.scale / BLOCK).grown(1)
    box = blocks.scaled(BLOCK).clipped(view.bounds)
    tile = Tile(box, box, view.read(box))
    sampling = Sampling(summary.samples, summary.seed)
    segmentation = segment(load_networks(model).segmenter, tile, sampling)
    maps = Maps(view.bounds)
    maps.add(MapPiece.cut(segmentation, box))
    return Pane(tissue, take_layers(view, maps, extent))


def _find_model(folder: str, model_hash: str) -> Model | None:
    for name in (folder, "default"):
        with suppress(UserError):
            model = load_model(name)
            if model.hash == model_hash:
                return model
    return None
