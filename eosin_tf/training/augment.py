"""Changes to a crop's pixels that leave its cells what they are."""

from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg

from eosin_tf.detection.appearance import DENSITY

# Optical density of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left.
_DYES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])
_UNMIX = np.linalg.inv(_DYES)
# In scans the two are more alike than that.
_SCANNED_DYES = np.array([[0.61, 0.70, 0.37], [0.34, 0.86, 0.38]])
_GLASS = 243
_RETINTED = 0.5  # The share of crops whose hues are turned.
# Labs differ most in their haematoxylin, and many use half as much as the training slides have.
_LESS_HAEMATOXYLIN = 0.35
# These changes hide what marks an eosinophil, so a network that is taught plainly counts too few.
_MILD_CELL_WEIGHT, _SPOILT_CELL_WEIGHT = 1.25, 1.5
_JPEG_BLOCK = 16
_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
_FROM_YCBCR = np.linalg.inv(_TO_YCBCR)
_BRIGHTEST_HOST = 225  # Cells are not pasted onto anything brighter: it is glass.
MOVED_RADII = (9, 14)  # In pixels.


@dataclass(frozen=True)
class Harshness:
    """How far `imitate_lab` goes.

    Attributes:
        jitter: Scales the changes of hue.
        weakened: The share of images that get weak eosin, and again that get faint.
        blurred: The share that are blurred, and again that are sharpened.
        most_blur: In pixels, as `most_gain` is the strongest sharpening.
        compressed: The share that go through JPEG, with `least_quality` or better.
    """

    jitter: float
    weakened: float
    blurred: float
    most_blur: float
    most_gain: float
    compressed: float
    least_quality: int


HARSH = Harshness(1, 0.15, 0.21, most_blur=1.4, most_gain=1.8, compressed=0.5, least_quality=55)
# More would hide what tells a neutrophil's granules from an eosinophil's.
MILD = Harshness(0.35, 0.08, 0.12, most_blur=1.1, most_gain=1.2, compressed=0.35, least_quality=65)


def restain(
    image: np.ndarray,
    amounts: np.ndarray,
    mixing: np.ndarray | float = 0.0,
    fog: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Scale each dye by `amounts`, let `mixing` change their hues, and add `fog` to the density."""
    matrix = (_UNMIX * amounts) @ (_DYES + mixing)
    affine = np.empty((3, 4))
    affine[:, :3], affine[:, 3] = -matrix.T, np.log(256) - fog
    light = cv2.exp(cv2.transform(cv2.LUT(image, DENSITY), affine))
    return cv2.convertScaleAbs(light, beta=-1)


def retint(image: np.ndarray, angle: float, saturation: float) -> np.ndarray:
    """Turn its hues by an angle in radians and scale their strength, as a camera's profile does."""
    cos, sin = saturation * np.cos(angle), saturation * np.sin(angle)
    turn = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    return cv2.transform(image, _FROM_YCBCR @ turn @ _TO_YCBCR)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    """Through JPEG with colour at half resolution, as cameras and most exports save it."""
    data = simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, colorsubsampling="420")
    return np.asarray(simplejpeg.decode_jpeg(data))


