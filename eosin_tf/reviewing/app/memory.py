"""What the app remembers, so that a page that is open works again after a restart.

It holds secrets, so it lies in a folder of the user's own, and not with the results.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.images.files import name_key
from eosin_tf.progress import log
from eosin_tf.reviewing.app.desk import Desk
from eosin_tf.storage import from_json, json_hash, read_versioned, write_json

_FORMAT = 1


@dataclass(frozen=True)
class Address:
    port: int
    secret: str


@dataclass
class Remembered:
    """`addresses` has the earliest first. `reader` is the name that was last typed in a page."""

    format_version: int = _FORMAT
    addresses: list[Address] = field(default_factory=list)
    reader: str = ""


class Memory:
    """That of one results folder and one reading. No address of one reading opens another."""

    def __init__(self, desk: Desk) -> None:
        role = desk.role
        blind_reader = name_key(role.reader) if role.is_blind else None
        name = json_hash([str(desk.results), role.reading, blind_reader])[:24]
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        self._path = Path(state) / "eosin_tf" / f"review-{name}.json"
        self.content = Remembered()
        with suppress(UserError, ValueError):
            self.content = from_json(Remembered, read_versioned(self._path, _FORMAT))

    def keep_address(self, address: Address) -> None:
        if address not in self.content.addresses:
            self.content.addresses.append(address)
            self._save()

    def keep_reader(self, reader: str) -> None:
        if reader != self.content.reader:
            self.content.reader = reader
            self._save()

    def _save(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.parent.chmod(0o700)
            write_json(self._path, self.content)
        except OSError as error:
            log.warning(
                "Warning: %s cannot be written (%s), so open pages will not outlast a restart. "
                "Set XDG_STATE_HOME to a folder of your own.",
                self._path.parent,
                error.strerror,
            )
