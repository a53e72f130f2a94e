"""`summary`."""

from eosin_tf.errors import UserError
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike

_ADORNO_PARAMETERS = (3.1e6, 10.9e6)


def summary(
    *, preset: str | None = None, model: PathLike | None = None, width: int | None = None
) -> Json:
    """Show Keras's summary of each network, and an audit of its size.

    Args:
        preset: default, paper, unet, residual_unet, r2unet or attention_unet.
        model: A trained model, instead of a preset.
        width: Channels of the preset's first level; the others scale with it.

    Example:
        eosin summary --preset paper
    """
    from eosin_tf.model.loading import load_model
    from eosin_tf.network.presets import named_preset

    if model is None:
        designs = vars(named_preset(preset or "default", width)).values()
        architectures = [design.architecture for design in designs if design]
    elif preset is None and width is None:
        architectures = [part.architecture for part in load_model(model).parts.values()]
    else:
        raise UserError("--model fixes the network. Leave out --preset and --width.")

    load_tensorflow()
    from eosin_tf.network.audit import TILE, audit
    from eosin_tf.network.builder import build_network

    for architecture in architectures:
        build_network(architecture, TILE).summary(line_length=100, print_fn=_log_line)
    unet, *others = map(audit, architectures)
    ratios = [round(count / unet.parameters, 1) for count in _ADORNO_PARAMETERS]
    non_trainable = unet.parameters - unet.trainable
    log.info(
        f"Parameters: {unet.parameters:,} ({unet.trainable:,} trainable, {non_trainable:,} "
        f"non-trainable) in the UNet, and {sum(other.parameters for other in others):,} beside it\n"
        f"Multiply-adds per {TILE} × {TILE} tile and pass: {unet.multiply_adds:,}\n"
        f"Adorno's networks (3.1 to 10.9 million) have {ratios[0]} to {ratios[1]} times as many "
        "parameters."
    )
    return vars(unet) | {"non_trainable": non_trainable, "adorno_ratio": ratios}


def _log_line(text: str, **_: object) -> None:
    log.info("%s", text)
