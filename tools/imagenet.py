"""Write the ImageNet weights that ship as the second look's start. It downloads a ResNet-18."""

import os

import numpy as np
from safetensors.numpy import load_file

from eosin_tf.network.pretrained import IMAGENET_WEIGHTS

PRETRAINED = "timm/resnet18.a1_in1k"
_STAGES = (1, 2, 3)


def _units() -> dict[str, tuple[str, str]]:
    """For each of our convolutions, timm's names of it and of its batch norm."""
    units = {"stem": ("conv1", "bn1")}
    for stage in _STAGES:
        ours, theirs = f"layer{stage}_0", f"layer{stage}.0"
        for number in (1, 2):
            units[f"{ours}_conv{number}"] = (f"{theirs}.conv{number}", f"{theirs}.bn{number}")
        if stage > 1:
            units[f"{ours}_downsample"] = (f"{theirs}.downsample.0", f"{theirs}.downsample.1")
    return units


def write_imagenet_weights() -> None:
    """In float16. Batch norm's statistics are left out, since training measures them anew."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    from huggingface_hub import hf_hub_download

    given = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
    weights = {}
    for name, (convolution, norm) in _units().items():
        weights[f"{name}.kernel"] = given[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        weights[f"{name}_norm.gamma"] = given[f"{norm}.weight"]
        weights[f"{name}_norm.beta"] = given[f"{norm}.bias"]
    halved = {key: values.astype(np.float16) for key, values in weights.items()}
    np.savez_compressed(IMAGENET_WEIGHTS, allow_pickle=False, **halved)


if __name__ == "__main__":
    write_imagenet_weights()
