"""The training experiments of docs/results.md. Repeating a command resumes it.

python -m tools.experiments presets DATA WORK
python -m tools.experiments fine_tuning DATA WORK
"""

import csv
from collections.abc import Callable
from pathlib import Path

import fire
import numpy as np
from PIL import Image

import eosin_tf
from eosin_tf.evaluation.metrics_file import METRICS, TITLES, read_metrics
from eosin_tf.labels.tables import read_table
from eosin_tf.model.loading import load_model
from eosin_tf.network.presets import PRESETS
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.storage import Json
from tools.rebuild import lizard_whole_cells
from tools.tables import publish, table
from tools.training_data import LEFT_OUT_SOURCE

_HALF_MILLION_WIDTHS = {
    "paper": None,
    "unet": 8,
    "residual_unet": 8,
    "r2unet": 8,
    "attention_unet": 8,
}
_EQUAL: Json = {
    "steps": 600,
    "batch": 8,
    "crop": 128,
    "augment": "strong",
    "dice": 0.5,
    "learning_rate": 3e-3,
}
_PLAIN: Json = {"mine": 0.0, "paste": 0.0, "tolerance": 0.0, "outliers": 0.0}


def _metadata(folder: Path) -> dict[str, dict[str, str]]:
    lines = read_table(folder / "metadata.csv", "name").lines
    return {line.values["name"]: line.values for line in lines}


def subset(source: Path, out: Path, keep: Callable[[str, dict[str, str]], bool]) -> Path:
    """Link the chosen images of a labelled folder into a new one."""
    rows = {name: row for name, row in _metadata(source).items() if keep(name, row)}
    for path in source.glob("*/*"):
        link = out / path.relative_to(source)
        if path.stem in rows and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.resolve())
    with (out / "metadata.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(next(iter(rows.values()))))
        writer.writeheader()
        writer.writerows(rows.values())
    return out


def presets(data: str, work: str) -> None:
    """Train each architecture alike at about half a million parameters; score on validation."""
    load_tensorflow()
    from eosin_tf.network.audit import audit

    scratch, rows = Path(work), []
    whole = lizard_whole_cells(Path(data), scratch)
    lizard = subset(
        whole,
        scratch / "rich",
        lambda name, _: np.asarray(Image.open(whole / "masks" / f"{name}.png")).max() >= 13,
    )
    for preset, width in _HALF_MILLION_WIDTHS.items():
        # At this size Adorno's plain UNet is the paper's network.
        twin, twin_width = ("paper", None) if preset == "unet" else (preset, width)
        run = eosin_tf.train(
            lizard,
            out=scratch / "presets" / twin,
            preset=twin,
            width=twin_width,
            **_EQUAL,
            **_PLAIN,
        )
        model = load_model(run)
        full, small, scores = (
            audit(PRESETS[preset].segmenter.architecture),
            audit(model.architecture),
            model.run.validation,
        )
        assert scores is not None
        rows.append(
            [
                f"`{preset}`",
                f"{full.parameters:,}",
                f"{full.multiply_adds / 1e9:.1f}",
                f"{small.parameters:,}",
                f"{scores.dice:.2f}",
                f"{scores.f1:.2f}",
                scores.labelled,
            ]
        )
    header = [
        "Preset",
        "Parameters",
        "Multiply-adds, 10⁹",
        "Parameters as trained",
        "Dice",
        "Cell F1",
        "Cells held out",
    ]
    print(table(header, rows))


def fine_tuning(data: str, work: str, images: int = 12) -> None:
    """Fine-tune `default` on a few images of the source that it lacks, and score the rest."""
    scratch, source = Path(work), LEFT_OUT_SOURCE
    lizard = lizard_whole_cells(Path(data), scratch)
    names = sorted(name for name, row in _metadata(lizard).items() if row["source"] == source)
    few = names[::3][:images]
    lab = subset(lizard, scratch / f"{source}_few", lambda name, _: name in few)
    rest = subset(
        lizard, scratch / f"{source}_rest", lambda name, _: name in names and name not in few
    )
    tuned = eosin_tf.train(lab, out=scratch / f"run_tuned_to_{source}", init="default", steps=600)
    scores = []
    for name, model in {"before": "default", "after": str(tuned)}.items():
        eosin_tf.evaluate(rest, out=scratch / f"scores_{name}", model=model)
        scores.append(read_metrics(scratch / f"scores_{name}" / METRICS).overall)
    figures = (
        "cells_labelled",
        "cell_f1",
        "cell_precision",
        "cell_recall",
        "dice",
        "count_over_labelled",
        "interval_coverage",
    )
    rows = [[TITLES[name], *(one.shown(name) for one in scores if one)] for name in figures]
    publish("results.md", "fine_tuning", table(["Figure", "Before", "After"], rows))


if __name__ == "__main__":
    fire.Fire({"presets": presets, "fine_tuning": fine_tuning})
