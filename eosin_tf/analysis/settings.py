"""What `analyse` and `predict` apply to every image."""

from dataclasses import dataclass
from pathlib import Path

from eosin_tf.clinical import STANDARD_FIELD_MM2
from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import UserError, check_range
from eosin_tf.images.files import existing
from eosin_tf.images.pixel_size import check_mpp
from eosin_tf.model import load_model
from eosin_tf.storage import PathLike


@dataclass(frozen=True)
class Settings:
    """The options of `predict`, checked. They travel to other processes, so they hold no model."""

    model: Path
    sampling: Sampling = Sampling()
    mpp: float | None = None
    force_mpp: bool = False
    hpf_mm2: float = STANDARD_FIELD_MM2
    maps: bool = False
    roi: Path | None = None
    synthetic: bool = False

    def __post_init__(self) -> None:
        check_mpp(self.mpp, self.force_mpp)
        check_range("hpf_mm2", self.hpf_mm2, 0.01, 1)

    def check_roi_fits(self, images: int) -> None:
        if self.roi and self.roi.is_file() and images > 1:
            raise UserError(
                f"{self.roi}: one file cannot outline {images} images. Give a folder of them."
            )


def model_folder(model: PathLike) -> Path:
    return load_model(model).folder


def roi_path(roi: PathLike | None) -> Path | None:
    return None if roi is None else existing(roi).absolute()
