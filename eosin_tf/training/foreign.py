"""Pictures that are no H&E section of tissue, so that the networks can learn to doubt them."""

import cv2
import numpy as np

from eosin_tf.training.augment import restain

_SWAPS = ([0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1])  # None leaves green in its place.
_DRAWN_SHARE = 0.5
_PALETTE = 24  # The number of tissue colours that one drawn picture takes.


def make_foreign(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """From a square crop of tissue, something of its size in which nobody could count."""
    spoilt = (_defocus, _swap_colours, _magnify, _invert, _scramble, _shrink, _remap, _remap)
    drawn = (_walls, _walls, _heap, _heap, _clouds, _fibres)
    kinds = drawn if random.random() < _DRAWN_SHARE else spoilt
    return np.ascontiguousarray(kinds[random.integers(len(kinds))](image, random))


def _defocus(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), random.uniform(3, 6))


def _swap_colours(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return image[..., _SWAPS[random.integers(len(_SWAPS))]]


def _magnify(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    part = int(len(image) / random.uniform(4, 7))
    large = cv2.resize(image[:part, :part], image.shape[:2], interpolation=cv2.INTER_CUBIC)
    return cv2.addWeighted(large, 3, cv2.GaussianBlur(large, (0, 0), 2), -2, 0)


def _shrink(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A mosaic of tiny copies, each turned at random."""
    side, copies = len(image), int(random.integers(4, 7))
    small = cv2.resize(image, (side // copies + 1,) * 2, interpolation=cv2.INTER_AREA)
    turns = random.integers(4, size=(copies, copies))
    mosaic = np.vstack([np.hstack([np.rot90(small, turn) for turn in row]) for row in turns])
    return mosaic[:side, :side]


def _remap(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A scanner's real grain in shapes that no tissue has: each dye follows the shade in a wave."""
    shade = cv2.equalizeHist(cv2.GaussianBlur(image[..., 1], (0, 0), random.uniform(0.5, 2)))
    levels = np.linspace(0, 2 * np.pi, 256)
    density = np.zeros((256, 3))
    for _ in range(2):
        wave = np.sin(random.uniform(0.6, 1.8) * levels + random.uniform(0, 2 * np.pi))
        density += _dye(0.4 + random.uniform(0.1, 0.4) * wave, random)
    return _on_glass(density[shade.astype(int)], random)


def _invert(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Pale where it was dark, in the same colours."""
    low, high = np.percentile(image[::4, ::4], [2, 98], axis=(0, 1))
    return np.asarray(np.clip(low + high - image, 0, 255).astype(np.uint8))


def _scramble(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The same colours and grain, without any shape."""
    noise = np.fft.rfft2(random.standard_normal(image.shape[:2]))
    phases = noise / np.abs(noise)
    phases[0, 0] = 1
    spectrum = np.fft.rfft2(image, axes=(0, 1)) * phases[..., None]
    return np.fft.irfft2(spectrum, image.shape[:2], (0, 1)).clip(0, 255).astype(np.uint8)


def _noise(side: int, scale: float, random: np.random.Generator) -> np.ndarray:
    coarse = random.standard_normal((int(side / scale) + 2,) * 2, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _dye(amount: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A map of amounts, as the density of a random mixture of both dyes."""
    purple = restain(np.array([[[170, 110, 180]]], np.uint8), random.uniform(0.1, 1.9, 3))
    return np.asarray(np.maximum(amount, 0)[..., None] * -np.log((purple[0] + 1.0) / 256))


def _on_glass(density: np.ndarray, random: np.random.Generator) -> np.ndarray:
    light = 245 * np.exp(-density) + random.normal(0, 2, density.shape)
    return cv2.GaussianBlur(light.clip(0, 255).astype(np.uint8), (0, 0), random.uniform(0.5, 1))


def _clouds(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Stained matter without cells."""
    layers = [_noise(len(image), random.uniform(3, 20), random) for _ in range(2)]
    return _on_glass(np.add(*(_dye(0.4 + 0.4 * layer, random) for layer in layers)), random)


def _palette(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`[colour, 3]` of densities: the tissue's own, or a few mixtures of the dyes."""
    if random.random() < 0.5:
        pixels = image[tuple(random.integers(len(image), size=(2, _PALETTE)))]
        return np.asarray(np.maximum(-np.log((pixels + 1.0) / 246), 0))
    dyes = np.array([_dye(random.uniform(0, 1.6, 1), random)[0] for _ in range(3)])
    return np.asarray(
        dyes[random.integers(3, size=_PALETTE)] * random.uniform(0.6, 1.2, (_PALETTE, 1))
    )


def _grainy(density: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With mottling at two scales, so that flatness alone does not give a drawing away."""
    side = len(density)
    fine, coarse = (_noise(side, random.uniform(*scales), random) for scales in ((1, 4), (5, 25)))
    mottling = np.exp(random.uniform(0, 0.35) * fine + random.uniform(0, 0.3) * coarse)
    return _on_glass(density * mottling[..., None], random)


def _heap(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Grains that lie over one another, like starch, droplets or debris."""
    side, usual_radius = len(image), np.exp(random.uniform(np.log(3), np.log(16)))
    count = int(random.uniform(0.1, 0.8) * (side / usual_radius) ** 2) + 3
    radii = usual_radius * np.exp(random.uniform(0.1, 0.6) * random.standard_normal(count))
    widths = radii * random.uniform(random.uniform(0.3, 1), 1, count)
    grains = np.column_stack([random.uniform(0, side, (count, 2)), radii + 1, widths + 1])
    colours, rim = np.zeros((side, side), np.uint8), int(random.integers(3))
    for number, (x, y, radius, width) in enumerate(grains.astype(int).tolist()):
        shape = ((x, y), (radius, width), 37 * number, 0, 360)
        cv2.ellipse(colours, *shape, 2 + number % (_PALETTE - 2), cv2.FILLED)
        if rim:
            cv2.ellipse(colours, *shape, 1, rim)
    return _grainy(_palette(image, random)[colours], random)


def _fibres(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Tangled threads, like gauze or fungus."""
    side = len(image)
    colours = np.zeros((side, side), np.uint8)
    for number in range(int(random.uniform(0.1, 0.5) * side)):
        headings = random.uniform(0, 2 * np.pi) + random.normal(0, 0.25, 16).cumsum()
        steps = side / 16 * np.column_stack([np.cos(headings), np.sin(headings)])
        path = (random.uniform(0, side, 2) + steps.cumsum(0)).astype(np.int32)
        cv2.polylines(
            colours, [path], False, 1 + number % (_PALETTE - 1), int(random.integers(1, 6))
        )
    return _grainy(_palette(image, random)[colours], random)


def _walls(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Large walled compartments with globules in them, as food in a biopsy has."""
    side = len(image)
    seeds = np.ones((side, side), np.uint8)
    count = max(int((side / random.uniform(14, 70)) ** 2), 3)
    seeds[tuple(random.integers(side, size=(2, count)))] = 0
    _, cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    thickness = np.ones((random.integers(2, 8),) * 2, np.uint8)
    walls = cv2.morphologyEx(cells.astype(np.float32), cv2.MORPH_GRADIENT, thickness) > 0
    filling = random.uniform(0, 1) * random.uniform(0.5, 1, cells.max() + 1)[cells]
    globules = _noise(side, random.uniform(2, 12), random) > random.uniform(-0.5, 1.2)
    inside = _dye(filling, random) + _dye(globules * random.uniform(0, 1.5), random)
    wall = _dye(np.full(walls.shape, random.uniform(0, 1.5)), random)
    return _grainy(np.where(walls[..., None], wall, inside), random)
