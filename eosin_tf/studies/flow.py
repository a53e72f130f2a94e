"""What became of a study's slides, from listed to analysed."""

from collections.abc import Sequence

from eosin_tf.studies.slides import MISSING, OK, UNTRUSTED, Slide

LISTED, TRUSTED, REVIEWED, SETTLED = "listed", "trusted", "with decisions", "settled by review"
_NO_RESULT, _FAILED, _NO_PEAK, _COPY = "without a result", "failed", "without a peak", "copies"
LOSSES = (_NO_RESULT, _FAILED, _NO_PEAK, _COPY, UNTRUSTED)


def slide_steps(slide: Slide) -> list[str]:
    """Each listed slide is lost in one way or else trusted. A trusted one may be reviewed."""
    if slide.totals is None:
        return [LISTED, {MISSING: _NO_RESULT, "failed": _FAILED}.get(slide.problem, _NO_PEAK)]
    if slide.status != OK:
        return [LISTED, UNTRUSTED]
    if slide.copy_of:
        return [LISTED, _COPY]
    review = {REVIEWED: slide.is_reviewed, SETTLED: slide.is_settled}
    return [LISTED, TRUSTED, *(step for step, is_reached in review.items() if is_reached)]


def slide_flow(slides: Sequence[Slide]) -> dict[str, int]:
    """The slides at each step, in order."""
    flow = dict.fromkeys((LISTED, *LOSSES, TRUSTED, REVIEWED, SETTLED), 0)
    for slide in slides:
        for step in slide_steps(slide):
            flow[step] += 1
    return flow
