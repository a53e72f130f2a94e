"""A drawn stand-in for squamous epithelium. Figures on it are no evidence of accuracy."""

import cv2
import numpy as np

_CYTOPLASM, _NUCLEUS, _GRANULES = (196, 146, 200), (88, 52, 132), (198, 66, 132)
_RED_CELL = (222, 74, 112)


def synthetic_tissue(
    side: int, cells: int, seed: int = 0, red_cells: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A square picture at 0.5 µm per pixel with up to `cells` eosinophils, and their labels."""
    random = np.random.default_rng(seed)

    def noise(scale: float) -> np.ndarray:
        field = cv2.GaussianBlur(random.standard_normal((side, side), np.float32), (0, 0), scale)
        return np.asarray(field / field.std())[..., None]

    def ellipse(
        canvas: np.ndarray, centre: np.ndarray, radii: np.ndarray, colour: tuple[float, ...]
    ) -> None:
        cv2.ellipse(
            canvas, (centre.tolist(), (2 * radii).tolist(), random.uniform(0, 180)), colour, -1
        )

    image = np.full((side, side, 3), _CYTOPLASM, np.float32) + noise(12) * np.array(
        [5, 8, 4], np.float32
    )
    image += (np.abs(noise(7)) < 0.09) * np.array([18, 30, 16], np.float32)
    labels = np.zeros((side, side), np.int32)
    places = np.mgrid[16 : side - 12 : 28, 16 : side - 12 : 28].reshape(2, -1).T
    places = random.permutation(places + random.uniform(-5, 5, places.shape))
    for number, centre in enumerate(places[: max(cells, len(places) * 2 // 3)], 1):
        if number > cells:
            ellipse(
                image,
                centre,
                random.uniform(4.5, 8, 2),
                tuple(_NUCLEUS + random.uniform(-12, 30, 1)),
            )
            continue
        radii = random.uniform(7, 8.5) * np.ones(2)
        ellipse(image, centre, radii, _GRANULES)
        ellipse(labels, centre, radii, (number,))
        axis = np.exp(1j * random.uniform(0, 2 * np.pi))
        for lobe in (axis * (2 + 3j), axis * (2 - 3j)):
            ellipse(
                image, centre + [lobe.real, lobe.imag], random.uniform(2.4, 3.2, 2), (76, 30, 108)
            )
    for centre in random.uniform(0, side, (red_cells, 2)):
        ellipse(image, centre, random.uniform(3.5, 6.5, 2), _RED_CELL)
    image = cv2.GaussianBlur(image, (0, 0), 0.7) + noise(0.8) * np.array([7, 9, 6], np.float32)
    return np.clip(image, 0, 255).astype(np.uint8), labels
