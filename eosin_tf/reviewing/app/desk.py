"""One run of the app: which results it serves, under which names, and to whom."""

import getpass
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eosin_tf.cohort.codes import Codes
from eosin_tf.cohort.entries import folder_name
from eosin_tf.errors import UserError
from eosin_tf.origins import MIRROR_MARK, TABLE, cohort_folder, result_folders
from eosin_tf.result.decisions import Action, ReadingKind
from eosin_tf.result_files.loading import SUMMARY


@dataclass(frozen=True)
class Role:
    """The options of `review`. `reader` is empty where the page asks for the name."""

    reader: str = ""
    is_blind: bool = False
    adjudicates: bool = False

    @property
    def reading(self) -> ReadingKind:
        if self.adjudicates:
            return "final"
        return "blind" if self.is_blind else "open"

    def own(self, actions: list[Action]) -> list[Action]:
        """What a page sends, as actions of this reading and no other."""
        if self.reading == "blind":
            return [replace(action, reading="blind", reader=self.reader) for action in actions]
        return [action for action in actions if action.reading == self.reading]


def login_name() -> str:
    """Empty where the user has none, as in many containers."""
    with suppress(KeyError, OSError, ImportError):
        return getpass.getuser()
    return ""


class Desk:
    """The results that the app serves.

    Args:
        results: The `--out` folder of `predict`, a mirrored folder in it, or one result.
        role: Who reads, and how.

    Attributes:
        out: The `--out` folder.
        has_table: False for one result that belongs to no cohort.
    """

    def __init__(self, results: Path, role: Role) -> None:
        self.results, self.role = results.resolve(), role
        self._is_one = (results / SUMMARY).exists()
        if not self._is_one and not (results.is_dir() and result_folders(results)):
            raise UserError(f"{results}: holds no results. Give the --out folder of predict.")
        is_part = self._is_one or (results / MIRROR_MARK).exists()
        self.out = cohort_folder(self.results) if is_part else self.results
        self.has_table = not self._is_one or (self.out / TABLE).exists()
        self._codes = Codes(self.out) if role.is_blind else None
        self._known: dict[str, Path] = {}

    def folders(self) -> list[Path]:
        return [self.results] if self._is_one else result_folders(self.results)

    def name_of(self, folder: Path) -> str:
        """What stands for a result in addresses."""
        name = folder_name(folder, self.out)
        return self._codes.of(name) if self._codes else name

    def rank_of(self, folder: Path) -> str:
        """Sorts the results into this reader's order."""
        name = folder_name(folder, self.out)
        return self._codes.rank(name, self.role.reader) if self._codes else name

    def find(self, name: str) -> Path | None:
        """The folder of a finished result."""
        if name not in self._known:
            self._known = {self.name_of(folder): folder for folder in self.folders()}
        folder = self._known.get(name)
        return folder if folder and (folder / SUMMARY).exists() else None
