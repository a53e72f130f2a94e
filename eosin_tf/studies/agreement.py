"""Agreement between the tool's peaks and a pathologist's, over slides."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting.estimates import estimate
from eosin_tf.storage import Json
from eosin_tf.studies.groups import value_key
from eosin_tf.studies.response import PATIENT
from eosin_tf.studies.slides import Slide

AGREEMENT_FORMAT = 1
RESAMPLES = 1000
_LIMITS = 1.96  # Bland and Altman's limits of agreement, in standard deviations.


@dataclass(frozen=True)
class Pairs:
    """One row for each slide that has both peaks."""

    slides: list[Slide]
    tool: np.ndarray
    manual: np.ndarray
    is_lower_bound: np.ndarray

    @classmethod
    def of(cls, slides: Sequence[Slide]) -> "Pairs":
        rows = [(s, s.manual, s.totals) for s in slides if s.manual and s.totals is not None]
        return cls(
            [slide for slide, _, _ in rows],
            np.array([estimate(totals).count for _, _, totals in rows], float),
            np.array([manual.count for _, manual, _ in rows]),
            np.array([manual.is_lower_bound for _, manual, _ in rows], bool),
        )

    def most_apart(self, number: int) -> list[int]:
        """Rows, by the gap in square roots: 20 against 5 is worse than 90 against 70."""
        gap = np.sqrt(self.tool) - np.sqrt(self.manual)
        gap = np.where(self.is_lower_bound, np.minimum(gap, 0), gap)
        return [
            row for row in np.argsort(-np.abs(gap), kind="stable")[:number].tolist() if gap[row]
        ]


def icc(ratings: np.ndarray) -> float:
    """Two-way, absolute agreement, single measure: Shrout and Fleiss's ICC(2, 1).

    `ratings` is `[subject, rater]`.
    """
    subjects, raters = ratings.shape
    centred = ratings - ratings.mean()
    by_subject, by_rater = centred.mean(1, keepdims=True), centred.mean(0, keepdims=True)
    between_subjects = raters * (by_subject**2).sum() / (subjects - 1)
    between_raters = subjects * (by_rater**2).sum() / (raters - 1)
    error = ((centred - by_subject - by_rater) ** 2).sum() / ((subjects - 1) * (raters - 1))
    total = between_subjects + (raters - 1) * error + raters * (between_raters - error) / subjects
    return float((between_subjects - error) / total)


def kappa(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's, for two boolean arrays."""
    by_chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - by_chance) / (1 - by_chance))


def _statistics(pairs: Pairs, rows: np.ndarray) -> dict[str, float]:
    """A lower bound is no count, but says which side of a threshold it is on if it reaches that."""
    tool, manual, is_exact = pairs.tool[rows], pairs.manual[rows], ~pairs.is_lower_bound[rows]
    difference = (tool - manual)[is_exact]
    bias, spread = difference.mean(), difference.std(ddof=1)
    result = {
        "icc": icc(np.column_stack([tool, manual])[is_exact]),
        "bias": bias,
        "lower_limit": bias - _LIMITS * spread,
        "upper_limit": bias + _LIMITS * spread,
    }
    for name, lowest in THRESHOLDS.items():
        is_known = is_exact | (manual >= lowest)
        says, truth = tool[is_known] >= lowest, manual[is_known] >= lowest
        result |= {
            f"sensitivity_{name}": says[truth].mean(),
            f"specificity_{name}": (~says[~truth]).mean(),
            f"kappa_{name}": kappa(says, truth),
        }
    return result


def agreement(pairs: Pairs) -> Json:
    """`agreement.json`. Intervals are 95% percentiles from resampling whole patients."""
    owners = [value_key(slide.columns.get(PATIENT) or slide.name) for slide in pairs.slides]
    patients, patient = np.unique(owners, return_inverse=True)
    random, everyone = np.random.default_rng(0), np.arange(len(owners))
    # A statistic is NaN wherever the slides leave it undefined.
    with (
        np.errstate(all="ignore"),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        values, resampled = _statistics(pairs, everyone), []
        for _ in range(RESAMPLES):
            times = np.bincount(
                random.integers(len(patients), size=len(patients)), minlength=len(patients)
            )
            resampled.append(list(_statistics(pairs, everyone.repeat(times[patient])).values()))
        bounds = np.nanpercentile(resampled, [2.5, 97.5], axis=0).T.round(4)
    content: Json = {
        "format_version": AGREEMENT_FORMAT,
        "slides": len(owners),
        "patients": len(patients),
        "lower_bounds": [
            s.name
            for s, is_bound in zip(pairs.slides, pairs.is_lower_bound, strict=True)
            if is_bound
        ],
    }
    for (name, value), interval in zip(values.items(), bounds, strict=True):
        has_interval = len(patients) > 1 and np.isfinite(interval).all()
        content[name] = {
            "value": round(float(value), 4) if np.isfinite(value) else None,
            "interval": interval.tolist() if has_interval else None,
        }
    return content
