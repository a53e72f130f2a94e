"""The codes under which blind readers see slides, and each reader's order."""

import base64
import hmac
import secrets
from pathlib import Path

from filelock import FileLock

from eosin_tf.images.files import name_key
from eosin_tf.storage import write_text

_KEY_FILE = ".blind-key"
_CODE_LENGTH = 8


class Codes:
    """They come from a random key in the results folder, so they last and tell nothing."""

    def __init__(self, out: Path) -> None:
        path = out / _KEY_FILE
        if not path.exists():
            with FileLock(out / f"{_KEY_FILE}.lock"):
                if not path.exists():
                    write_text(path, secrets.token_hex(16))
        self._key = path.read_bytes()

    def of(self, folder_name: str) -> str:
        return self._digest(folder_name)[:_CODE_LENGTH]

    def rank(self, folder_name: str, reader: str) -> str:
        """Sorting by this shuffles the slides, in another way for each reader."""
        return self._digest(f"{name_key(reader)}\n{folder_name}")

    def _digest(self, text: str) -> str:
        return base64.b32encode(hmac.digest(self._key, text.encode(), "sha256")).decode()
