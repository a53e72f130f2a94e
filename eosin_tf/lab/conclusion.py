"""What a validation comes to, in plain words."""

import math
from dataclasses import dataclass
from typing import Literal

from eosin_tf.lab.validation import Figure, Scores

Outcome = Literal["already right", "right now", "needs more decisions", "needs train"]
_GOOD_MARGIN, _NEARLY_RIGHT = 0.15, 0.1  # Shares of the count.
_LEAST_F1, _MOST_MISSED, _MOST_SLIPS = 0.6, 0.25, 0.05
_ENOUGH_VERDICTS, _ENOUGH_CELLS = 36, 8


@dataclass(frozen=True)
class Findings:
    """What the conclusion rests on.

    Attributes:
        verdicts: On sampled candidates. `eosinophils` of them are yes.
        windows: How many were counted.
        correction: The calibrated count over the model's own, on these images.
        slips: The share of verdicts that no curve explains.
    """

    verdicts: int
    eosinophils: int
    windows: int
    correction: Figure
    missed_per_cell: Figure
    slips: float
    before: Scores
    after: Scores

    @property
    def margin(self) -> float:
        """Half the width of the calibrated count's interval, as a share of that count."""
        low, high = self.correction.interval
        return (high - low) / 2 / max(self.correction.value, 1e-3)


def conclude(found: Findings) -> tuple[Outcome, str]:
    outcome, answer = _answer(found)
    sentences = [answer, _reach(found)]
    if not found.windows:
        sentences.append("No window was read, so cells that the model overlooks are not measured.")
    if found.slips >= _MOST_SLIPS:
        sentences.append(
            f"About {found.slips:.0%} of the verdicts contradict a plain score, and were taken for "
            "slips. Look at the crops below: if those verdicts are right, the count is off, and "
            "only train can mend that."
        )
    return outcome, " ".join(sentences)


def _answer(found: Findings) -> tuple[Outcome, str]:
    factor, f1 = found.correction, found.after.f1
    direction = "raises" if factor.value > 1 else "lowers"
    moved = f"{direction} its counts by {abs(factor.value - 1):.0%}"
    if found.verdicts < _ENOUGH_VERDICTS:
        return "needs more decisions", "There are too few verdicts to say whether it is right."
    if found.eosinophils < _ENOUGH_CELLS:
        return "needs more decisions", (
            f"Only {found.eosinophils} of the candidates are eosinophils, too few to say whether "
            f"it finds them. Calibration {moved}. Add slides that have more, and sample again."
        )
    if (f1 or 0) < _LEAST_F1:
        return "needs train", (
            "The model does not rank your eosinophils above their look-alikes, and calibration "
            f"cannot mend that: it {moved} on average, but single fields stay wrong. Fine-tune it "
            "with eosin train, which takes these verdicts as labels."
        )
    if found.missed_per_cell.value > _MOST_MISSED:
        return "needs train", (
            "The model overlooks many of your eosinophils. Calibration adds them to the "
            "count, but cannot find them. Fine-tune it with eosin train."
        )
    if found.margin > _GOOD_MARGIN:
        return "needs more decisions", f"Calibration {moved}, but that is not yet certain."
    if abs(factor.value - 1) <= _NEARLY_RIGHT and factor.interval[0] <= 1 <= factor.interval[1]:
        return "already right", (
            "The model was already right for your lab. The calibrated one counts about the same, "
            "with narrower intervals."
        )
    return "right now", f"The model is right for your lab now: calibration {moved}."


def _reach(found: Findings) -> str:
    """What a sample of this size can show."""
    reach = f"{found.verdicts} verdicts fix the count on these images to ±{found.margin:.0%}."
    if found.margin <= _GOOD_MARGIN:
        return reach
    needed = 12 * math.ceil(found.verdicts * (found.margin / _GOOD_MARGIN) ** 2 / 12)
    return f"{reach} About {needed:,} would fix it to ±{_GOOD_MARGIN:.0%}."
