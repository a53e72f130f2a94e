"""Named designs. A model stores its own architectures, so a preset may change between releases."""

from dataclasses import dataclass, replace

from eosin_tf.errors import check_choice, check_range
from eosin_tf.network.architecture import CROP, Architecture
from eosin_tf.network.recipe import Recipe

MODEL_MPP = 0.5  # New models find cells at this pixel size.
TISSUE_SHRINK = 2  # The tissue network sees pixels this many times as large.


@dataclass(frozen=True)
class Design:
    """One network, and how it is trained."""

    architecture: Architecture
    recipe: Recipe = Recipe()

    def scaled(self, factor: float) -> "Design":
        return replace(self, architecture=self.architecture.scaled(factor))


@dataclass(frozen=True)
class Preset:
    """The networks of a model.

    Attributes:
        segmenter: The UNet, which gives the maps, the outlines and the candidates.
        second_look: Judges a crop around each candidate. Without it, the UNet's draws do.
        tissue: Finds squamous epithelium. It is trained only where the data marks some.
    """

    segmenter: Design
    second_look: Design | None = None
    tissue: Design | None = None


_STRONG = Recipe(augment="strong", weight_decay=0.1, length_scale=0.0)
_SEGMENTER = Design(
    Architecture((16, 32, 48), "strided", 0.1, head_width=32, normalised=True, dropout_from="head"),
    replace(
        _STRONG,
        steps=8000,
        batch=24,
        crop=96,
        dice=0.5,
        paste=0.3,
        mine=0.3,
        tolerance=0.7,
        outliers=0.12,
    ),
)
_SECOND_LOOK = Design(
    Architecture((64, 128, 256), "resnet", 0.1, head_width=64, dropout_from="head"),
    replace(
        _STRONG,
        steps=4500,
        batch=64,
        crop=CROP,
        learning_rate=1.5e-3,
        weight_decay=0.05,
        paste=0.3,
        outliers=0.02,
    ),
)
_TISSUE = Design(
    Architecture(
        (16, 32, 48, 64),
        "tissue",
        0.1,
        head_width=64,
        normalised=True,
        dropout_from="head",
        tells_swaps=True,
    ),
    replace(_STRONG, steps=8000, batch=16, crop=160, paste=0.25, outliers=0.1),
)
_ADORNO_WIDTHS = (32, 64, 128, 256, 512)
PRESETS = {
    "default": Preset(_SEGMENTER, _SECOND_LOOK, _TISSUE),
    "paper": Preset(Design(Architecture((8, 16, 32, 64, 128)))),
    "unet": Preset(Design(Architecture(_ADORNO_WIDTHS))),
    "residual_unet": Preset(Design(Architecture(_ADORNO_WIDTHS, "residual"))),
    "r2unet": Preset(Design(Architecture(_ADORNO_WIDTHS, "recurrent"))),
    "attention_unet": Preset(Design(Architecture(_ADORNO_WIDTHS, attention=True))),
}


def named_preset(name: str, width: int | None = None) -> Preset:
    """The preset or, with `width`, one whose UNet has so many channels at its first level.

    A narrower UNet gets a second look that is narrower in proportion.
    """
    check_choice("preset", name, PRESETS)
    preset = PRESETS[name]
    if width is None:
        return preset
    check_range("width", width, 2, 64, whole=True)
    factor = width / preset.segmenter.architecture.widths[0]
    second_look = preset.second_look.scaled(min(factor, 1)) if preset.second_look else None
    return Preset(preset.segmenter.scaled(factor), second_look, preset.tissue)
