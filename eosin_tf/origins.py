"""The hidden file in a result folder that says where its image lies. No report carries that."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from eosin_tf.errors import UserError, reading
from eosin_tf.storage import RESULT_MARK, write_text

ORIGIN_FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Format 1 had only `owner`.

    Attributes:
        owner: A hash of the image's absolute path.
        image: That path.
        path: The path relative to the folder that `predict` was given.
        model: The folder of the model that counted it.
        stamp: Changes with the image's file or a setting, and tells that without reading either.
        result_id: Of the result that the stamp is for.
    """

    format_version: int = ORIGIN_FORMAT
    owner: str
    image: str = ""
    path: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    model: str = ""
    stamp: str = ""
    result_id: str = ""

    def as_text(self) -> str:
        # Unlike other JSON here, a path may hold bytes that are not UTF-8.
        return json.dumps(asdict(self))


def result_folders(out: Path) -> list[Path]:
    """Those directly in `out`. A copy may have lost its hidden files."""
    signs = (RESULT_MARK, "summary.json", "failure.json")
    folders = (path for path in out.iterdir() if not path.name.startswith("."))
    return sorted(folder for folder in folders if any((folder / sign).exists() for sign in signs))


def read_origin(folder: Path) -> Origin | None:
    """None for a result that was saved from Python."""
    mark = folder / RESULT_MARK
    with reading(mark, "a file of eosin_tf", "Remove it."):
        text = mark.read_text() if mark.exists() else ""
        if not text.startswith("{"):
            return Origin(format_version=1, owner=text) if text else None
        content = json.loads(text)
        if content["format_version"] > ORIGIN_FORMAT:
            raise UserError(f"{folder}: comes from a later release. Upgrade eosin_tf.")
        return Origin(**content)


def write_origin(folder: Path, origin: Origin) -> None:
    write_text(folder / RESULT_MARK, origin.as_text())
