"""The slides whose review would settle most of the counting's doubt about who responds."""

from dataclasses import dataclass

from eosin_tf.studies.slides import OK, Slide
from eosin_tf.studies.trial import Outcome, Trial

_LEAST_VARIANCE = 0.01  # As of an outcome that is 99% certain.


@dataclass(frozen=True)
class Doubt:
    """`share` is the slide's part of all the doubt, and `endpoint` the one with most of that."""

    slide: Slide
    outcome: Outcome
    endpoint: str
    share: float


def slides_to_review(trial: Trial) -> list[Doubt]:
    """The most useful first."""
    found = []
    for outcome in trial.follow_up_outcomes:
        for slide in outcome.group.slides if outcome.status == OK else ():
            by_endpoint = {
                name: _variance_settled(slide, outcome, name) for name in trial.endpoints
            }
            endpoint = max(by_endpoint, key=by_endpoint.__getitem__)
            found.append((sum(by_endpoint.values()), slide, outcome, endpoint))
    total = sum(variance for variance, *_ in found)
    found.sort(key=lambda one: -one[0])
    return [
        Doubt(slide, outcome, endpoint, variance / total)
        for variance, slide, outcome, endpoint in found
        if variance >= _LEAST_VARIANCE
    ]


def _variance_settled(slide: Slide, outcome: Outcome, endpoint: str) -> float:
    """How far the variance of the patient's response falls, on average, once the slide is known.

    A slide beside one that is plainly inflamed settles nothing, however doubtful it is itself.
    """
    responds = outcome.group.meets(endpoint).mean()
    if not responds:
        return 0.0
    slide_meets = slide.meets(endpoint).mean()
    return float(responds**2 * (1 - slide_meets) / slide_meets)
