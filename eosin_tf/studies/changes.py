"""A value's change from baseline in one patient."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.counting.estimates import percentiles


@dataclass(frozen=True)
class Counted:
    """A figure, and what it is in each replicate of the counting."""

    value: float
    replicates: np.ndarray

    @property
    def counting_range(self) -> tuple[float, float]:
        """90% of the replicates, widened where need be to hold the figure."""
        low, _, high = percentiles(self.replicates).tolist()
        return min(low, self.value), max(high, self.value)


@dataclass(frozen=True)
class Change:
    """`percent` is None where the value starts at 0."""

    absolute: Counted
    percent: Counted | None

    @classmethod
    def between(cls, before: Counted, after: Counted) -> "Change":
        absolute = Counted(after.value - before.value, after.replicates - before.replicates)
        if not before.value:
            return cls(absolute, None)
        # A replicate that starts at 0 is measured against the figure itself.
        start = np.where(before.replicates, before.replicates, before.value)
        percent = Counted(100 * absolute.value / before.value, 100 * absolute.replicates / start)
        return cls(absolute, percent)
