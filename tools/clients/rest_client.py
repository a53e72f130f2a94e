"""Send a PNG or JPEG to TF Serving over REST, print its count and save its maps.

It needs only Python:

python rest_client.py http://localhost:8501/v1/models/eosin photo.jpg 0.25
"""

import base64
import json
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

TIMEOUT_SECONDS = 600  # The server has its own, of 30 s unless --rest_api_timeout_in_ms is given.


def request_body(image: bytes, mpp: float, signature: str = "from_bytes") -> str:
    row = {"image_bytes": {"b64": base64.b64encode(image).decode()}, "mpp": mpp}
    return json.dumps({"signature_name": signature, "instances": [row]})


def read_reply(text: str | bytes) -> dict[str, bytes]:
    (row,) = json.loads(text)["predictions"]
    return {
        name.removesuffix("_png_bytes"): base64.b64decode(value["b64"])
        for name, value in row.items()
    }


def read_count(text: str | bytes) -> dict[str, Any]:
    """The outputs of `cells`, without the zeros that a batch pads its lists with."""
    (row,) = json.loads(text)["predictions"]
    cells = sum(probability > 0 for probability in row["probability"])
    return row | {name: row[name][:cells] for name in ("points", "probability", "epistemic")}


def predict(url: str, image: bytes, mpp: float) -> dict[str, bytes]:
    """PNG files by the name of their map."""
    return read_reply(_post(url, request_body(image, mpp)))


def count(url: str, image: bytes, mpp: float) -> dict[str, Any]:
    return read_count(_post(url, request_body(image, mpp, "cells_from_bytes")))


def _post(url: str, body: str) -> bytes:
    request = Request(f"{url}:predict", body.encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
        return reply.read()


if __name__ == "__main__":
    address, picture, pixel_size = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    counted = count(address, picture.read_bytes(), pixel_size)
    low, high = counted["interval"]
    caveat = "" if counted["trusted"] else "; NOT TRUSTED"
    print(f"{counted['count']} eosinophils (90% interval {low} to {high}){caveat}")
    for map_name, data in predict(address, picture.read_bytes(), pixel_size).items():
        Path(f"{picture.stem}.{map_name}.png").write_bytes(data)
