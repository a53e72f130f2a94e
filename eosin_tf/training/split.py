"""Hold out whole groups, before anything is augmented."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from eosin_tf.errors import UserError
from eosin_tf.images.files import name_key
from eosin_tf.labels.datasets import Example
from eosin_tf.storage import json_hash
from eosin_tf.training.store import StoredPatch


@dataclass(frozen=True)
class Split:
    """`kind` is `group`, or `image` or `region` where one patient may be on both sides."""

    training: list[StoredPatch]
    validation: list[StoredPatch]
    kind: str


def group_keys(examples: Sequence[Example]) -> dict[str, str]:
    """The group of each image hash. Copies of an image join their groups into one."""
    leader: dict[str, str] = {}

    def find(key: str) -> str:
        while leader.setdefault(key, key) != key:
            key = leader[key]
        return key

    for example in examples:
        if example.group:
            leader[find(example.image_hash)] = find(name_key(example.group))
    return {example.image_hash: find(example.image_hash) for example in examples}


def split_patches(patches: Sequence[StoredPatch], share: float, seed: int) -> Split:
    """Hold out about `share` of the cells and of the cell-free tissue."""
    examples = [patch.example for patch in patches]
    if not any(len(patch.cells) for patch in patches):
        raise UserError(
            f"{examples[0].labels.parent}: no eosinophil is labelled. Add images with some."
        )
    if not any(example.complete for example in examples):
        raise UserError(
            f"{examples[0].labels}: marks cells but no region, so nothing is known to be "
            "background. "
            "Draw a region around the tissue that was checked, or pass --complete if all of it was."
        )
    keys = group_keys(examples)
    one_image = len({example.image_hash for example in examples}) == 1
    groups = defaultdict(list)
    for number, patch in enumerate(patches):
        groups[str(number) if one_image else keys[patch.example.image_hash]].append(patch)
    held_out = _choose(groups, share, seed)
    split = Split(
        [patch for key, members in groups.items() if key not in held_out for patch in members],
        [patch for key in held_out for patch in groups[key] if patch.example.complete],
        "region" if one_image else "group" if all(e.group for e in examples) else "image",
    )
    if not all(any(len(p.cells) for p in side) for side in (split.training, split.validation)):
        raise UserError(
            f"{examples[0].image.parent}: training needs eosinophils in at least two groups or "
            "images, to hold one out for calibration. Add more, or check the groups in "
            "metadata.csv."
        )
    return split


def _choose(groups: dict[str, list[StoredPatch]], share: float, seed: int) -> list[str]:
    def marked(key: str, side: str) -> bool:
        return any(patch.example.metadata.get("split") == side for patch in groups[key])

    if named := [key for key in groups if marked(key, "validation")]:
        if both := [key for key in named if marked(key, "train")]:
            raise UserError(f"metadata.csv: group '{both[0]}' is in both splits. Put it in one.")
        return named
    free = [
        key
        for key in sorted(groups, key=lambda key: json_hash([seed, key]))
        if not marked(key, "train") and any(patch.example.complete for patch in groups[key])
    ]
    cells = {key: sum(len(patch.cells) for patch in groups[key]) for key in free}
    with_cells = {key: count for key, count in cells.items() if count}
    without = {key: len(groups[key]) for key in free if not cells[key]}
    chosen = _take(with_cells, share) or sorted(with_cells, key=with_cells.__getitem__)[:1]
    return chosen + _take(without, share)


def _take(sizes: dict[str, int], share: float) -> list[str]:
    """Take groups in order while they fit; a large one stays in training."""
    room = share * sum(sizes.values())
    taken: list[str] = []
    largest = room / 4 if len(sizes) >= 30 else room  # One group should not decide a calibration.
    for key, size in sizes.items():
        if size <= min(room, largest) and len(taken) < 1.6 * share * len(sizes):
            room -= size
            taken.append(key)
    return taken
