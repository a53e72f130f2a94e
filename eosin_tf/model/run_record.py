"""What a model remembers of its training. Entries that format 1 lacks have defaults."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CellScores:
    """Detected cells against labelled ones. Detections on doubtful marks count neither way.

    Attributes:
        squared_error: Of the candidates' probabilities, summed, with 1 for each cell missed.
        count_over_labelled: Their expected count over the labelled one, in which doubt is half.
        dice: Of the served mask, at its best threshold.
    """

    labelled: int
    detected: int
    found: int
    f1: float
    squared_error: float = 0.0
    count_over_labelled: float | None = None
    dice: float | None = None

    def __str__(self) -> str:
        return (
            f"cell F1 {self.f1:.2f}; {self.detected} detected, {self.found} of "
            f"{self.labelled} labelled cells found"
        )


@dataclass(frozen=True)
class TissueScores:
    """Marked points: how many of each kind, and the shares judged rightly."""

    squamous_points: int
    other_points: int
    squamous_kept: float | None
    other_dropped: float | None

    def __str__(self) -> str:
        parts = []
        if self.squamous_kept is not None:
            parts.append(
                f"{self.squamous_kept:.1%} of {self.squamous_points} points of epithelium kept"
            )
        if self.other_dropped is not None:
            parts.append(f"{self.other_dropped:.1%} of {self.other_points} other points dropped")
        return "; ".join(parts)


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The course of a training, and its scores on the images that were held out.

    Attributes:
        init: The hash of the model that it started from.
        split_by: `group`; `image` or `region` where one patient may be on both sides; or `none`
            where the data was too little to hold any out.
        optimistic: Whether the scores are flattered by that.
        notes: What a fine-tuning left as it was, and why.
    """

    init: str | None
    steps_run: int
    minutes_run: float
    devices: int
    split_by: str
    optimistic: bool
    training_cells: int
    validation: CellScores | None
    validation_before: CellScores | None = None
    tissue: TissueScores | None = None
    tissue_before: TissueScores | None = None
    notes: list[str] = field(default_factory=list)
