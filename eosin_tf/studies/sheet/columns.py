"""The columns that a study knows, and `--columns`, which names a spreadsheet's own for them."""

from collections.abc import Sequence
from itertools import zip_longest

from eosin_tf.errors import UserError
from eosin_tf.labels.tables import Line, Table, column_key

NAME, PATIENT, VISIT, ARM, MANUAL = "name", "patient", "visit", "arm", "manual_peak"
_OURS = (NAME, PATIENT, VISIT, ARM, MANUAL)
_OF_A_SLIDE = (NAME, MANUAL)  # A row may have several of these, side by side.

Listed = str | Sequence[str] | None
Sources = dict[str, list[str]]


def column_keys(listed: Listed) -> list[str]:
    """From a list, or from one text with commas."""
    titles = listed.split(",") if isinstance(listed, str) else listed or []
    return list(dict.fromkeys(filter(None, map(column_key, titles))))


def check_columns(option: str, keys: Sequence[str], table: Table) -> None:
    for key in keys:
        if key not in table.titles:
            raise UserError(
                f"--{option} {key}: {table.path} has no such column, only: "
                f"{', '.join(table.titles)}."
            )


def parse_sources(listed: Listed) -> Sources:
    """For each of our columns, the spreadsheet's. `ours=theirs` may be given either way round."""
    sources: Sources = {}
    for pair in column_keys(listed):
        ours, _, theirs = (side.strip("_") for side in pair.partition("="))
        if ours not in _OURS:
            ours, theirs = theirs, ours
        if ours not in _OURS or not theirs:
            raise UserError(
                f"--columns {pair}: give pairs such as patient=record_id, for any of "
                f"{', '.join(_OURS)}."
            )
        if ours in sources and ours not in _OF_A_SLIDE:
            raise UserError(f"--columns: names two columns for {ours}. Keep one.")
        sources.setdefault(ours, []).append(theirs)
    return sources


def with_our_columns(table: Table, sources: Sources) -> Table:
    """Ours are added to the table's own. A row with several names becomes a row for each."""
    check_columns("columns", [key for keys in sources.values() for key in keys], table)
    names = sources.get(NAME, [NAME])
    manuals = sources.get(MANUAL, [MANUAL] if MANUAL in table.titles else [])
    if len(manuals) not in (0, len(names)):
        raise UserError(
            f"--columns: give a column of {MANUAL} for each column of {NAME}, in the same order."
        )
    lines = []
    for line in table.lines:
        typed = line.values
        shared = typed | {ours: typed[theirs[0]] for ours, theirs in sources.items()}
        slides = [
            shared | {NAME: typed[name]} | ({MANUAL: typed[manual]} if manual else {})
            for name, manual in zip_longest(names, manuals)
        ]
        named = [values for values in slides if values[NAME]]
        lines += [Line(line.number, values) for values in named or slides[:1]]
    return Table(table.path, table.titles | {ours: ours for ours in sources}, lines)
