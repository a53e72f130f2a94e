"""The sample as a blind gallery. Nothing that it sends names an image or shows a score."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import flask
from filelock import FileLock
from flask import Response, abort

from eosin_tf.lab.crops import crop_box, crop_file
from eosin_tf.lab.drawing import SAMPLE_LOCK
from eosin_tf.labels.sample_file import (
    WINDOW,
    SampleRow,
    checked_verdict,
    read_sample,
    write_sample,
)
from eosin_tf.origins import SAMPLE
from eosin_tf.report.pages import render
from eosin_tf.reviewing.app.desk import Desk, login_name
from eosin_tf.reviewing.app.memory import Memory
from eosin_tf.reviewing.app.messages import as_json, sent

_NO_SAMPLE = "These results have no sample. Draw one with eosin sample."
_NO_ROW = "This crop is no longer in sample.csv. Reload the page."
_READ_ELSEWHERE = "This crop got another verdict meanwhile, which stays. Reload the page."
Click = tuple[float, float]  # Shares of the crop's width and height.


@dataclass(frozen=True)
class Item:
    """One crop. `margin` is the share of its side that lies outside a window, at each edge."""

    key: str
    kind: str
    verdict: str
    clicks: list[Click]
    margin: float


@dataclass(frozen=True)
class Given:
    """A verdict, in place of the one that the page knew: `was`. An empty one takes that back."""

    verdict: str
    was: str
    clicks: list[Click]
    reader: str


def sample_pages(desk: Desk, memory: Memory) -> flask.Blueprint:
    pages, path = flask.Blueprint("sample", __name__), desk.out / SAMPLE

    def rows() -> list[SampleRow]:
        return read_sample(path) if path.exists() else abort(404, _NO_SAMPLE)

    def row_of(key: str, among: list[SampleRow]) -> SampleRow:
        return next((row for row in among if row.key == key), None) or abort(404, _NO_ROW)

    @pages.get("/sample.html")
    def gallery() -> str:
        shown = [row for row in rows() if row.mpp and crop_file(desk.out, row).exists()]
        shown.sort(key=lambda row: (row.kind == WINDOW, row.key))  # The keys shuffle them.
        return render(
            "reviewing/app/sample.html",
            items=[vars(_item(row)) for row in shown],
            reader=desk.role.reader or memory.content.reader or login_name(),
            is_reader_given=bool(desk.role.reader),
        )

    @pages.get("/sample.crop")
    def crop() -> Response:
        row = row_of(flask.request.args.get("key", ""), rows())
        return Response(crop_file(desk.out, row).read_bytes(), mimetype="image/jpeg")

    @pages.post("/sample.verdict")
    def verdict() -> Response:
        given = sent(Given)
        reader = desk.role.reader or " ".join(given.reader.split())
        with FileLock(desk.out / SAMPLE_LOCK):
            before = rows()
            row = row_of(flask.request.args.get("key", ""), before)
            if row.verdict not in (given.was, given.verdict):
                abort(409, _READ_ELSEWHERE)
            judged = _judged(row, given, reader)
            write_sample(path, [judged if one is row else one for one in before])
        if reader and not desk.role.reader:
            memory.keep_reader(reader)
        return as_json(_item(judged))

    return pages


def _item(row: SampleRow) -> Item:
    box = crop_box(row)
    side = box.size[0]
    clicks = [((x - box.left) / side, (y - box.top) / side) for x, y in row.clicks or []]
    margin = (row.window.left - box.left) / side
    return Item(row.key, row.kind, row.verdict, clicks, margin)


def _judged(row: SampleRow, given: Given, reader: str) -> SampleRow:
    try:
        verdict = checked_verdict(given.verdict, row.kind)
    except ValueError as error:
        abort(400, f"{error}.")
    if not verdict:
        return replace(row, verdict="", clicks=None, reader="", time="")
    box, clicks = crop_box(row), None
    if row.kind == WINDOW and verdict == str(len(given.clicks)):
        side = box.size[0]
        clicks = [(round(box.left + x * side), round(box.top + y * side)) for x, y in given.clicks]
    time = datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
    return replace(row, verdict=verdict, clicks=clicks, reader=reader, time=time)