def weaken_a_dye(image: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Scale haematoxylin and eosin by two `amounts`, along the colours that they have in scans."""
    dyes = np.vstack([_SCANNED_DYES, np.cross(*_SCANNED_DYES)])
    matrix = (np.linalg.inv(dyes) * [*amounts, 1]) @ dyes
    density = cv2.LUT(image, DENSITY - DENSITY[_GLASS])
    return cv2.convertScaleAbs(cv2.exp(cv2.transform(density, -matrix.T)), alpha=_GLASS)


def sharpen(image: np.ndarray, radius: float, gain: float) -> np.ndarray:
    """An unsharp mask. `radius` is the standard deviation of its blur, in pixels."""
    blurred = cv2.GaussianBlur(image, (0, 0), radius)
    return cv2.addWeighted(image, 1 + gain, blurred, -gain, 0)


def imitate_lab(
    image: np.ndarray, random: np.random.Generator, harshness: Harshness = HARSH
) -> tuple[np.ndarray, float]:
    """As if another lab had stained, lit, focused and compressed it.

    Args:
        image: uint8 RGB.
        random: Decides which changes it gets, and how strongly.
        harshness: Their shares and limits.

    Returns:
        The image, and the weight that the eosinophils in it should have in the loss.
    """
    image = _recolour(image, random, harshness.jitter)
    cell_weight, dye, focus = 1.0, random.random(), random.random()
    if dye < _LESS_HAEMATOXYLIN:
        amounts = [random.uniform(0.2, 0.8), random.uniform(0.9, 1.4)]
        image = weaken_a_dye(image, np.array(amounts))
    elif dye < _LESS_HAEMATOXYLIN + harshness.weakened:
        image = weaken_a_dye(image, np.array([1, random.uniform(0.25, 0.7)]))
        cell_weight *= _SPOILT_CELL_WEIGHT
    if focus < harshness.blurred:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, harshness.most_blur))
        cell_weight *= _MILD_CELL_WEIGHT
    elif focus < 2 * harshness.blurred:
        image = sharpen(image, random.uniform(0.6, 2.4), random.uniform(0.3, harshness.most_gain))
        cell_weight *= _SPOILT_CELL_WEIGHT
    if random.random() < harshness.weakened:
        image = _weaken(image, random)
    if random.random() < harshness.compressed:
        top, left = random.integers(_JPEG_BLOCK, size=2).tolist()  # Its grid may lie anywhere.
        shifted = cv2.copyMakeBorder(image, top, 0, left, 0, cv2.BORDER_REFLECT)
        image = jpeg(shifted, int(random.integers(harshness.least_quality, 92)))[top:, left:]
        cell_weight *= _MILD_CELL_WEIGHT
    return np.ascontiguousarray(image), cell_weight


def _recolour(image: np.ndarray, random: np.random.Generator, jitter: float) -> np.ndarray:
    amounts = np.exp(random.normal(0, 0.22 * jitter, 3) + random.normal(-0.05, 0.22))
    mixing = random.normal(0, 0.04 * jitter, (3, 3))
    image = restain(image, amounts, mixing, fog=random.normal(0.03, 0.1))
    if random.random() < _RETINTED:
        saturation = np.exp(jitter * random.normal(-0.1, 0.25))
        image = retint(image, random.normal(0, 0.22 * jitter), saturation)
    return image


def _weaken(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Fade it, wash it out or underexpose it, which leaves few grey levels."""
    strength, kind = random.uniform(0.25, 0.7), random.integers(5)
    if kind < 2:
        return restain(image, np.full(3, strength))
    veil = 245 * (1 - strength) if kind < 4 else 0
    return cv2.convertScaleAbs(image, alpha=strength, beta=veil)


def in_one_hue(image: np.ndarray) -> np.ndarray:
    """Its shades, all in its mean colour."""
    colour = np.array(cv2.mean(image)[:3]) + 1
    return cv2.transform(image, np.outer(colour, np.ones(3)) / colour.sum())


def moved_disc(side: int, random: np.random.Generator) -> np.ndarray:
    """Boolean `[side, side]`: what an object in the middle takes along when it is moved."""
    distances = np.hypot(*(np.indices((side, side)) - side // 2))
    return np.asarray(distances <= random.uniform(*MOVED_RADII))


def blend(image: np.ndarray, donor: np.ndarray, shape: np.ndarray, corner: np.ndarray) -> bool:
    """Blend the boolean `shape` of a small donor crop into the image in place, unless on glass."""
    left, top = corner
    host = image[top : top + len(donor), left : left + len(donor)]
    host_colour, donor_colour = (np.array(cv2.mean(pixels)[:3]) for pixels in (host, donor))
    if host_colour[1] > _BRIGHTEST_HOST:
        return False
    # Half-way to the host's colours: a foreign stain must not give the cell away.
    tint = np.sqrt((host_colour + 1) / (donor_colour + 1))
    alpha = np.minimum(cv2.GaussianBlur(shape.astype(np.float32), (5, 5), 0.9) * 1.3, 1)[..., None]
    host[:] = np.minimum(alpha * donor * tint + (1 - alpha) * host, 255)
    return True
