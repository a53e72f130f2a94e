"""A methods paragraph, filled in from what the results say produced them."""

from collections.abc import Iterable, Sequence

from eosin_tf.result.replicates import REPLICATES
from eosin_tf.result.wording import PLACES
from eosin_tf.studies.agreement import RESAMPLES
from eosin_tf.studies.slides import Slide


def _each(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))


def methods_paragraph(slides: Sequence[Slide], by: Sequence[str], has_agreement: bool) -> str:
    summaries = [slide.entry.summary for slide in slides if slide.entry and slide.entry.summary]
    peaks = [summary.peak for summary in summaries if summary.peak]
    if not peaks:
        return "No slide has a peak count."
    finest, coarsest = (f"{pick(summary.mpp for summary in summaries):.2f}" for pick in (min, max))
    sizes = finest if finest == coarsest else f"{finest} to {coarsest}"
    sentences = [
        f"Eosinophils were counted in {len(summaries):,} H&E images at {sizes} µm per pixel with "
        f"eosin_tf {_each(s.eosin_tf for s in summaries)} (model "
        f"{_each(s.model_hash[:12] for s in summaries)}), which follows the Monte Carlo dropout "
        "method of Lin et al. (arXiv:2309.16536), with "
        f"{_each(s.samples for s in summaries)} draws and seed {_each(s.seed for s in summaries)}.",
        f"The peak count is the most eosinophils {_each(PLACES[s.region] for s in summaries)} "
        f"in any one field of {_each(f'{peak.hpf_mm2:g}' for peak in peaks)} mm², given as the "
        f"median and 90% interval of {REPLICATES:,} simulated replicates.",
        f"For each {' and '.join(by)}, the peak is the highest over its slides in each replicate, "
        "with the calibration error shared between slides.",
    ]
    if reviewed := sum(slide.is_reviewed for slide in slides):
        sentences.append(
            f"A reader reviewed {reviewed:,} of the images, whose counts follow those decisions."
        )
    if unknown := sum(bool(slide.problem) for slide in slides):
        sentences.append(
            f"Slides without a usable peak ({unknown:,}) made their groups incomplete, and those "
            "were not counted as responders."
        )
    if has_agreement:
        sentences.append(
            "Agreement with manual peak counts was measured over slides by the intraclass "
            "correlation (two-way, absolute agreement, single measure), Bland-Altman limits and "
            f"Cohen's kappa, with 95% intervals from {RESAMPLES:,} bootstrap resamples of patients."
        )
    return " ".join(sentences)
