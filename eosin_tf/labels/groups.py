"""Which labelled images belong to one patient."""

from collections.abc import Sequence

from eosin_tf.images.files import name_key
from eosin_tf.labels.datasets import Example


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
