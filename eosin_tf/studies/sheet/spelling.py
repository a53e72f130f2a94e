"""One spelling for each patient, visit and arm, however its rows were typed."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from eosin_tf.errors import UserError
from eosin_tf.images.files import name_key
from eosin_tf.labels.tables import Line, Table
from eosin_tf.studies.sheet.columns import PATIENT, VISIT

_JOINER = re.compile(r"_|(?<=\w)-(?=\w)")  # The sign in "day -1" is none.
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)*)")


@lru_cache(maxsize=4096)
def value_key(value: str) -> tuple[str, ...]:
    """What the spellings of one value share: its words and its numbers, by turns.

    "Week 12" is "week12" and "001" is "1", but "1-11" is not "11-1".
    """
    plain = name_key(unicodedata.normalize("NFKC", value)).removesuffix(".")
    parts = _NUMBER.split(_JOINER.sub(" ", plain))
    parts[::2] = ["".join(words.split()) for words in parts[::2]]
    parts[1::2] = [re.sub(r"^0+(?=\d)|[.,]0$", "", number) for number in parts[1::2]]
    return tuple(parts)


def natural_order(value: str) -> list[tuple[str, float]]:
    """Week 2 comes before week 10, and day -7 before day 1."""
    parts = re.findall(r"(\D*?)(-?\d+(?:\.\d+)?|$)", "".join(value_key(value)))
    return [(words, float(number or 0)) for words, number in parts]


def unify_spellings(table: Table, columns: Sequence[str]) -> tuple[Table, list[str]]:
    """Each value as it is first spelt, and a note for each other spelling."""
    first: dict[tuple[str, tuple[str, ...]], str] = {}
    notes: dict[tuple[str, str], str] = {}
    lines = []
    for line in table.lines:
        values = dict(line.values)
        for column in columns:
            typed = values[column]
            values[column] = first.setdefault((column, value_key(typed)), typed)
            if name_key(typed) != name_key(values[column]):
                note = f"Line {line.number}: {column} '{typed}' is taken to be '{values[column]}'."
                notes.setdefault((column, typed), note)
        lines.append(Line(line.number, values))
    if notes and {PATIENT, VISIT} <= set(columns):
        _check_no_rivals(table)
    return Table(table.path, table.titles, lines), list(notes.values())


def _check_no_rivals(table: Table) -> None:
    """Patients 1 and 001 may be two people if both have a baseline, and so for visits."""
    first: dict[tuple[tuple[str, ...], ...], Line] = {}
    for line in table.lines:
        visit = value_key(line.values[PATIENT]), value_key(line.values[VISIT])
        other = first.setdefault(visit, line)
        for column in (PATIENT, VISIT):
            ours, theirs = line.values[column], other.values[column]
            if _without_gaps(ours) != _without_gaps(theirs):
                raise UserError(
                    f"{table.place(line)}: is {column} '{ours}' the '{theirs}' of line "
                    f"{other.number}? Spell them alike if so, and plainly apart if not."
                )


def _without_gaps(value: str) -> str:
    return re.sub(r"[\s_]", "", name_key(value))
