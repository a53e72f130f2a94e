"""The course of one network's training: `history.csv` and `curves.png`."""

import csv
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Round:
    step: int
    share_done: float
    loss: float
    average_precision: float
    best_f1: float


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_round: int = 0
    history: list[Round] = field(default_factory=list)


def write_history(history: list[Round], folder: Path) -> None:
    with (folder / "history.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(column.name for column in fields(Round))
        table.writerows(map(astuple, history))
    figure = Figure((9, 3.4), layout="constrained")
    training, validation = figure.subplots(1, 2)
    steps = [entry.step for entry in history]
    for axes, name in (
        (training, "loss"),
        (validation, "average_precision"),
        (validation, "best_f1"),
    ):
        axes.plot(
            steps, [getattr(entry, name) for entry in history], "o-", label=name.replace("_", " ")
        )
        axes.set_xlabel("step")
        axes.legend()
    training.set_title("Training crops")
    validation.set_title("Whole validation images")
    figure.savefig(folder / "curves.png", dpi=110)
