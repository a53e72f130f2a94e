"""What defines a network. A model stores this for each of its own."""

from dataclasses import dataclass, replace
from typing import Literal

UNET_STRIDE = 2  # Pixels between the positions of a feature map at which cells are scored.
CROP = 40  # The side of a second look, in pixels: 20 µm.
LIGHT_BLOCK = 16  # Light and stain are measured over 3 × 3 such squares of pixels.
_UNET_CONVOLUTIONS = {"plain": 2, "residual": 2, "recurrent": 4}  # In each block.

Block = Literal["plain", "residual", "recurrent", "strided", "resnet", "crop", "tissue"]
Stage = Literal["input", "stem", "encoder", "decoder", "head"]
STAGES: tuple[Stage, ...] = ("input", "stem", "encoder", "decoder", "head")


@dataclass(frozen=True)
class Architecture:
    """Everything that the builder needs. A field that format 1 lacks defaults to its behaviour.

    Attributes:
        widths: Channels at each level, finest first.
        block: The backbone. `plain`, `residual` and `recurrent` are UNets at full resolution,
            and `strided` one at half. `resnet` classifies one candidate from its whitened crop,
            `crop` (in models of format 2) from its RGB, and `tissue` classifies each position.
        dropout: The share of channels that one draw drops.
        attention: Whether skip connections pass attention gates.
        head_width: Channels of a hidden layer in the head, if it has one.
        normalised: Whether it sees normalised density, in which light and stain cancel, or RGB.
        dropout_from: The stage from which every convolution has dropout before it. The earlier
            stages run once for all draws. By default the head of `strided`, else the encoder.
        tells_swaps: Whether a tissue network has an output for swapped red and blue.
    """

    widths: tuple[int, ...]
    block: Block = "plain"
    dropout: float = 0.05
    attention: bool = False
    head_width: int = 0
    normalised: bool = False
    dropout_from: Stage | None = None
    tells_swaps: bool = False

    def __post_init__(self) -> None:
        if self.dropout_from in ("input", "stem"):
            raise ValueError("dropout cannot start before the encoder")

    @property
    def shared_stages(self) -> tuple[Stage, ...]:
        usual = "head" if self.block == "strided" else "encoder"
        return STAGES[: STAGES.index(self.dropout_from or usual)]

    @property
    def sampled_stages(self) -> tuple[Stage, ...]:
        return STAGES[len(self.shared_stages) :]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The meaning of each channel of the logits."""
        if self.is_second_look:
            return ("eosinophil",)
        if self.block == "tissue":
            swaps = ("swapped",) if self.tells_swaps else ()
            return ("squamous", "too_large", "too_small", "foreign", *swaps)
        if self.block == "strided":
            return ("foreground",) * UNET_STRIDE**2 + ("centre",)
        return ("foreground",)

    @property
    def is_second_look(self) -> bool:
        return self.block in ("resnet", "crop")

    @property
    def takes_whitened_crops(self) -> bool:
        """Whether its input comes from `detection.whitening`, in place of RGB."""
        return self.block == "resnet"

    @property
    def has_centres(self) -> bool:
        return "centre" in self.outputs

    @property
    def samples_by_position(self) -> bool:
        """Whether the draws see one position at a time, so that background can be left out."""
        return self.has_centres and self.sampled_stages == ("head",)

    @property
    def stride(self) -> int:
        """Shifting the input by a multiple of this many pixels shifts the output alike."""
        return max(self.coarsest_step, LIGHT_BLOCK) if self.normalised else self.coarsest_step

    @property
    def reach(self) -> int:
        """From how many pixels away the stem's input can affect an output, at most."""
        if self.block in _UNET_CONVOLUTIONS:
            return (3 * _UNET_CONVOLUTIONS[self.block] + 1) * self.coarsest_step
        return 6 * self.coarsest_step

    @property
    def coarsest_step(self) -> int:
        """The pixels between positions of the last level. A strided decoder reaches less far."""
        first_step = 1 if self.block in _UNET_CONVOLUTIONS else UNET_STRIDE
        return int(first_step * 2 ** (len(self.widths) - 1))

    @property
    def light_reach(self) -> int:
        """How far outside a box of whole light blocks a pixel can affect the stem's input there."""
        return 2 * LIGHT_BLOCK if self.normalised else 0

    def scaled(self, factor: float) -> "Architecture":
        return replace(self, widths=tuple(max(int(w * factor), 2) for w in self.widths))
