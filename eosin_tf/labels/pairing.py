"""Which labels in a folder belong to which image."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.images import files
from eosin_tf.images.formats import is_unread
from eosin_tf.labels.claims import Claim, claims_under
from eosin_tf.labels.metadata import Row, find_metadata, read_metadata
from eosin_tf.labels.reviews import is_review_file, review_files
from eosin_tf.labels.sample_file import read_sample
from eosin_tf.origins import SAMPLE, read_origin, result_folders


@dataclass(frozen=True)
class Pair:
    """`labels` is one file, or the reviews and the sample of the image, which are merged."""

    name: str
    image: Path
    labels: tuple[Path, ...]
    row: Row


def find_pairs(folder: Path, problems: list[str]) -> list[Pair]:
    """Each image with its labels. What does not pair up is added to `problems`."""
    if not folder.is_dir():
        raise UserError(f"{folder}: is a file. Name the folder that holds images and labels.")
    images, masks = files.images_and_masks(folder)
    if not images and result_folders(folder):
        return list(_reviewed_results(folder, problems))
    if not images:
        raise UserError(f"{folder}: holds no images. Put them in images/, and masks in masks/.")
    converted = {files.image_key(image) for image in images if not is_unread(image)}
    images = [i for i in images if not is_unread(i) or files.image_key(i) not in converted]
    namesakes = defaultdict(list)
    for image in images:
        namesakes[files.image_key(image)].append(image)
    labels_of = defaultdict(list)
    for claim in [*map(Claim.by_name, masks), *claims_under(folder, set(namesakes))]:
        path = claim.file
        named = next((namesakes[key] for key in claim.keys if key in namesakes), [])
        owners = files.best_matches(claim.place, named)
        may_be_something_else = (
            path.suffix.lower() in (".json", ".xml") and path.parent.name not in files.LABEL_FOLDERS
        )
        if len(owners) == 1:
            labels_of[owners[0]].append(path)
        elif owners:
            problems.append(f"{owners[1]}: has the same name as {owners[0]}. Rename one.")
        elif not may_be_something_else and not claim.is_listed:
            problems.append(f"{path}: no image has this name. Add the image or remove the file.")

    paths = {image: files.printable(image.relative_to(folder).as_posix()) for image in images}
    table = find_metadata(folder)
    rows = read_metadata(table, paths.values()) if table else {}
    has_groups = any(row.get("group") for row in rows.values())
    pairs = []
    for image, relative in paths.items():
        labels, row = labels_of[image], rows.get(relative, {})
        if not labels:
            problems.append(f"{image}: has no mask or annotations. Add them or remove the image.")
        elif len(labels) > 1 and not all(map(is_review_file, labels)):
            problems.append(f"{image}: has labels in {' and '.join(map(str, labels))}. Keep one.")
        elif has_groups and not row.get("group"):
            problems.append(f"{image}: has no group in {table}. Add one, spelling the name alike.")
        else:
            is_unique = len(namesakes[files.image_key(image)]) == 1
            name = files.printable(files.stem(image)) if is_unique else relative
            pairs.append(Pair(name, image, tuple(labels), row))
    return pairs


def _reviewed_results(out: Path, problems: list[str]) -> Iterator[Pair]:
    """The reviews and the sample in the results of `predict`, each with its slide."""
    sample = out / SAMPLE
    sampled = {row.path for row in read_sample(sample) if row.verdict} if sample.exists() else set()
    reviewed = {folder: tuple(review_files(folder)) for folder in result_folders(out)}
    if not sampled and not any(reviewed.values()):
        raise UserError(f"{out}: none of its results has a review. Run eosin review on it first.")
    for folder, labels in reviewed.items():
        origin = read_origin(folder)
        if origin and origin.path in sampled:
            labels = (*labels, sample)
        if labels and origin and origin.image and Path(origin.image).exists():
            group = origin.metadata.get("group") or origin.metadata.get("patient", "")
            yield Pair(origin.path, Path(origin.image), labels, origin.metadata | {"group": group})
        elif labels:
            problems.append(f"{folder}: its slide cannot be found. Run predict on the slide again.")
