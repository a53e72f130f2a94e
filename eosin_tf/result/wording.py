"""The answer in plain words."""

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.result.summary import Region, Summary

PLACES: dict[Region, str] = {
    "epithelium": "in squamous epithelium",
    "all_tissue": "in any tissue",
    "roi": "in the marked region",
}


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
    where, cells = PLACES[summary.region], summary.cells
    if cells.count is None or cells.interval is None:
        return "No tissue found, so there is no count."
    if summary.peak:
        peak = summary.peak
        answer = (
            f"Peak eosinophil count {where}: {_counted(peak.count, peak.interval)} in one field of "
            f"{peak.hpf_mm2:g} mm². {_chance(summary)}"
        )
        if summary.region != "epithelium":
            return answer
        return f"{answer} Epithelium: {summary.epithelium_mm2:.2g} mm². {_any_tissue(summary)}"
    if summary.peak_any_tissue:
        return f"{lack_of_peak(summary)}, so it has no peak. {_any_tissue(summary)}"
    anywhere = PLACES["roi" if summary.region == "roi" else "all_tissue"]
    total = _counted(cells.count, cells.interval)
    return f"Eosinophil count {anywhere}: {total}. {lack_of_peak(summary)}, so it has no peak."


def _chance(summary: Summary) -> str:
    assert summary.peak is not None
    criterion = summary.criterion
    if criterion is None:
        return f"Probability of {DIAGNOSTIC} or more: {percent(summary.peak.p_at_least_15)}."
    chance = f"Probability of {criterion.in_words}: {percent(criterion.probability)}."
    if criterion.fields == 1:
        return chance
    return f"{chance} Their mean: {_counted(criterion.mean, criterion.interval)}."


def place_of_fields(summary: Summary) -> str:
    """Without a peak in the epithelium, the fields are the highest in any tissue."""
    return PLACES[summary.region if summary.peak else "all_tissue"]


def lack_of_peak(summary: Summary) -> str:
    """Why an image that has tissue has no peak."""
    if summary.peak_any_tissue and not summary.epithelium_mm2:
        return "No squamous epithelium was found"
    if summary.peak_any_tissue:
        return f"There is too little epithelium for a field ({summary.epithelium_mm2:.2g} mm²)"
    if any(warning.reason == "too_little_tissue" for warning in summary.warnings):
        return "There is too little tissue for a field"
    return "The image is smaller than one field"


def _any_tissue(summary: Summary) -> str:
    peak = summary.peak_any_tissue
    return f"Peak in any tissue: {_counted(peak.count, peak.interval)}." if peak else ""


def _counted(count: float, interval: tuple[float, float]) -> str:
    return f"{count:g} (90% interval {interval[0]:g} to {interval[1]:g})"
