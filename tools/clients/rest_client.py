"""Send a PNG or JPEG to TF Serving over REST, and save the maps. Needs only Python.

python rest_client.py http://localhost:8501/v1/models/eosin photo.jpg 0.25
"""

import base64
import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

TIMEOUT_SECONDS = 600  # The server has its own, of 30 s unless --rest_api_timeout_in_ms is given.


def request_body(image: bytes, mpp: float) -> str:
    row = {"image_bytes": {"b64": base64.b64encode(image).decode()}, "mpp": mpp}
    return json.dumps({"signature_name": "from_bytes", "instances": [row]})


def read_reply(text: str | bytes) -> dict[str, bytes]:
    (row,) = json.loads(text)["predictions"]
    return {
        name.removesuffix("_png_bytes"): base64.b64decode(value["b64"])
        for name, value in row.items()
    }


def predict(url: str, image: bytes, mpp: float) -> dict[str, bytes]:
    """PNG files by the name of their map."""
    request = Request(
        f"{url}:predict", request_body(image, mpp).encode(), {"Content-Type": "application/json"}
    )
    with urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
        return read_reply(reply.read())


if __name__ == "__main__":
    picture = Path(sys.argv[2])
    for map_name, data in predict(sys.argv[1], picture.read_bytes(), float(sys.argv[3])).items():
        Path(f"{picture.stem}.{map_name}.png").write_bytes(data)
