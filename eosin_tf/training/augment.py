"""Changes to a crop's pixels that leave its cells what they are."""

import cv2
import numpy as np
import simplejpeg

from eosin_tf.detection.appearance import DENSITY

# Optical density of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left.
_DYES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])
_UNMIX = np.linalg.inv(_DYES)
# The shares of crops that get each change:
_RETINTED, _BLURRED, _SHARPENED, _WEAKENED, _COMPRESSED = 0.5, 0.22, 0.2, 0.25, 0.35
# JPEG and blur dull small red spots, so a network that is taught plainly counts too few.
_DULLED_CELL_WEIGHT = 1.35
_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
_FROM_YCBCR = np.linalg.inv(_TO_YCBCR)
_BRIGHTEST_HOST = 225  # Cells are not pasted onto anything brighter: it is glass.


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


def imitate_lab(image: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """As if another lab had stained, lit, focused and compressed it.

    Returns:
        The image, and the weight that the eosinophils in it should have in the loss.
    """
    amounts = np.exp(random.normal(0, 0.22, 3) + random.normal(-0.05, 0.22))
    image = restain(image, amounts, random.normal(0, 0.04, (3, 3)), random.normal(0.03, 0.1))
    if random.random() < _RETINTED:
        image = retint(image, random.normal(0, 0.22), np.exp(random.normal(-0.1, 0.25)))
    focus = random.random()
    if focus < _BLURRED + _SHARPENED:
        blurred = cv2.GaussianBlur(image, (5, 5), random.uniform(0.4, 1.1))
        gain = -1.0 if focus < _BLURRED else random.uniform(0.3, 1.5)
        image = cv2.addWeighted(image, 1 + gain, blurred, -gain, 0)
    cell_weight = _DULLED_CELL_WEIGHT if focus < _BLURRED else 1.0
    if random.random() < _COMPRESSED:
        image = jpeg(image, int(random.integers(60, 91)))
        cell_weight *= _DULLED_CELL_WEIGHT
    if random.random() < _WEAKENED:
        image = _weaken(image, random)
    return image, cell_weight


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
