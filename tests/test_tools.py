import shutil

import numpy as np
from PIL import Image

from eosin_tf.labels.datasets import Reading, find_examples
from tools.convert_lizard import convert_lizard
from tools.whole_cells import grow


def test_converter_reproduces_the_shared_mask(real_data, tmp_path):
    (tmp_path / "published").mkdir()
    shutil.copy(
        next((real_data / "lizard/train/images").glob("consep_8.*")), tmp_path / "published"
    )
    convert_lizard(tmp_path / "published", real_data / "lizard/original", tmp_path / "out")
    (example,) = find_examples([tmp_path / "out"], Reading())
    ours, shared = (
        np.asarray(Image.open(path))
        for path in (example.labels, real_data / "lizard/train/masks/consep_8.png")
    )
    np.testing.assert_array_equal(ours > 0, shared > 0)
    assert ours.max() == 17


def test_a_nucleus_grows_into_its_granules_only():
    image, labels = np.full((60, 60, 3), (190, 150, 200), np.uint8), np.zeros((60, 60), np.uint16)
    image[26:34, 32:38] = (200, 60, 130)
    labels[26:34, 26:32] = 1
    grown = grow(image, labels)
    assert grown[30, 26:37].all() and not grown[30, :22].any() and not grown[30, 41:].any()
