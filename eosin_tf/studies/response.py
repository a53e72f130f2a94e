"""Change from baseline for each patient, and responders by visit and arm."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from eosin_tf.counting.estimates import chance, percentiles
from eosin_tf.errors import UserError
from eosin_tf.storage import Json
from eosin_tf.studies.groups import ENDPOINTS, Group, value_key

PATIENT, VISIT, ARM = "patient", "visit", "arm"
CHANGE_COLUMNS = (
    "baseline_peak",
    "peak_count",
    "change",
    "change_low",
    "change_high",
    "percent_change",
    "percent_low",
    "percent_high",
    "p_decrease",
    "status",
)
RESPONDER_COLUMNS = (
    "endpoint",
    "patients",
    "incomplete",
    "responders",
    "responders_low",
    "responders_high",
    "share",
)
_BASELINE_NAMES = ("baseline", "bl", "pre", "before", "screening")


def choose_baseline(visits: Sequence[str], given: str | None) -> str | None:
    """The visit that was named, one that is called so, or the lowest of a numbered series."""
    by_key = {value_key(visit): visit for visit in visits}
    if given is not None:
        if value_key(str(given)) not in by_key:
            raise UserError(
                f"--baseline {given}: is no visit. They are: {', '.join(by_key.values())}."
            )
        return by_key[value_key(str(given))]
    for name in _BASELINE_NAMES:
        if name in by_key:
            return by_key[name]
    numbered = [re.fullmatch(r"(\D*?) ?(\d+)", key) for key in by_key]
    series = [found for found in numbered if found]
    if len(series) == len(by_key) and len({found[1] for found in series}) == 1:
        return by_key[min(series, key=lambda found: int(found[2]))[0]]
    return None


def changes(groups: Sequence[Group], baseline: str) -> list[Json]:
    """Each group against the one that differs from it only in being at baseline."""

    def series(group: Group) -> tuple[str, ...]:
        return tuple(value for column, value in group.values.items() if column != VISIT)

    starts = {series(group): group for group in groups if group.values[VISIT] == baseline}
    return [
        _change(starts.get(series(group)), group)
        for group in groups
        if group.values[VISIT] != baseline
    ]


def _change(start: Group | None, group: Group) -> Json:
    if start is None:
        return group.values | {"status": "no baseline"}
    if (
        start.totals is None
        or group.totals is None
        or not (start.is_complete and group.is_complete)
    ):
        return group.values | {"status": "incomplete"}
    difference = group.totals.astype(int) - start.totals.astype(int)
    low, middle, high = percentiles(difference).tolist()
    row: Json = group.values | {
        "baseline_peak": int(percentiles(start.totals)[1]),
        "peak_count": int(percentiles(group.totals)[1]),
        "change": middle,
        "change_low": low,
        "change_high": high,
        "p_decrease": chance(difference < 0),
        "status": "ok" if start.status == group.status == "ok" else "untrusted",
    }
    if start.totals.min() > 0:
        percents = percentiles(100 * difference / start.totals).round(1).tolist()
        row |= dict(zip(("percent_low", "percent_change", "percent_high"), percents, strict=True))
    return row


def responders(groups: Sequence[Group], columns: Sequence[str]) -> list[Json]:
    """`groups` has one for each patient and visit. An incomplete one is no responder.

    The interval is that of the counting alone, and not that of a sample of patients.
    """
    members = defaultdict(list)
    for group in groups:
        members[tuple(group.values[column] for column in columns)].append(group)
    rows = []
    for values, patients in members.items():
        complete = [group for group in patients if group.is_complete]
        for name, highest in ENDPOINTS.items():
            numbers = np.sum([group.meets(highest) for group in complete], axis=0, dtype=int)
            low, middle, high = percentiles(np.atleast_1d(numbers)).tolist()
            figures = (
                name,
                len(patients),
                len(patients) - len(complete),
                middle,
                low,
                high,
                round(middle / len(patients), 3),
            )
            rows.append(dict(zip((*columns, *RESPONDER_COLUMNS), (*values, *figures), strict=True)))
    return rows
