"""Run a model's networks over an image, for `analyse`, validation and `evaluate` alike."""

import math
from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.appearance import FEATURES, describe
from eosin_tf.detection.candidates import CONTEXT, Candidates, find_candidates
from eosin_tf.detection.company import with_solitude
from eosin_tf.detection.epithelium import TissueKinds, classify_tissue
from eosin_tf.detection.maps import MapPiece, Maps
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.second_look import cut_crops, look_again
from eosin_tf.detection.segmenter import segment
from eosin_tf.detection.tiles import BLOCK, Tile, over_tiles
from eosin_tf.detection.tissue import Tissue, find_tissue
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.view import View
from eosin_tf.predictive.runner import Runner


@dataclass(frozen=True)
class Networks:
    """A model's networks, ready to run. `network.presets.Preset` says what each is for."""

    segmenter: Runner
    second_look: Runner | None = None
    tissue: Runner | None = None


@dataclass(frozen=True)
class Scan:
    """What the networks saw in an image.

    Attributes:
        appearance: `[rows, columns, feature]`: the `FEATURES` of each block.
        kinds: None for a model without a tissue network.
        is_normalised: Whether light and the strength of the stain cancel in the UNet's input.
    """

    view: View
    tissue: Tissue
    candidates: Candidates
    maps: Maps
    appearance: np.ndarray
    kinds: TissueKinds | None
    is_normalised: bool


def scan(view: View, tissue: Tissue, networks: Networks, sampling: Sampling) -> Scan:
    """Sample all of a picture, or the tissue of a slide, and find the candidates on tissue."""
    architecture = networks.segmenter.architecture
    halo = architecture.stride * math.ceil((architecture.reach + CONTEXT) / architecture.stride)

    def wanted(box: Box) -> bool:
        return not view.source.is_slide or tissue.touches(box)

    def examine(tile: Tile) -> tuple[Box, Candidates, MapPiece, np.ndarray]:
        segmentation = segment(networks.segmenter, tile.pixels, sampling)
        candidates, peaks = find_candidates(segmentation, tile, architecture.has_centres)
        on_tissue = tissue.searched[tissue.spots(candidates.centres)]
        candidates = candidates[on_tissue]
        if networks.second_look:
            crops = cut_crops(tile.pixels, peaks[on_tissue])
            candidates = look_again(networks.second_look, candidates, crops, sampling)
        features = describe(tile.pixels[tile.core.within(tile.box).slices])
        return tile.core, candidates, MapPiece.cut(segmentation, tile), features

    found, maps = [], Maps(view.bounds)
    blocks = view.bounds.scaled(1 / BLOCK)
    appearance = np.full((*blocks.shape, len(FEATURES)), np.nan, np.float32)
    for core, candidates, piece, features in over_tiles(view, examine, sampling.tile, halo, wanted):
        found.append(candidates)
        maps.add(piece)
        appearance[core.scaled(1 / BLOCK).slices] = features
    kinds = classify_tissue(view, tissue, networks.tissue, sampling) if networks.tissue else None
    candidates = Candidates.concatenate(found).in_reading_order()
    if networks.second_look:
        candidates = with_solitude(candidates)
    return Scan(view, tissue, candidates, maps, appearance, kinds, architecture.normalised)


def scan_array(image: np.ndarray, mpp: float, networks: Networks, sampling: Sampling) -> Scan:
    """Scan pixels that are at the model's pixel size already."""
    view = View(Source.from_array(image), mpp, mpp)
    return scan(view, find_tissue(view), networks, sampling)
