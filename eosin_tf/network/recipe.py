"""The settings of a training."""

from dataclasses import dataclass, replace

from eosin_tf.errors import check_choice, check_range
from eosin_tf.limits import MAX_SEED


@dataclass(frozen=True)
class Recipe:
    """Attributes are documented in docs/training.md."""

    steps: int = 6000
    batch: int = 24
    crop: int = 96
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    length_scale: float = 0.0
    augment: str = "strong"
    dice: float = 0.5
    paste: float = 0.1
    mine: float = 0.3
    tolerance: float = 0.7
    outliers: float = 0.04
    patience: int = 6
    validation: float = 0.25
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("augment", self.augment, ("paper", "strong"))
        for name, low, high in (
            ("steps", 1, 10**9),
            ("batch", 1, 4096),
            ("crop", 32, 1024),
            ("patience", 1, 1000),
            ("seed", 0, MAX_SEED),
        ):
            check_range(name, getattr(self, name), low, high, whole=True)
        for name, least, most in (
            ("learning_rate", 0, 1000),
            ("dice", 0, 10),
            ("paste", 0, 1),
            ("mine", 0, 0.5),
            ("tolerance", 0, 1),
            ("outliers", 0, 0.5),
            ("validation", 0.05, 0.5),
        ):
            check_range(name, getattr(self, name), least, most)


_PAPER = Recipe(
    steps=4000,
    batch=12,
    crop=128,
    weight_decay=0.0,
    length_scale=1.0,
    augment="paper",
    dice=0.0,
    paste=0.0,
    mine=0.0,
    tolerance=0.0,
    outliers=0.0,
)


def recipe_for(preset: str, fine_tuning: bool, **changes: object) -> Recipe:
    """The preset's recipe, with those `changes` that are not None."""
    recipe = Recipe() if preset == "default" else _PAPER
    if fine_tuning:
        recipe = replace(recipe, steps=recipe.steps // 2, learning_rate=recipe.learning_rate / 8)
    return replace(recipe, **{k: v for k, v in changes.items() if v is not None})  # type: ignore[arg-type]
