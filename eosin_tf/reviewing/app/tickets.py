"""How the browser is let in without the secret on its command line, which other users can read.

It gets a ticket in its place. A file that leads to the app would do too, but snap and Flatpak
browsers cannot read one in the temporary folder.
"""

import os
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

_LIFE_SECONDS = 120
_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))


class Tickets:
    """A ticket works once, for a short time and, where the system tells, only for this user."""

    def __init__(self) -> None:
        self._expiries: dict[str, float] = {}
        self._lock = threading.Lock()

    def issue(self) -> str:
        ticket = secrets.token_urlsafe(18)
        self._expiries[ticket] = time.monotonic() + _LIFE_SECONDS
        return ticket

    def redeem(self, ticket: str, client_port: int, own_port: int) -> bool:
        if any(user not in (0, os.getuid()) for user in _users_of(client_port, own_port)):
            return False
        with self._lock:
            return time.monotonic() < self._expiries.pop(ticket, 0)


def _users_of(client_port: int, own_port: int) -> list[int]:
    """Who owns the client's end of a connection on this machine. Only Linux tells."""
    users = []
    for table in _SOCKET_TABLES:
        with suppress(OSError):
            for line in table.read_text().splitlines()[1:]:
                _, local, remote, _, _, _, _, user, *_ = line.split()
                ports = [int(address.rpartition(":")[2], 16) for address in (local, remote)]
                if ports == [client_port, own_port]:
                    users.append(int(user))
    return users
