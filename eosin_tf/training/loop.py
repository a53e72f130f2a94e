"""Rounds of training and validation, which resume after a kill."""

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from eosin_tf.errors import UserError
from eosin_tf.network.presets import Architecture
from eosin_tf.network.recipe import Recipe
from eosin_tf.predictive.sampler import Sampler
from eosin_tf.storage import Json, staged
from eosin_tf.training.learner import Learner
from eosin_tf.training.pipeline import Crops
from eosin_tf.training.split import Split
from eosin_tf.training.validation import mine_mistakes, validate

CHECKPOINT = "checkpoint.npz"
_ROUNDS = 10
_SHORTEST_ROUND = 150
_MINING_ROUNDS = (1, 3, 6)
_SAVE_SECONDS = 30
_WARM_UP = 0.02


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_round: int = 0
    history: list[Json] = field(default_factory=list)


class Loop:
    """Trains until the steps, the minutes or the patience run out."""

    def __init__(
        self,
        learner: Learner,
        architecture: Architecture,
        split: Split,
        recipe: Recipe,
        minutes: float | None,
        folder: Path,
    ) -> None:
        self._learner, self._architecture, self._split = learner, architecture, split
        self._recipe, self._minutes, self._folder = recipe, minutes, folder
        self._crops = Crops(split.training, recipe)
        self._progress, self._mistakes = Progress(), np.empty((0, 3))
        self._best = learner.average.get_weights()
        if (folder / CHECKPOINT).exists():
            self._restore()
        self._started = time.monotonic() - self._progress.seconds

    def run(self) -> Progress:
        """Train, and leave the best round's weights in the learner's `average`."""
        progress, recipe = self._progress, self._recipe
        writer = tf.summary.create_file_writer(str(self._folder / "logs"))
        with tqdm(
            desc="Training", total=recipe.steps, initial=progress.step, unit="step", disable=None
        ) as bar:
            while not self._finished():
                entry = self._train_round(bar)
                sampler = Sampler(self._architecture, self._learner.average)
                entry |= validate(self._split.validation, sampler)
                progress.history.append(entry)
                if (
                    entry["average_precision"]
                    >= progress.history[progress.best_round]["average_precision"]
                ):
                    progress.best_round = len(progress.history) - 1
                    self._best = self._learner.average.get_weights()
                if recipe.mine and len(progress.history) in _MINING_ROUNDS and not self._finished():
                    self._mistakes = mine_mistakes(self._split.training, sampler, progress.step)
                self._save()
                with writer.as_default(progress.step):
                    for name in ("loss", "average_precision", "best_f1"):
                        tf.summary.scalar(name, entry[name])
                bar.write(
                    "step {step}: loss {loss:.4f}, validation AP {average_precision:.3f}, "
                    "best F1 {best_f1:.3f}".format(**entry)
                )
        writer.close()
        self._learner.average.set_weights(self._best)
        return progress

    def _share_done(self) -> float:
        by_time = (time.monotonic() - self._started) / (60 * (self._minutes or math.inf))
        return min(max(self._progress.step / self._recipe.steps, by_time), 1.0)

    def _finished(self) -> bool:
        history = self._progress.history
        stalled = len(history) - 1 - self._progress.best_round >= self._recipe.patience
        return bool(history) and (history[-1]["share_done"] >= 1 or stalled)

    def _train_round(self, bar: tqdm) -> Json:
        progress, recipe = self._progress, self._recipe
        goal = (
            int(_ROUNDS * progress.history[-1]["share_done"] + 1e-9) + 1 if progress.history else 1
        ) / _ROUNDS
        losses, saved = [], time.monotonic()
        earliest_end = _SHORTEST_ROUND + (progress.history[-1]["step"] if progress.history else 0)
        dataset = self._crops.dataset(progress.step, progress.step + recipe.steps, self._mistakes)
        for batch in self._learner.strategy.experimental_distribute_dataset(dataset):
            done = self._share_done()
            rate = min((done + 1e-3) / _WARM_UP, 1) * (0.51 + 0.49 * math.cos(math.pi * done))
            losses.append(self._learner.step(batch, progress.step, recipe.learning_rate * rate))
            if not math.isfinite(losses[-1]):
                raise UserError(
                    f"{self._folder}: the loss became NaN at step {progress.step}, and no model "
                    "was written. Train into a new folder with a lower --learning_rate."
                )
            progress.step += 1
            bar.update()
            done = self._share_done()
            if done >= 1 or done >= goal and progress.step >= earliest_end:
                break
            if time.monotonic() - saved > _SAVE_SECONDS:
                self._save()
                saved = time.monotonic()
        return {"step": progress.step, "share_done": done, "loss": float(np.mean(losses))}

    def _save(self) -> None:
        self._progress.seconds = time.monotonic() - self._started
        arrays = self._learner.state() | {f"best_{n}": array for n, array in enumerate(self._best)}
        arrays |= {
            "mistakes": self._mistakes,
            "progress": np.array(json.dumps(asdict(self._progress))),
        }
        with staged(self._folder / CHECKPOINT) as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    def _restore(self) -> None:
        self._learner.restore(self._folder / CHECKPOINT)
        with np.load(self._folder / CHECKPOINT) as saved:
            self._progress = Progress(**json.loads(str(saved["progress"])))
            self._mistakes = saved["mistakes"]
            self._best = [saved[f"best_{n}"] for n in range(len(self._best))]
        tqdm.write(f"Resuming at step {self._progress.step}.")
