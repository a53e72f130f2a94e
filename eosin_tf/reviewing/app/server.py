"""Run the app on this machine, and keep the tables in step with it."""

import logging
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from werkzeug.serving import make_server

from eosin_tf.cohort.folders import TABLE
from eosin_tf.cohort.index import check_replaceable, write_cohort
from eosin_tf.errors import UserError
from eosin_tf.origins import result_folders
from eosin_tf.progress import log
from eosin_tf.result_files.loading import SUMMARY
from eosin_tf.reviewing.app.routes import make_app

_HOST = "127.0.0.1"


@contextmanager
def serving(results: Path, port: int) -> Iterator[str]:
    """Serve a folder of results, or one result, and yield the address. Port 0 takes a free one."""
    is_one = (results / SUMMARY).exists()
    out = results.resolve().parent if is_one else results
    if not is_one and not (results.is_dir() and result_folders(results)):
        raise UserError(f"{results}: holds no results. Give the --out folder of predict.")
    has_table = not is_one or (out / TABLE).exists()
    if has_table:
        check_replaceable(out)
    is_queued = threading.Event()

    def rewrite_tables() -> None:
        is_queued.clear()
        try:
            write_cohort(out)
        except OSError as error:
            log.warning(
                "%s could not be updated (%s). Is it open elsewhere?", out / TABLE, error.strerror
            )

    with ThreadPoolExecutor(1) as scribe, _listening(port) as listener:

        def on_saved() -> None:
            if has_table and not is_queued.is_set():
                is_queued.set()
                scribe.submit(rewrite_tables)

        def folders() -> list[Path]:
            return [results.resolve()] if is_one else result_folders(out)

        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its lines would show the secret.
        secret, port = secrets.token_urlsafe(18), listener.getsockname()[1]
        server = make_server(
            _HOST, port, make_app(folders, secret, on_saved), True, fd=listener.fileno()
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        on_saved()  # Downloads may have been dropped into the folders.
        try:
            yield f"http://{_HOST}:{port}/{secret}/"
        finally:
            server.shutdown()
            server.server_close()


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise UserError(
            f"--port {port} is taken or not allowed. Choose another, or leave it out."
        ) from error


@contextmanager
def opened_in_browser(address: str) -> Iterator[None]:
    """Through a private file, since other users can read a browser's command line."""
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "review.html"
        page.write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
        webbrowser.open(page.as_uri())
        yield
