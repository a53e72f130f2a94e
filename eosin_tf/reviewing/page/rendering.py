"""The review page: `report.html` offline, and the same page in the review app."""

import base64
from functools import cache
from pathlib import Path

from eosin_tf.counting.histology import with_histology
from eosin_tf.report.pages import render
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Review
from eosin_tf.result.histology import SHARES, TITLES
from eosin_tf.result.wording import lack_of_peak, place_of_fields
from eosin_tf.reviewing.page.content import page_data
from eosin_tf.reviewing.page.setting import Setting
from eosin_tf.storage import json_bytes


def report_html(result: ResultData, setting: Setting) -> str:
    summary, app = result.findings, setting.app
    data = page_data(result, setting) if result.pictures.panes else None
    has_measures = data and result.tissue_samples is not None and not setting.hides_model
    return render(
        "reviewing/page/report.html",
        title=app.code if app and app.code else summary.input.path or summary.input.name,
        summary=summary,
        setting=setting,
        shows_own_count=bool(data and data["showsOwnCount"]),
        where=place_of_fields(summary),
        lack_of_peak=None if summary.peak else lack_of_peak(summary),
        measures=measures_html(result, result.review) if has_measures else "",
        modules=_modules(),
        data=json_bytes(data).decode().replace("<", "\\u003c") if data else None,
    )


def measures_html(result: ResultData, review: Review | None) -> str:
    """The inside of the page's card on histology, under a review."""
    if review and review.standing:
        result = with_histology(result, review)
    template = "reviewing/page/measures.html"
    return render(template, measured=result.findings, titles=TITLES, shares=SHARES)


@cache
def _modules() -> dict[str, str]:
    """The page's import map. It holds the scripts themselves, so the page is one file."""
    modules = {}
    for path in sorted(Path(__file__).with_name("scripts").glob("*.js")):
        # A module in a data URL has no folder for "./" to start from.
        source = path.read_bytes().replace(b'"./', b'"scripts/')
        encoded = base64.b64encode(source).decode()
        modules[f"scripts/{path.name}"] = f"data:text/javascript;base64,{encoded}"
    return modules
