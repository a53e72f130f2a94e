"""Typed values from a page, and to it."""

from typing import TypeVar

import msgspec
from flask import Response, abort, request

from eosin_tf.storage import json_bytes

Sent = TypeVar("Sent")


def as_json(content: object) -> Response:
    return Response(json_bytes(content), mimetype="application/json")


def sent(kind: type[Sent]) -> Sent:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except msgspec.MsgspecError:
        abort(400, "The page sent damaged decisions.")
