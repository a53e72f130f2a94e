"""A study's spreadsheet, checked, with our columns and one spelling for each value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.labels.tables import Line, Table, read_table
from eosin_tf.studies.sheet.columns import (
    ARM,
    MANUAL,
    NAME,
    PATIENT,
    VISIT,
    Listed,
    check_columns,
    column_keys,
    parse_sources,
    with_our_columns,
)
from eosin_tf.studies.sheet.counts import is_code
from eosin_tf.studies.sheet.redcap import from_redcap, is_redcap, redcap_sources
from eosin_tf.studies.sheet.spelling import unify_spellings

# Excel's day numbers from 1954 to 2064, and dates in figures or with a month's name.
_DATE = re.compile(
    r"[2-5]\d{4}(\.\d+)?|(19|20)\d{6}|\d{1,4}([-/. ])(\d\d?|[a-z]{3,9})\3\d{2,4}\b.*"
)
_DATE_IN_WORDS = re.compile(r"[a-z]{3,9}\.? \d\d?, \d{4}")


@dataclass(frozen=True)
class Patient:
    """`arm` is empty where none is given. `stratum` has a value for each column of `--strata`."""

    name: str
    arm: str = ""
    stratum: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sheet:
    """What the spreadsheet says.

    Attributes:
        table: A line for each slide.
        by: The columns that make a group.
        strata: The columns that make a stratum.
        renamed: The pairs of `--columns`.
        patients: Also those without a slide. Empty unless it has patients and visits.
        notes: What was read otherwise than it was typed.
    """

    table: Table
    by: list[str]
    strata: list[str]
    renamed: list[str]
    patients: list[Patient]
    notes: list[str]


def read_sheet(path: Path, by: Listed, strata: Listed, columns: Listed) -> Sheet:
    """The arguments after `path` are the options of `study`."""
    table = _read_our_columns(path, columns)
    known = [key for key in (PATIENT, VISIT) if key in table.titles]
    grouping, stratifying = column_keys(by) or known or [NAME], column_keys(strata)
    check_columns("by", grouping, table)
    check_columns("strata", stratifying, table)
    arm = [ARM] if ARM in table.titles else []
    spelt = dict.fromkeys(key for key in (*known, *arm, *grouping, *stratifying) if key != NAME)
    table, notes = unify_spellings(table, list(spelt))

    is_trial = known == [PATIENT, VISIT]
    patients = []
    if is_trial:
        _check_filled(table, [PATIENT])
        table = _with_patients_values(table, [*arm, *stratifying])
        patients = _patients(table, stratifying)
    slides = [line for line in table.lines if line.values[NAME] or line.values.get(VISIT)]
    if is_trial or is_redcap(table):
        table = Table(path, table.titles, slides)
    _check_filled(table, [*grouping, VISIT] if is_trial else grouping)
    if is_trial:
        _check_no_dates(table)
    notes += _code_notes(table)
    return Sheet(table, grouping, stratifying, column_keys(columns), patients, notes)


def _read_our_columns(path: Path, columns: Listed) -> Table:
    sources = parse_sources(columns)
    way_out = "Name the column of the slides' names with --columns name=COLUMN."
    table = read_table(path, sources.get(NAME, [NAME])[0], way_out)
    if is_redcap(table):
        return from_redcap(with_our_columns(table, redcap_sources(table) | sources))
    return with_our_columns(table, sources)


def _check_filled(table: Table, columns: Sequence[str]) -> None:
    for line in table.lines:
        for column in columns:
            if not line.values[column]:
                raise UserError(f"{table.place(line)}: has no {column}. Fill it in on every row.")


def _check_no_dates(table: Table) -> None:
    for line in table.lines:
        visit = line.values[VISIT]
        if _DATE.fullmatch(visit.lower()) or _DATE_IN_WORDS.fullmatch(visit.lower()):
            raise UserError(
                f"{table.place(line)}: visit '{visit}' is a date, or Excel's number for one, and "
                "dates do not say which visits compare. Name each visit, such as baseline or week "
                "12; or call the column date, and give --by patient,date."
            )


def _with_patients_values(table: Table, columns: Sequence[str]) -> Table:
    """A patient's arm or stratum need stand on only one of the rows."""
    known: dict[str, dict[str, str]] = {line.values[PATIENT]: {} for line in table.lines}
    for line in table.lines:
        patient = line.values[PATIENT]
        for column in columns:
            value = line.values[column]
            if value and known[patient].setdefault(column, value) != value:
                raise UserError(
                    f"{table.place(line)}: patient '{patient}' has the {column} '{value}', and "
                    f"'{known[patient][column]}' above. A patient has one arm and one stratum: "
                    "correct it, or group by that column under another name."
                )
    lines = [Line(line.number, line.values | known[line.values[PATIENT]]) for line in table.lines]
    return Table(table.path, table.titles, lines)


def _patients(table: Table, strata: Sequence[str]) -> list[Patient]:
    in_an_arm = [line for line in table.lines if line.values.get(ARM)]
    _check_filled(Table(table.path, table.titles, in_an_arm), strata)
    rows = {line.values[PATIENT]: line.values for line in table.lines}
    return [
        Patient(name, row.get(ARM, ""), tuple(row[column] for column in strata))
        for name, row in rows.items()
    ]


def _code_notes(table: Table) -> list[str]:
    lines: dict[str, list[str]] = {}
    for line in table.lines:
        if is_code(typed := line.values.get(MANUAL, "")):
            lines.setdefault(typed, []).append(f"line {line.number}")
    return [
        f"{MANUAL} {code} is taken for a missing value, not a count: {', '.join(places)}."
        for code, places in lines.items()
    ]
