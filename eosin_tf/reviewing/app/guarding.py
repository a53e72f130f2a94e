"""What all of the app's pages share: the secret, the headers, and errors in plain words.

Every address starts with a secret. There is no cookie, so no other site can ride on one, and no
other user of the machine can read or change anything without being given the address.
"""

import secrets
from collections.abc import Iterable

import flask
from flask import Response, abort, request
from werkzeug.exceptions import HTTPException

from eosin_tf.errors import UserError, describe_failure
from eosin_tf.images.files import printable
from eosin_tf.progress import log
from eosin_tf.reviewing.app.tickets import Tickets

_MOST_REQUEST_BYTES = 20_000_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_WRONG_ADDRESS = "This address is not the app's. Use the one that eosin review shows."
_NAMELESS = "A file of this slide cannot be read or written. Review without --blind names it."


def guarded_app(
    pages: Iterable[flask.Blueprint], secret: str, tickets: Tickets, hides_names: bool
) -> flask.Flask:
    """An app that serves the pages under the secret.

    Args:
        pages: Their addresses start after the secret.
        secret: Starts every address.
        tickets: Lead to the first page.
        hides_names: Whether errors must not name files, as for a blind reader.
    """
    app = flask.Flask(__name__, static_folder=None)
    app.config |= {
        "MAX_CONTENT_LENGTH": _MOST_REQUEST_BYTES,
        "TRUSTED_HOSTS": ["127.0.0.1", "localhost"],
    }
    guarded = flask.Blueprint("guarded", __name__, url_prefix="/<key>")

    @guarded.url_value_preprocessor
    def check_secret(_: str | None, values: dict[str, str] | None) -> None:
        given = values.pop("key") if values else ""
        if not secrets.compare_digest(given.encode(), secret.encode()):
            abort(404, _WRONG_ADDRESS)

    @app.get("/enter")
    def enter() -> Response:
        ports = (int(request.environ[name]) for name in ("REMOTE_PORT", "SERVER_PORT"))
        if not tickets.redeem(request.args.get("ticket", ""), *ports):
            abort(404, _WRONG_ADDRESS)
        return Response(status=303, headers={"Location": f"/{secret}/"})

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response:
        """Flask itself would log the address, which holds the secret."""
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        cause = _NAMELESS if hides_names else printable(describe_failure("The app", error))
        log.warning("Warning: %s", cause)
        return Response(cause, 422 if isinstance(error, UserError) else 500, mimetype="text/plain")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    for blueprint in pages:
        guarded.register_blueprint(blueprint)
    app.register_blueprint(guarded)
    return app
