"""What the app answers.

Every address starts with a secret. There is no cookie, so no other site can ride on one, and no
other user of the machine can read or change anything without being given the address.
"""

import getpass
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import flask
import msgspec
from flask import Response, abort, request

from eosin_tf.cohort.entries import read_entry
from eosin_tf.cohort.index import index_html
from eosin_tf.cohort.table import make_row
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable
from eosin_tf.labels.reviews import review_geojson
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Action, Review
from eosin_tf.result_files.loading import SUMMARY
from eosin_tf.result_files.reviews import add_actions, find_reviews
from eosin_tf.reviewing.app.answers import Question, answer, further_field
from eosin_tf.reviewing.app.cases import Case
from eosin_tf.reviewing.page.rendering import pane_data, report_html
from eosin_tf.storage import json_bytes

_MOST_REQUEST_BYTES = 20_000_000
_COARSEST_LEVEL = 12
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def make_app(
    folders: Callable[[], list[Path]], secret: str, on_saved: Callable[[], None]
) -> flask.Flask:
    """`folders` lists the results that may be served, and `on_saved` is told of each new action."""
    app = flask.Flask(__name__, static_folder=None)
    app.config |= {
        "MAX_CONTENT_LENGTH": _MOST_REQUEST_BYTES,
        "TRUSTED_HOSTS": ["127.0.0.1", "localhost"],
    }
    pages = flask.Blueprint("review", __name__, url_prefix="/<key>")
    known: dict[str, Path] = {}

    @pages.url_value_preprocessor
    def check_secret(_: str | None, values: dict[str, str] | None) -> None:
        given = values.pop("key") if values else ""
        if not secrets.compare_digest(given.encode(), secret.encode()):
            abort(404)

    def folder_of(name: str) -> Path:
        if name not in known:
            known.update({printable(folder.name): folder for folder in folders()})
        if name not in known or not (known[name] / SUMMARY).exists():
            abort(404)
        return known[name]

    @lru_cache(4)
    def open_case(folder: Path, _written: int) -> Case:
        return Case(folder)

    def case_of(name: str, needs_slide: bool = False) -> Case:
        folder = folder_of(name)
        case = open_case(folder, (folder / SUMMARY).stat().st_mtime_ns)
        if needs_slide and case.slide is None:
            abort(404)
        return case

    @pages.get("/")
    @pages.get("/index.html")
    def index() -> str:
        entries = sorted(map(read_entry, folders()), key=lambda entry: entry.path)
        return index_html(entries, [make_row(entry) for entry in entries])

    @pages.get("/<name>/report.html")
    def report(name: str) -> str:
        case = case_of(name)
        review = find_reviews(folder_of(name), case.result.findings).review
        offer = {"hasSlide": case.slide is not None, "reader": getpass.getuser()}
        return report_html(replace(case.result, review=review), True, offer)

    def shown_result(name: str) -> ResultData:
        """The page names its image, which may have been scanned anew since."""
        result = case_of(name).result
        if request.args.get("image") != result.findings.input_hash:
            abort(409)
        return result

    @pages.post("/<name>/count")
    def count(name: str) -> Response:
        return _json(answer(shown_result(name), _question()))

    @pages.post("/<name>/further")
    def further(name: str) -> Response:
        return _json(further_field(shown_result(name), _question()))

    @pages.post("/<name>/actions")
    def actions(name: str) -> Response:
        """Save the actions that are sent, and answer with all that there are."""
        result, folder = shown_result(name), folder_of(name)
        sent = _sent_actions()
        review: Review | None
        if sent:
            review = add_actions(folder, result, sent)
            on_saved()
        else:
            review = find_reviews(folder, result.findings).review
        return _json(review.actions if review else [])

    @pages.get("/<name>/tile/<int:level>/<int:column>/<int:row>.jpg")
    def tile(name: str, level: int, column: int, row: int) -> Response:
        if level > _COARSEST_LEVEL:
            abort(404)
        return Response(
            case_of(name, needs_slide=True).tile(level, column, row), mimetype="image/jpeg"
        )

    @pages.get("/<name>/pane")
    def pane(name: str) -> Response:
        case = case_of(name, needs_slide=True)
        x, y = (request.args.get(axis, 0.0, float) for axis in "xy")
        bounds = case.result.bounds
        if not (abs(x) < 2 * bounds.right and abs(y) < 2 * bounds.bottom):
            abort(400)
        inside = (min(max(x, 0), bounds.right), min(max(y, 0), bounds.bottom))
        return _json(pane_data(case.pane(*inside)))

    @app.errorhandler(UserError)
    def explain(error: UserError) -> Response:
        return Response(printable(error), 422, mimetype="text/plain")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    app.register_blueprint(pages)
    return app


def _json(content: object) -> Response:
    return Response(json_bytes(content), mimetype="application/json")


def _question() -> Question:
    with _refusing_bad_input():
        question = msgspec.json.decode(request.get_data(), type=Question)
        review_geojson(Review(mpp=1, actions=question.actions))
    return question


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, ValueError, IndexError):
        abort(400)


def _sent_actions() -> list[Action]:
    """Nothing is saved that could not be read again."""
    with _refusing_bad_input():
        actions = msgspec.json.decode(request.get_data(), type=list[Action])
        review_geojson(Review(mpp=1, actions=actions))
    return actions
