"""A pathologist's count as it is typed: a number, a bound, or a code for none."""

import math
import re
from dataclasses import dataclass

from eosin_tf.errors import UserError
from eosin_tf.studies.sheet.columns import MANUAL

_BLANKS = {"", "-", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "#n/a", "nd", "none", "null"}
_BLANKS |= {"missing", "unknown", "not done"}
_BLANKS |= {"ni", "inv", "unk", "nask", "asku", "nav", "navu", "msk", "np"}  # REDCap's codes.
_CODE = re.compile(r"(-\d+|666|777|888|99\d|[1-9]\d{3,})([.,]0+)?")
_NUMBER = r"\d+(?:[.,]\d{1,2})?"
_COUNT = re.compile(rf"(?P<sign>[<>]=?)?(?P<number>{_NUMBER})(?:(?P<plus>\+)|-(?P<to>{_NUMBER}))?")
_PLAIN_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "–": "-", " ": None, "\xa0": None})


@dataclass(frozen=True)
class Manual:
    """The least and the most that a count can be. They differ for a bound such as ">100"."""

    low: float
    high: float


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS


def is_code(text: str) -> bool:
    """Whether it is a number such as 999 or -9, which databases use for a missing value."""
    return bool(_CODE.fullmatch(text))


def parse_manual(text: str, place: str) -> Manual | None:
    """None for a blank or a code. `place` names the line in an error."""
    if is_blank(text) or is_code(text):
        return None
    found = _COUNT.fullmatch(text.translate(_PLAIN_SIGNS))
    manual = _bounds(found) if found else None
    if manual is None or manual.low > manual.high:
        raise UserError(
            f"{place}: {MANUAL} is '{text}'. Give a count such as 42, >100, <15 or 20-30, or "
            "leave it empty."
        )
    return manual


def _bounds(found: re.Match[str]) -> Manual:
    number = float(found["number"].replace(",", "."))
    if found["to"]:
        return Manual(number, float(found["to"].replace(",", ".")))
    match found["sign"] or found["plus"]:
        case ">":
            return Manual(math.floor(number) + 1, math.inf)
        case ">=" | "+":
            return Manual(number, math.inf)
        case "<":
            return Manual(0, math.ceil(number) - 1)
        case "<=":
            return Manual(0, number)
    return Manual(number, number)
