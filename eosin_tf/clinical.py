"""Conventions for eosinophilic esophagitis, in eosinophils per high-power field."""

import math

DIAGNOSTIC = 15  # From this peak a biopsy supports the diagnosis; below it is remission.
DEEP_REMISSION = 6  # Trials count a peak of at most this as a response.
COMPLETE_REMISSION = 1  # The strictest trial endpoint: at most this.
# The lowest peak that is positive at each threshold.
THRESHOLDS = {
    DIAGNOSTIC: DIAGNOSTIC,
    DEEP_REMISSION: DEEP_REMISSION + 1,
    COMPLETE_REMISSION: COMPLETE_REMISSION + 1,
}
ABSCESS_CELLS = 4  # So many touching eosinophils, or more, are an abscess.
STANDARD_FIELD_MM2 = 0.25  # Microscopes differ: 0.3 is common too.
RESEARCH_USE = "For research use only. This is not a medical device."


def field_radius(area_mm2: float) -> float:
    """The radius of a circular field, in µm."""
    return 1000 * math.sqrt(area_mm2 / math.pi)
