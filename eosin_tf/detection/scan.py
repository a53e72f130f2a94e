"""Run a model's networks over an image, for `analyse`, validation and `evaluate` alike."""

import math
from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.appearance import Appearance, describe_core
from eosin_tf.detection.candidates import Candidates, outline_candidates
from eosin_tf.detection.crowding import rough_logits, with_crowding
from eosin_tf.detection.epithelium import TissueKinds, classify_tissue
from eosin_tf.detection.maps import MapPiece, Maps
from eosin_tf.detection.proposals import Proposals, find_proposals, without_twins
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.second_look import look_again
from eosin_tf.detection.segmenter import halo_for, segment, usual_tile
from eosin_tf.detection.tiles import Tile, over_tiles
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissueMask, TissuePixels, find_tissue
from eosin_tf.detection.whitening import COLOUR_BLOCK, COLOUR_REACH
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.view import View
from eosin_tf.inference.logistic import logit
from eosin_tf.inference.networks import Networks

_LARGE_MM2 = 2  # Beside so much tissue, loading the networks anew costs little.


@dataclass(frozen=True)
class Observations:
    """What the networks saw in an image: all that its count and its trust rest on.

    Attributes:
        mpp: The size of the scanned pixels.
        kinds: None for a model without a tissue network.
        is_normalised: Whether light and the strength of the stain cancel in the UNet's input.
    """

    mpp: float
    tissue: TissuePixels
    candidates: Candidates
    appearance: Appearance
    kinds: TissueKinds | None
    is_normalised: bool


@dataclass(frozen=True)
class Scan(Observations):
    """The same, with the image and its maps."""

    tissue: TissueMask
    view: View
    maps: Maps


def scan(view: View, tissue: TissueMask, networks: Networks, sampling: Sampling) -> Scan:
    """Sample all of a picture, or the tissue of a slide, and find the candidates on tissue."""
    architecture, is_slide = networks.segmenter.architecture, view.source.is_slide

    def examine(tile: Tile) -> tuple[Box, Proposals, MapPiece, Appearance]:
        def on_own_tissue(points: np.ndarray) -> np.ndarray:
            return np.asarray(tile.core.holds(points) & tissue.searched[tissue.mask_pixels(points)])

        segmentation = segment(networks.segmenter, tile, sampling, tissue if is_slide else None)
        proposals = find_proposals(segmentation, architecture.has_centres, on_own_tissue)
        if networks.second_look:
            corner = np.array(tile.box[:2])
            is_tissue = tissue.stained[tile.box.scaled(1 / MASK_DOWNSAMPLE).slices]
            proposals = look_again(
                networks.second_look, proposals, tile.pixels, corner, is_tissue, sampling
            )
        piece = MapPiece.cut(segmentation, tile.core)
        appearance = describe_core(tile.pixels, tile.core.within(tile.box), view.step)
        return tile.core, proposals, piece, appearance

    found, maps, appearance = [], Maps(view.bounds), Appearance.unseen(view.bounds)
    side = sampling.tile or usual_tile(architecture)
    tiles = over_tiles(view, examine, side, _halo(networks), tissue.wanted_in(view))
    for core, proposals, piece, core_appearance in tiles:
        found.append(proposals)
        maps.add(piece)
        appearance.paste(core_appearance, core)
    is_large = tissue.area_mm2 > _LARGE_MM2
    if is_large:
        networks.free_memory()
    kinds = classify_tissue(view, tissue, networks.tissue, sampling) if networks.tissue else None
    if is_large:
        networks.free_memory()
    proposals = Proposals.concatenate(found or [Proposals.none()])
    row_by_row = np.lexsort(proposals.peaks.T)  # The same order, whatever the tiling was.
    candidates = to_candidates(proposals[row_by_row], view.bounds, tissue, networks)
    return Scan(
        view.mpp, tissue, candidates, appearance, kinds, architecture.normalised, view, maps
    )


def to_candidates(
    proposals: Proposals, bounds: Box, tissue: TissuePixels, networks: Networks
) -> Candidates:
    """The steps that need all of an image's proposals, row by row."""
    # The other kind of second look has learnt to pass over a cell's twin, and is calibrated so.
    if not networks.second_look or not networks.second_look.architecture.takes_whitened_crops:
        return outline_candidates(proposals, bounds)
    merit = rough_logits(logit(proposals.score_draws.mean(1)), proposals.scores)
    return with_crowding(outline_candidates(without_twins(proposals, merit), bounds), tissue)


def _halo(networks: Networks) -> int:
    """The context that a tile needs around its core, in pixels."""
    halo = halo_for(networks.segmenter.architecture)
    if networks.second_look and networks.second_look.architecture.takes_whitened_crops:
        return max(math.ceil(halo / COLOUR_BLOCK) * COLOUR_BLOCK, COLOUR_REACH)
    return halo


def scan_array(image: np.ndarray, mpp: float, networks: Networks, sampling: Sampling) -> Scan:
    """Scan pixels that are at the model's pixel size already."""
    view = View(Source.from_array(image), mpp, mpp)
    return scan(view, find_tissue(view), networks, sampling)
