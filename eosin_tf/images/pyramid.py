"""Hold a slide's coarse levels against its finest. One that lacks tissue would hide it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from eosin_tf.errors import reading
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.halving import with_half_level
from eosin_tf.images.source import Level, Source, Tiles
from eosin_tf.images.view import View
from eosin_tf.progress import log
from eosin_tf.threads import in_parallel

_SPACING_UM, _SAMPLE_UM = 400, 32  # One sample of the finest level in each square of a grid.
_COARSEST_USED_UM = 8.5  # Counting reads no level with larger pixels.
_LIGHTEST_TISSUE = 0.15  # A tile with less than this share of the heaviest one's bytes is glass.
_BLANK_SPREAD, _LEAST_DIFFERENCE = 2, 12  # In 8-bit levels of green, which both dyes absorb.


def lacks_tiles(coarse: Tiles, finest: Tiles) -> bool:
    """Whether a level has an empty tile where the finest has none."""
    rows, columns = np.nonzero(finest.stored_bytes)
    corners = np.column_stack([columns, rows]) * finest.size
    centres = (corners + np.minimum(corners + finest.size, finest.bounds.size)) / 2
    in_coarse = centres / finest.bounds.size * coarse.bounds.size
    columns, rows = (in_coarse // coarse.size).astype(int).T
    return not coarse.stored_bytes[rows, columns].all()


def with_sound_levels(source: Source, mpp: float) -> Source:
    """The source without the levels that are blank where samples of its finest show something.

    Args:
        source: Any image.
        mpp: Its pixel size, in µm.
    """
    finest, *coarser = source.levels
    # A view keeps the tiles that it has decoded, and many samples fall into each.
    plain = replace(source, to_srgb=None)
    views = [
        View(replace(plain, levels=[finest, level]), mpp, mpp * level.downsample)
        for level in coarser
        if level.is_stored and level.downsample * mpp <= _COARSEST_USED_UM
    ]
    if not views:
        return source
    with reading(source.path, "an image"):
        found = in_parallel(partial(_blank_levels, finest, views), list(_samples(finest, mpp)))
        unsound = set().union(*found)
    if not unsound:
        return source
    log.warning(
        "%s: its overview lacks tissue, so finer levels are read in its place.", source.path
    )
    sound = [level for level in source.levels if level.downsample not in unsound]
    return with_half_level(replace(source, levels=sound))


def _samples(finest: Level, mpp: float) -> Iterator[Box]:
    reach = round(_SAMPLE_UM / 2 / mpp)
    for box in _likeliest_tissue(finest, round(_SPACING_UM / mpp)):
        x, y = (box.left + box.right) // 2, (box.top + box.bottom) // 2
        yield Box(x, y, x, y).grown(reach).clipped(finest.bounds)


def _likeliest_tissue(finest: Level, spacing: int) -> Iterator[Box]:
    """Each square of a grid or, where the file tells, the tile in it that compresses worst."""
    if finest.tiles is None:
        yield from finest.bounds.pieces(spacing)
        return
    stored_bytes, (width, height) = finest.tiles.stored_bytes, finest.tiles.size
    least = _LIGHTEST_TISSUE * stored_bytes.max()
    for square in bounds_of(stored_bytes).pieces(max(spacing // max(width, height), 1)):
        sizes = stored_bytes[square.slices]
        if sizes.max() >= least:
            row, column = divmod(int(sizes.argmax()), sizes.shape[1])
            left, top = (square.left + column) * width, (square.top + row) * height
            yield Box(left, top, left + width, top + height).clipped(finest.bounds)


def _blank_levels(finest: Level, views: list[View], sample: Box) -> set[float]:
    """The downsamples of the views that do not show what the finest level does."""
    fine = finest.read(sample)[..., 1]
    blank: set[float] = set()
    if fine.std() <= _BLANK_SPREAD:
        return blank
    for view in views:
        box = sample.scaled(1 / view.scale).clipped(view.bounds)
        if box.area:
            coarse = view.read(box)[..., 1]
            differs = abs(coarse.mean() - fine.mean()) > _LEAST_DIFFERENCE
            if differs and coarse.std() <= _BLANK_SPREAD:
                blank.add(view.scale)
    return blank
