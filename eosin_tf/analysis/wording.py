"""The answer in plain words."""

from eosin_tf.analysis.summary import Region, Summary
from eosin_tf.clinical import DIAGNOSTIC

PLACES: dict[Region, str] = {"all_tissue": "in any tissue", "roi": "in the marked region"}


def percent(probability: float) -> str:
    """Never 0% or 100%."""
    if probability < 0.01:
        return "under 1%"
    if probability > 0.99:
        return "over 99%"
    return f"{int(100 * probability + 0.5)}%"


def conclusion(summary: Summary) -> str:
    sentences = []
    if summary.synthetic:
        sentences.append("Synthetic picture.")
    sentences.append(_answer(summary))
    if summary.warnings:
        sentences.append("Caution:")
        sentences += [warning.message for warning in summary.warnings]
    return " ".join(sentences)


def _answer(summary: Summary) -> str:
    where, peak, cells = PLACES[summary.region], summary.peak, summary.cells
    if cells.count is None or cells.interval is None:
        if summary.region == "roi":
            return f"No tissue found {where}, so there is no count."
        return "No tissue found, so there is no count."
    if peak is None:
        return (
            f"Eosinophil count {where}: {_counted(cells.count, cells.interval)}. "
            "The image is smaller than one field, so it has no peak."
        )
    return (
        f"Peak eosinophil count {where}: {_counted(peak.count, peak.interval)} in one field of "
        f"{peak.hpf_mm2:g} mm². Probability of {DIAGNOSTIC} or more: {percent(peak.p_at_least_15)}."
    )


def _counted(count: int, interval: tuple[int, int]) -> str:
    return f"{count} (90% interval {interval[0]} to {interval[1]})"
