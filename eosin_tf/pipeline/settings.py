"""What `analyse` and `predict` apply to every image."""

from dataclasses import dataclass
from pathlib import Path

from eosin_tf.clinical import DIAGNOSTIC, STANDARD_FIELD_MM2
from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import check_choice, check_range
from eosin_tf.images.pixel_size import check_mpp
from eosin_tf.inference.networks import RUNTIMES
from eosin_tf.limits import MAX_CRITERION_FIELDS, MAX_FIELD_MM2, MAX_THRESHOLD
from eosin_tf.model.loading import load_model
from eosin_tf.result.counts import Rule
from eosin_tf.storage import PathLike

TISSUES = ("epithelium", "any")


@dataclass(frozen=True)
class Settings:
    """The options of `predict`, checked. They travel to other processes, so they hold no model."""

    model: Path
    sampling: Sampling = Sampling()
    mpp: float | None = None
    force_mpp: bool = False
    tissue: str = TISSUES[0]
    hpf_mm2: float | None = None
    one_field: bool = False
    maps: bool = False
    runtime: str = RUNTIMES[0]
    synthetic: bool = False
    threshold: int | None = None
    fields: int = 1

    def __post_init__(self) -> None:
        check_mpp(self.mpp, self.force_mpp)
        check_range("hpf_mm2", self.field_mm2, 0.01, MAX_FIELD_MM2)
        check_choice("tissue", self.tissue, TISSUES)
        check_choice("runtime", self.runtime, RUNTIMES)
        check_range("fields", self.fields, 1, MAX_CRITERION_FIELDS, whole=True)
        if self.threshold is not None:
            check_range("threshold", self.threshold, 1, MAX_THRESHOLD, whole=True)

    @property
    def rule(self) -> Rule | None:
        """None where the question is the usual one, of the peak and 15."""
        if self.threshold is None and self.fields == 1:
            return None
        return Rule(int(self.threshold or DIAGNOSTIC), int(self.fields))

    @property
    def field_mm2(self) -> float:
        """The area to search with. Only a stated `hpf_mm2` may give a photo its scale."""
        return STANDARD_FIELD_MM2 if self.hpf_mm2 is None else self.hpf_mm2


def model_folder(model: PathLike) -> Path:
    return load_model(model).folder
