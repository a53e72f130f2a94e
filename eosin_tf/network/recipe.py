"""The settings of a training."""

from dataclasses import dataclass

from eosin_tf.errors import check_choice, check_range
from eosin_tf.limits import MAX_SEED

_WHOLE_RANGES = {
    "steps": (1, 10**9),
    "batch": (1, 4096),
    "crop": (32, 1024),
    "patience": (1, 1000),
    "seed": (0, MAX_SEED),
}
_RANGES = {
    "learning_rate": (0, 1000),
    "dice": (0, 10),
    "paste": (0, 1),
    "mine": (0, 0.5),
    "tolerance": (0, 1),
    "outliers": (0, 0.5),
    "validation": (0.05, 0.5),
}


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each setting. The defaults are the paper's plain recipe."""

    steps: int = 4000
    batch: int = 12
    crop: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    length_scale: float = 1.0
    augment: str = "paper"
    dice: float = 0.0
    paste: float = 0.0
    mine: float = 0.0
    tolerance: float = 0.0
    outliers: float = 0.0
    patience: int = 6
    validation: float = 0.25
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("augment", self.augment, ("paper", "strong"))
        for name, (low, high) in _WHOLE_RANGES.items():
            check_range(name, getattr(self, name), low, high, whole=True)
        for name, (least, most) in _RANGES.items():
            check_range(name, getattr(self, name), least, most)
