"""Run the app on this machine, at the address that it had before."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from werkzeug.serving import WSGIRequestHandler, make_server

from eosin_tf.cohort.index import check_replaceable
from eosin_tf.errors import UserError
from eosin_tf.reviewing.app.desk import Desk, Role
from eosin_tf.reviewing.app.guarding import guarded_app
from eosin_tf.reviewing.app.lists import list_pages
from eosin_tf.reviewing.app.memory import Address, Memory
from eosin_tf.reviewing.app.sample import sample_pages
from eosin_tf.reviewing.app.slides import slide_pages
from eosin_tf.reviewing.app.tickets import Tickets
from eosin_tf.reviewing.app.watching import watching

_HOST = "127.0.0.1"


@contextmanager
def serving(
    results: Path, port: int, role: Role | None = None, opens_browser: bool = False
) -> Iterator[str]:
    """Serve results, and yield the address.

    Args:
        results: A folder of results, or one result.
        port: With 0, the one that it had before or else any free one.
        role: By default, the open review.
        opens_browser: Whether to show it in the user's browser.
    """
    desk = Desk(results, role or Role())
    if desk.has_table:
        check_replaceable(desk.out)
    memory, tickets = Memory(desk), Tickets()
    listener, address = _listen(port, memory.content.addresses)
    with listener, watching(desk) as on_saved:
        memory.keep_address(address)
        pages = [list_pages(desk), sample_pages(desk, memory), slide_pages(desk, memory, on_saved)]
        app = guarded_app(pages, address.secret, tickets, hides_names=desk.role.is_blind)
        server = make_server(
            _HOST, address.port, app, True, request_handler=_Unlogged, fd=listener.fileno()
        )
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        origin = f"http://{_HOST}:{address.port}"
        try:
            if opens_browser:
                webbrowser.open(f"{origin}/enter?ticket={tickets.issue()}")
            yield f"{origin}/{address.secret}/"
        finally:
            server.shutdown()
            server.server_close()


class _Unlogged(WSGIRequestHandler):
    """Its lines would show the secret."""

    def log(self, *_: object) -> None:
        pass


def _listen(port: int, earlier: list[Address]) -> tuple[socket.socket, Address]:
    for address in earlier:
        if port in (0, address.port):
            with suppress(OSError):
                return socket.create_server((_HOST, address.port)), address
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise UserError(
            f"--port {port} is taken or not allowed. Choose another, or leave it out."
        ) from error
    return listener, Address(listener.getsockname()[1], secrets.token_urlsafe(18))
