"""Hold out whole groups, before anything is augmented."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from eosin_tf.errors import UserError
from eosin_tf.labels.groups import group_keys
from eosin_tf.storage import json_hash
from eosin_tf.training.store import StoredPatch

ENOUGH_GRADED_CELLS = 30
_MANY_GROUPS = 30  # From here on, no one group may make up over a quarter of the validation.
_MOST_GROUPS_OVER_SHARE = 1.6  # Nor may small groups be held out in far greater number.


@dataclass(frozen=True)
class Split:
    """`kind` is `group`; `image` or `region` where one patient may be on both sides; or `none`."""

    training: list[StoredPatch]
    validation: list[StoredPatch]
    kind: str

    @property
    def has_positives_on_both_sides(self) -> bool:
        return positives(self.training) > 0 and positives(self.validation) > 0


def positives(patches: Sequence[StoredPatch]) -> int:
    """The number of certain cells or, in patches of tissue, of points of epithelium."""
    return sum(len(patch.marks.cells) for patch in patches)


def of_one_convention(patches: Sequence[StoredPatch]) -> list[StoredPatch]:
    """The patches that decide what counts as a cell.

    Where graded labels have enough cells, those are the graded patches and the ones without any
    cell. Other labels may follow another convention, or miss cells.
    """
    graded = [patch for patch in patches if patch.example.is_graded]
    if positives(graded) < ENOUGH_GRADED_CELLS:
        return list(patches)
    return [patch for patch in patches if patch.example.is_graded or not patch.example.has_cells]


def split_patches(
    patches: Sequence[StoredPatch], share: float, seed: int, needs_regions: bool = True
) -> Split:
    """Hold out about `share` of the positives, and of the patches without any.

    With `needs_regions`, only images in which false cells can be told are validated on.
    """
    examples = [patch.example for patch in patches]
    keys = group_keys(examples)
    is_one_image = len(keys) == 1
    groups = defaultdict(list)
    for number, patch in enumerate(patches):
        groups[str(number) if is_one_image else keys[patch.example.image_hash]].append(patch)

    def can_validate(patch: StoredPatch) -> bool:
        return patch.example.complete or not needs_regions

    usable = {key: members for key, members in groups.items() if any(map(can_validate, members))}
    held_out = _choose(usable, share, seed)
    kind = "group" if all(example.group for example in examples) else "image"
    return Split(
        [patch for key, members in groups.items() if key not in held_out for patch in members],
        [patch for key in held_out for patch in groups[key] if can_validate(patch)],
        "region" if is_one_image else kind,
    )


def _choose(groups: dict[str, list[StoredPatch]], share: float, seed: int) -> list[str]:
    def is_marked(key: str, side: str) -> bool:
        return any(patch.example.metadata.get("split") == side for patch in groups[key])

    named = [key for key in groups if is_marked(key, "validation")]
    for key in named:
        if is_marked(key, "train"):
            raise UserError(f"metadata.csv: group '{key}' is in both splits. Put it in one.")
    if named:
        return named
    shuffled = sorted(groups, key=lambda key: json_hash([seed, key]))
    counts = {key: positives(groups[key]) for key in shuffled if not is_marked(key, "train")}
    with_positives = {key: count for key, count in counts.items() if count}
    without = {key: len(groups[key]) for key, count in counts.items() if not count}
    smallest = sorted(with_positives, key=with_positives.__getitem__)[:1]
    return (_take(with_positives, share) or smallest) + _take(without, share)


def _take(sizes: dict[str, int], share: float) -> list[str]:
    """Take groups in order while they fit; a large one stays in training."""
    room = share * sum(sizes.values())
    largest = room / 4 if len(sizes) >= _MANY_GROUPS else room
    taken: list[str] = []
    for key, size in sizes.items():
        if size <= min(room, largest) and len(taken) < _MOST_GROUPS_OVER_SHARE * share * len(sizes):
            room -= size
            taken.append(key)
    return taken
