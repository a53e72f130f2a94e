"""Which images a file of labels or regions says that it belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.labels.annotations import listed_images
from eosin_tf.labels.imagej import is_roi_set
from eosin_tf.progress import log


@dataclass(frozen=True)
class Claim:
    """A file's claim on one image.

    Attributes:
        place: Whose folders tell namesakes apart: the file's own path, or the image's as listed.
        keys: The image names that it may mean, likeliest first.
    """

    file: Path
    place: Path
    keys: list[str]

    @classmethod
    def by_name(cls, file: Path) -> "Claim":
        return cls(file, file, files.annotation_keys(file))

    @property
    def is_listed(self) -> bool:
        return self.place != self.file


def listed_claims(file: Path) -> list[Claim]:
    """A CVAT or COCO file has one for each of its images."""
    return [Claim(file, image, [files.image_key(image)]) for image in listed_images(file)]


def claims_under(folder: Path, image_keys: set[str]) -> Iterator[Claim]:
    """Of every annotation file. One that is named like an image is taken to be that one's alone."""
    for path in filter(files.is_annotation, files.files_under(folder)):
        if files.suffix(path) == ".zip" and not is_roi_set(path):
            continue
        by_name, listed = Claim.by_name(path), []
        if image_keys.isdisjoint(by_name.keys):
            try:
                listed = listed_claims(path)
            except UserError as error:  # It may be any program's JSON or XML.
                log.warning("Warning: %s", error)
        yield from listed or [by_name]
