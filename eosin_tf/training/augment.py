"""Changes to a crop that leave its cells what they are."""

import cv2
import numpy as np

from eosin_tf.labels.masks import UNKNOWN

# Optical density of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left.
_DYES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
MAX_ZOOM = 1.25


def place(
    image: np.ndarray,
    labels: np.ndarray,
    centre: np.ndarray,
    side: int,
    strong: bool,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Cut a square around `centre`, moving image and labels together.

    The paper's recipe gives the image itself, its mirror image or a quarter turn; the strong
    one gives all eight orientations, a tilt and a change of scale.
    """
    turns, mirror = (
        (random.integers(4), random.integers(2))
        if strong
        else ((0, 0), (0, 1), (1, 0))[random.integers(3)]
    )
    matrix = np.linalg.matrix_power([[0, -1], [1, 0]], turns) * [1 - 2 * mirror, 1]
    if strong and random.random() < 0.7:
        tilt = cv2.getRotationMatrix2D((0, 0), random.uniform(-45, 45), 1)[:, :2]
        matrix = tilt @ matrix * MAX_ZOOM ** random.uniform(-1, 0.8) * random.uniform(0.93, 1.07, 2)
    affine = np.column_stack([matrix, np.round(centre) - matrix @ [side // 2, side // 2]]).astype(
        float
    )
    inverse, size = cv2.WARP_INVERSE_MAP, (side, side)
    return (
        cv2.warpAffine(
            image, affine, size, flags=inverse | cv2.INTER_CUBIC, borderValue=(160,) * 3
        ),
        cv2.warpAffine(
            labels.astype(np.float32),
            affine,
            size,
            flags=inverse | cv2.INTER_NEAREST,
            borderValue=(UNKNOWN,),
        ).astype(np.int32),
    )


def restain(
    image: np.ndarray,
    amounts: np.ndarray,
    mixing: np.ndarray | float = 0.0,
    fog: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Scale each dye by `amounts`, let `mixing` change their hues, and add `fog` to the density."""
    matrix = np.linalg.inv(_DYES) @ np.diag(amounts) @ (_DYES + mixing)
    affine = np.column_stack([-matrix.T, np.log(256) - np.broadcast_to(fog, 3)])
    light = cv2.exp(cv2.transform(cv2.LUT(image, _DENSITY), affine))
    return cv2.convertScaleAbs(light, beta=-1)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    data = cv2.imencode(
        ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def rescan(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As if another lab had stained, scanned and compressed it."""
    if random.random() < 0.9:
        amounts = np.exp(random.normal(0, 0.2, 3) + random.normal(0, 0.15))
        image = restain(image, amounts, random.normal(0, 0.04, (3, 3)), random.normal(0, 0.03, 3))
    focus = random.random()
    if focus < 0.45:
        blurred = cv2.GaussianBlur(image, (5, 5), random.uniform(0.4, 1.0))
        sharpening = random.uniform(0.5, 2)
        image = (
            blurred
            if focus < 0.15
            else cv2.addWeighted(image, 1 + sharpening, blurred, -sharpening, 0)
        )
    return jpeg(image, int(random.integers(55, 95))) if random.random() < 0.3 else image


def estrange(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Make it something that nobody could count in: far out of focus, or not H&E."""
    if random.random() < 0.4:
        return cv2.GaussianBlur(image, (0, 0), random.uniform(2.5, 5))
    return image[..., random.choice([[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1]])]


def paste(
    image: np.ndarray,
    labels: np.ndarray,
    donor: np.ndarray,
    shape: np.ndarray,
    is_cell: bool,
    random: np.random.Generator,
) -> None:
    """Blend the `shape` of a small donor crop into free background, in place."""
    side = len(donor)
    top, left = random.integers(0, len(image) - side + 1, 2)
    window = np.s_[top : top + side, left : left + side]
    if labels[window][shape].any() or image[window][..., 1].mean() > 225:
        return
    # Half-way to the host's colours: a foreign stain must not give the cell away.
    tint = np.sqrt((image[window].mean((0, 1)) + 1) / (donor.mean((0, 1)) + 1))
    alpha = np.minimum(cv2.GaussianBlur(shape.astype(np.float32), (5, 5), 0.9) * 1.3, 1)[..., None]
    image[window] = np.minimum(alpha * donor * tint + (1 - alpha) * image[window], 255)
    if is_cell:
        labels[window][shape] = labels.max() + 1
