"""What to train, apart from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from eosin_tf.errors import UserError, check_range
from eosin_tf.model.description import Part
from eosin_tf.model.loading import Model, load_model
from eosin_tf.network.presets import MODEL_MPP, PRESETS, Design, Preset, named_preset
from eosin_tf.storage import PathLike

UNSPECIFIED = "unspecified"
_TUNING_STEPS, _TUNING_RATE = 0.5, 0.125  # Of the recipe's, when starting from a model.


@dataclass(frozen=True)
class Plan:
    """`changes` holds the settings of the UNet's recipe that the user has given."""

    preset_name: str
    preset: Preset
    initial: Model | None
    minutes: float | None
    licence: str
    changes: Mapping[str, Any]

    @property
    def mpp(self) -> float:
        return self.initial.mpp if self.initial else MODEL_MPP


def make_plan(
    preset: str | None = None,
    width: int | None = None,
    init: PathLike | None = None,
    minutes: float | None = None,
    licence: str | None = None,
    **settings: Any,
) -> Plan:
    """From the options of `train`. Settings that are None keep the preset's value."""
    if minutes is not None:
        check_range("minutes", minutes, 0.001, 100_000)
    changes = {name: value for name, value in settings.items() if value is not None}
    if init is None:
        name = preset or "default"
        designs = _with_changes(named_preset(name, width), changes)
        return Plan(name, designs, None, minutes, licence or UNSPECIFIED, changes)
    initial = load_model(init)
    if preset not in (None, initial.preset) or width is not None:
        raise UserError(f"--init {init} fixes the network. Leave out --preset and --width.")
    if initial.licence != UNSPECIFIED:
        licence = initial.licence  # Share-alike terms follow the weights.
    designs = _with_changes(_for_tuning(initial), changes)
    return Plan(initial.preset, designs, initial, minutes, licence or UNSPECIFIED, changes)


def _for_tuning(initial: Model) -> Preset:
    """The model's own networks, with its preset's recipes."""
    preset = PRESETS[initial.preset]
    usual = preset.segmenter.recipe
    gentle = replace(
        usual,
        steps=int(usual.steps * _TUNING_STEPS),
        learning_rate=usual.learning_rate * _TUNING_RATE,
    )

    def own(design: Design | None, part: Part | None) -> Design | None:
        return replace(design, architecture=part.architecture) if design and part else None

    return Preset(
        Design(initial.architecture, gentle),
        own(preset.second_look, initial.second_look),
        own(preset.tissue, initial.tissue) or preset.tissue,
    )


def _with_changes(preset: Preset, changes: Mapping[str, Any]) -> Preset:
    """The other networks follow the UNet's seed, and its steps in proportion."""
    recipe = replace(preset.segmenter.recipe, **changes)
    share = recipe.steps / preset.segmenter.recipe.steps

    def following(design: Design | None) -> Design | None:
        if design is None:
            return None
        steps = max(round(design.recipe.steps * share), 1)
        return replace(design, recipe=replace(design.recipe, steps=steps, seed=recipe.seed))

    segmenter = replace(preset.segmenter, recipe=recipe)
    return Preset(segmenter, following(preset.second_look), following(preset.tissue))
