"""A REDCap export, of raw data or of labels.

It has a row for each record and event, and more for repeating instruments. Most are no slide's.
"""

import re
from collections import Counter
from dataclasses import replace

from eosin_tf.labels.metadata import Row
from eosin_tf.labels.tables import Line, Table
from eosin_tf.studies.sheet.columns import ARM, MANUAL, NAME, PATIENT, VISIT, Sources
from eosin_tf.studies.sheet.counts import is_blank

_EVENTS = ("redcap_event_name", "event_name")
_INSTRUMENTS = ("redcap_repeat_instrument", "repeat_instrument")
_ARM_OF_EVENT = re.compile(r"(?:_arm_| \(Arm )(\d+)(?:: .*\))?$")


def is_redcap(table: Table) -> bool:
    return any(key in table.titles for key in (*_EVENTS, *_INSTRUMENTS))


def redcap_sources(table: Table) -> Sources:
    """The columns that stand for ours, where the export lacks those. The first is the record's."""
    titles = table.titles
    sources = {
        PATIENT: ["record_id" if "record_id" in titles else next(iter(titles))],
        VISIT: [key for key in _EVENTS if key in titles],
    }
    return {ours: theirs for ours, theirs in sources.items() if theirs and ours not in titles}


def from_redcap(table: Table) -> Table:
    """A row that is no slide's loses its visit, and then only tells of its patient."""
    lines = _with_event_values([_with_plain_blank(line) for line in table.lines])
    slide_instruments = {_instrument(line) for line in lines if line.values[NAME]} - {""}
    arms = [_event_arm(line) for line in lines]
    has_event_arms = ARM not in table.titles and len(set(arms) - {""}) > 1
    plain = []
    for line, arm in zip(lines, arms, strict=True):
        values = line.values | ({ARM: arm} if has_event_arms else {})
        is_slide = values[NAME] or _instrument(line) in slide_instruments
        if VISIT in values:
            values[VISIT] = _ARM_OF_EVENT.sub("", values[VISIT]) if is_slide else ""
        plain.append(Line(line.number, values))
    return Table(table.path, table.titles | ({ARM: ARM} if has_event_arms else {}), plain)


def _with_plain_blank(line: Line) -> Line:
    return replace(line, values=line.values | {NAME: ""}) if is_blank(line.values[NAME]) else line


def _first_of(keys: tuple[str, ...], line: Line) -> str:
    return next((line.values[key] for key in keys if key in line.values), "")


def _instrument(line: Line) -> str:
    return _first_of(_INSTRUMENTS, line)


def _event_arm(line: Line) -> str:
    found = _ARM_OF_EVENT.search(_first_of(_EVENTS, line))
    return f"arm {found[1]}" if found else ""


def _with_event_values(lines: list[Line]) -> list[Line]:
    """A repeated row takes what it lacks from its event's own row."""

    def event(line: Line) -> tuple[str, str]:
        return line.values[PATIENT], _first_of(_EVENTS, line)

    own_rows = {event(line): line.values for line in lines if not _instrument(line)}
    slides = Counter(event(line) for line in lines if line.values[NAME])

    def inherited(line: Line) -> Row:
        # A count for the whole event is a slide's only if the event has no other.
        kept_back = (NAME,) if slides[event(line)] == 1 else (NAME, MANUAL)
        own_row = own_rows.get(event(line), {}) if _instrument(line) else {}
        return {
            key: own_row[key] for key in own_row if not line.values[key] and key not in kept_back
        }

    return [Line(line.number, line.values | inherited(line)) for line in lines]
