"""Models of earlier formats, as the current one describes them."""

import math

from eosin_tf.storage import Json

# Format 2 lowered a candidate's logit by its solitude, log(1 + 30 / cells per mm² around it). This
# is its value at 15 cells in a field of 0.25 mm², so counts near the threshold stay as they were.
_SOLITUDE_AT_THE_THRESHOLD = math.log(1 + 30 / 60)


def migrated(content: Json) -> Json:
    """The content of a `model.json`. Entries that are merely missing have defaults."""
    calibration = dict(content["calibration"])
    solitude_weight = calibration.pop("solitude_weight", 0)
    if not solitude_weight:
        return content
    calibration["intercept"] += solitude_weight * _SOLITUDE_AT_THE_THRESHOLD
    return content | {"calibration": calibration}
