"""Training in bfloat16, which takes a third less time on processors that have it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf

from eosin_tf.network.architecture import Architecture

_OPTION = "auto_mixed_precision_onednn_bfloat16"
_CPU_INFO = Path("/proc/cpuinfo")


@contextmanager
def training_precision(architecture: Architecture) -> Iterator[None]:
    """Graphs that run within this convolve in bfloat16, where that suits. Weights stay float32.

    Only a ResNet does: the other networks normalise their input in the graph, which needs float32.
    """
    has_bfloat16 = _CPU_INFO.exists() and "avx512_bf16" in _CPU_INFO.read_text()
    before = tf.config.optimizer.get_experimental_options().get(_OPTION, False)
    is_wanted = has_bfloat16 and architecture.block == "resnet"
    tf.config.optimizer.set_experimental_options({_OPTION: is_wanted})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({_OPTION: before})
