"""Markdown tables, and their places in the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
PAGE = "results.md"  # Where the figures on accuracy stand.


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)
    )


def publish(page: str, name: str, text: str) -> None:
    """Print a table, and put it between the page's two `<!-- name -->` marks."""
    print(text, flush=True)
    mark = f"<!-- {name} -->"
    content = (DOCS / page).read_text(encoding="utf-8")
    content, found = re.subn(
        f"{mark}.*{mark}", lambda _: f"{mark}\n{text}\n{mark}", content, flags=re.S
    )
    if not found:
        raise ValueError(f"docs/{page} has no {mark}")
    (DOCS / page).write_text(content, encoding="utf-8")
