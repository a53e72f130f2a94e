"""A slide's page in the app, and all that it asks for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import flask
from flask import Response, abort, request

from eosin_tf.labels.reviews import check_shapes
from eosin_tf.report.pages import data_url
from eosin_tf.result.decisions import Action
from eosin_tf.result_files.loading import SUMMARY
from eosin_tf.result_files.reviews import FoundReviews, add_actions, find_reviews, is_locked
from eosin_tf.reviewing.app.answers import Question, answer, further_field
from eosin_tf.reviewing.app.cases import Case
from eosin_tf.reviewing.app.desk import Desk, login_name
from eosin_tf.reviewing.app.memory import Memory
from eosin_tf.reviewing.app.messages import as_json, sent
from eosin_tf.reviewing.page.content import pane_data
from eosin_tf.reviewing.page.rendering import measures_html, report_html
from eosin_tf.reviewing.page.setting import LOCKED, Served, Setting
from eosin_tf.storage import json_hash

_COARSEST_LEVEL = 12
_NO_RESULT = "This result has been moved, or is being counted again. Open it from the list."
_NO_SLIDE = "The slide is no longer where it was counted. Run predict on it in its new place."
_SCANNED_ANEW = "The slide has been scanned anew since this page was opened."


@dataclass(frozen=True)
class Saved:
    """The reply to a page's actions: all of its reading that there are now.

    Only the adjudicator is told how many `blind_actions` there are.
    """

    actions: list[Action]
    notes: list[str]
    why_closed: str
    blind_actions: int | None


def slide_pages(desk: Desk, memory: Memory, on_saved: Callable[[], None]) -> flask.Blueprint:
    """The routes under a slide's name.

    Args:
        desk: Has the results and the reader's role.
        memory: Keeps the name that the reader types.
        on_saved: Is told of each new action.
    """
    pages, role = flask.Blueprint("slides", __name__), desk.role

    @lru_cache(4)
    def open_case(folder: Path, _written: int) -> Case:
        return Case(folder)

    def case_of(name: str) -> Case:
        folder = desk.find(name) or abort(404, _NO_RESULT)
        return open_case(folder, (folder / SUMMARY).stat().st_mtime_ns)

    def image_id(name: str, case: Case) -> str:
        input_hash = case.result.findings.input_hash
        return json_hash([name, input_hash])[:16] if role.is_blind else input_hash

    def shown_case(name: str) -> Case:
        """The page names its image, which may have been scanned anew since."""
        case = case_of(name)
        if request.args.get("image") != image_id(name, case):
            abort(409, _SCANNED_ANEW)
        return case

    def case_with_slide(name: str) -> Case:
        case = case_of(name)
        return case if case.slide else abort(410, _NO_SLIDE)

    def setting_of(name: str, case: Case, found: FoundReviews) -> Setting:
        served = Served(
            reading=role.reading,
            reader=role.reader or memory.content.reader or login_name(),
            is_reader_given=bool(role.reader),
            code=name if role.is_blind else "",
            image_id=image_id(name, case),
            has_slide=case.slide is not None,
        )
        index_link = "../" * (name.count("/") + 1) + "index.html"
        notes = [] if role.is_blind else found.notes  # They name files.
        return Setting(index_link, notes, is_locked(case.folder), served)

    def question() -> Question:
        asked = sent(Question)
        actions = _checked(asked.actions)
        return asked if role.reading == "open" else replace(asked, actions=role.own(actions))

    @pages.get("/<path:name>/report.html")
    def report(name: str) -> str:
        case = case_of(name)
        case.find_slide()
        found = find_reviews(case.folder, case.result)
        if role.adjudicates and not (found.review and found.review.blind_readers):
            abort(404, "Nobody has read this slide blind, so there is nothing to adjudicate.")
        return report_html(replace(case.result, review=found.review), setting_of(name, case, found))

    @pages.post("/<path:name>/count")
    def count(name: str) -> Response:
        counted = answer(shown_case(name).result, question())
        return as_json(counted if role.reading == "open" else counted.without_model())

    @pages.post("/<path:name>/further")
    def further(name: str) -> Response:
        field = further_field(shown_case(name).result, question())
        return as_json(replace(field, estimate=None) if field and role.reading != "open" else field)

    @pages.post("/<path:name>/histology")
    def histology(name: str) -> Response:
        if role.reading != "open":
            abort(404)
        result = shown_case(name).result
        return as_json(measures_html(result, result.review_of(_checked(sent(list[Action])))))

    @pages.post("/<path:name>/actions")
    def actions(name: str) -> Response:
        case = shown_case(name)
        if new := role.own(_checked(sent(list[Action]))):
            if is_locked(case.folder):
                abort(423, LOCKED)
            add_actions(case.folder, case.result, new)
            on_saved()
            if not role.reader and (typed := request.args.get("reader")):
                memory.keep_reader(typed)
        found = find_reviews(case.folder, case.result)
        setting, review = setting_of(name, case, found), found.review or case.result.review_of([])
        own = review.only(role.reading, role.reader if role.reading == "blind" else None)
        blind = len(review.only("blind").actions) if role.adjudicates else None
        return as_json(Saved(own.actions, list(setting.notes), setting.why_closed(review), blind))

    @pages.get("/<path:name>/tile/<int:level>/<int:column>/<int:row>.jpg")
    def tile(name: str, level: int, column: int, row: int) -> Response:
        if level > _COARSEST_LEVEL:
            abort(404)
        return Response(case_with_slide(name).tile(level, column, row), mimetype="image/jpeg")

    @pages.get("/<path:name>/picture/<digest>")
    def picture(name: str, digest: str) -> Response:
        panes = case_of(name).result.pictures.panes
        shown = [pane.tissue for pane in panes]
        if role.reading == "open":
            shown += [layer for pane in panes for layer in pane.layers.values()]
        found = next((one for one in shown if one.digest == digest), None) or abort(404)
        return Response(found.data, mimetype=f"image/{found.kind}")

    @pages.get("/<path:name>/pane")
    def pane(name: str) -> Response:
        case = case_with_slide(name)
        x, y = (request.args.get(axis, 0.0, float) for axis in "xy")
        bounds = case.result.bounds
        if not (abs(x) < 2 * bounds.right and abs(y) < 2 * bounds.bottom):
            abort(400)
        inside = (min(max(x, 0), bounds.right), min(max(y, 0), bounds.bottom))
        hides_model = role.reading != "open"
        drawn = case.pane(*inside, has_maps=not hides_model)
        return as_json(pane_data(drawn, hides_model, data_url))

    return pages


def _checked(actions: list[Action]) -> list[Action]:
    """Nothing is saved that could not be read again."""
    try:
        check_shapes(actions)
    except ValueError:
        abort(400, "The page sent damaged decisions.")
    return actions
