"""The Jinja templates of every page."""

import base64
import re
from pathlib import Path

import jinja2

from eosin_tf.clinical import DIAGNOSTIC, RESEARCH_USE
from eosin_tf.result.pictures import Picture
from eosin_tf.result.wording import percent

_ROOM = Path(__file__).parent


def data_url(picture: Picture) -> str:
    return f"data:image/{picture.kind};base64,{base64.b64encode(picture.data).decode()}"


def _as_markdown_text(text: object) -> str:
    one_line = re.sub(r"[\r\n]", " ", str(text))
    return re.sub(r"([\\`*_\[\]<>|])", r"\\\1", one_line)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_ROOM / "templates", _ROOM.parent]),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"percent": percent, "markdown": _as_markdown_text, "data_url": data_url}
_TEMPLATES.globals |= {"research_use": RESEARCH_USE, "diagnostic": DIAGNOSTIC}


def render(template: str, **values: object) -> str:
    """`template` is a name in `templates/`, or a path within the package."""
    return _TEMPLATES.get_template(template).render(**values)
