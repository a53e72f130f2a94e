"""Rounds of training and validation, which resume after a kill."""

import json
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.errors import UserError, reading
from eosin_tf.network.presets import Design
from eosin_tf.progress import log, progress_bar
from eosin_tf.storage import from_json, json_bytes, staged
from eosin_tf.training.history import Progress, Round, write_history
from eosin_tf.training.learner import Learner
from eosin_tf.training.precision import training_precision
from eosin_tf.training.task import Task, dataset

CHECKPOINT = "checkpoint.npz"
_SHORTEST_ROUND = 150  # Steps: fewer are not worth a validation.
_SAVE_SECONDS = 30
_WARM_UP, _LAST_RATE = 0.02, 0.02  # Shares: of the run, and of the peak learning rate.


@dataclass(frozen=True)
class Trained:
    network: keras.Model
    progress: Progress
    devices: int


def train_network(
    design: Design,
    task: Task,
    minutes: float | None,
    folder: Path,
    initial: keras.Model | None = None,
) -> Trained:
    """Train until the steps, the minutes or the patience run out. `folder` keeps the record."""
    folder.mkdir(exist_ok=True)
    learner = Learner(design, task, initial)
    progress = _Loop(learner, design, task, minutes, folder).run()
    write_history(progress.history, folder)
    return Trained(learner.average, progress, learner.strategy.num_replicas_in_sync)


def _learning_rate_share(done: float) -> float:
    """A short warm-up, then half a cosine."""
    warmth = min((done + 1e-3) / _WARM_UP, 1)
    return warmth * (_LAST_RATE + (1 - _LAST_RATE) * (1 + math.cos(math.pi * done)) / 2)


class _Loop:
    def __init__(
        self, learner: Learner, design: Design, task: Task, minutes: float | None, folder: Path
    ) -> None:
        self._learner, self._recipe, self._task = learner, design.recipe, task
        self._seconds_allowed = 60 * minutes if minutes else math.inf
        self._architecture, self._folder = design.architecture, folder
        self._progress = Progress()
        self._best = learner.average.get_weights()
        if (folder / CHECKPOINT).exists():
            self._restore()
        self._started = time.monotonic() - self._progress.seconds

    def run(self) -> Progress:
        """Train, and leave the weights of the round to keep in the learner's `average`."""
        progress, network = self._progress, self._learner.average
        writer = tf.summary.create_file_writer(str(self._folder / "logs"))
        with progress_bar(
            None, "Training", "step", total=self._recipe.steps, initial=progress.step
        ) as bar:
            while not self._finished():
                with training_precision(self._architecture):
                    done, loss = self._train_round(bar)
                entry = Round(progress.step, done, loss, **vars(self._task.validate(network)))
                progress.history.append(entry)
                is_best = (
                    entry.average_precision
                    >= progress.history[progress.best_round].average_precision
                )
                if is_best or not self._task.keeps_best:
                    progress.best_round = len(progress.history) - 1
                    self._best = network.get_weights()
                if not self._finished():
                    self._task.after_round(len(progress.history), network)
                self._save()
                with writer.as_default(progress.step):
                    for name in ("loss", "average_precision", "best_f1"):
                        tf.summary.scalar(name, getattr(entry, name))
                log.info(
                    f"step {entry.step}: loss {loss:.4f}, validation AP "
                    f"{entry.average_precision:.3f}, best F1 {entry.best_f1:.3f}"
                )
        writer.close()
        network.set_weights(self._best)
        return progress

    def _share_done(self) -> float:
        by_time = (time.monotonic() - self._started) / self._seconds_allowed
        return min(max(self._progress.step / self._recipe.steps, by_time), 1.0)

    def _finished(self) -> bool:
        history = self._progress.history
        if not history:
            return False
        rounds_since_best = len(history) - 1 - self._progress.best_round
        return history[-1].share_done >= 1 or rounds_since_best >= self._recipe.patience

    def _train_round(self, bar: Any) -> tuple[float, float]:
        """Return the share of the run that is done, and the round's mean loss."""
        progress, recipe, rounds = self._progress, self._recipe, self._task.rounds
        last = progress.history[-1] if progress.history else Round(0, 0.0, 0.0, 0.0, 0.0)
        goal = (int(rounds * last.share_done + 1e-9) + 1) / rounds
        losses, saved = [], time.monotonic()
        batches = dataset(self._task, progress.step, progress.step + recipe.steps)
        for batch in self._learner.strategy.experimental_distribute_dataset(batches):
            rate = recipe.learning_rate * _learning_rate_share(self._share_done())
            losses.append(self._learner.step(batch, progress.step, rate))
            if not math.isfinite(losses[-1]):
                raise UserError(
                    f"{self._folder}: the loss became NaN at step {progress.step}, and no model "
                    "was written. Train into a new folder with a lower --learning_rate."
                )
            progress.step += 1
            bar.update()
            done = self._share_done()
            is_long_enough = progress.step >= last.step + _SHORTEST_ROUND
            if done >= 1 or (done >= goal and is_long_enough):
                break
            if time.monotonic() - saved > _SAVE_SECONDS:
                self._save()
                saved = time.monotonic()
        return done, float(np.mean(losses))

    def _save(self) -> None:
        self._progress.seconds = time.monotonic() - self._started
        arrays = self._learner.state()
        arrays |= {f"best_{number}": array for number, array in enumerate(self._best)}
        arrays["mistakes"] = self._task.mistakes
        arrays["progress"] = np.array(json_bytes(self._progress).decode())
        with staged(self._folder / CHECKPOINT) as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    def _restore(self) -> None:
        path = self._folder / CHECKPOINT
        with reading(path, "a checkpoint", "Delete it to start anew."), np.load(path) as saved:
            self._learner.restore(saved)
            self._progress = from_json(Progress, json.loads(str(saved["progress"])))
            self._task.mistakes = saved["mistakes"]
            self._best = [saved[f"best_{number}"] for number in range(len(self._best))]
        log.info("Resuming at step %d.", self._progress.step)
