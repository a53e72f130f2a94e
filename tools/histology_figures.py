"""How well abscesses are measured. A step of `tools.figures`."""

from pathlib import Path

import numpy as np

import eosin_tf
from eosin_tf.network.presets import MODEL_MPP
from tools.shift_figures import healthy_field, plain_cells, spread_centres, with_cells
from tools.tables import PAGE, publish, table

_PACKED_PIXELS = 19  # Between the centres of cells that touch.


def abscesses(data: Path, work: Path) -> None:
    random, host, crops = np.random.default_rng(0), healthy_field(data), list(plain_cells(data))
    columns, lines = np.mgrid[-3:4, -3:4].reshape(2, -1)
    packed = _PACKED_PIXELS * np.column_stack([columns + lines / 2, lines * 0.87])
    packed = packed[np.argsort(np.hypot(*packed.T))] + len(host) / 2
    rows = []
    for number in (0, 6, 12, 24):
        chosen = [crops[index] for index in random.permutation(len(crops))[:number]]
        cluster, spread = (
            eosin_tf.analyse(with_cells(host, chosen, centres), MODEL_MPP).findings.histology
            for centres in (packed, spread_centres(random))
        )
        assert cluster and cluster.largest_abscess and spread and spread.largest_abscess
        rows.append([number, cluster.largest_abscess.value, spread.largest_abscess.value])
    header = ["Cells moved in", "Largest cluster, packed", "Spread evenly"]
    publish(PAGE, "abscesses", table(header, rows))
