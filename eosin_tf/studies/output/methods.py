"""A methods paragraph, filled in from what the results say produced them."""

from collections.abc import Iterable, Iterator

from eosin_tf.result.replicates import REPLICATES
from eosin_tf.result.wording import PLACES
from eosin_tf.studies.agreement import ADDED_CELLS
from eosin_tf.studies.study import Study


def methods_paragraph(study: Study) -> str:
    if not any(slide.peak for slide in study.slides.listed):
        return "No slide has a peak count."
    return " ".join([*_counting(study), *_endpoints(study), *_agreement(study)])


def names_of_tests(study: Study) -> tuple[str, str]:
    """Of the tests between arms: for responders, and for the percent change."""
    if len({patient.stratum for patient in study.sheet.patients if patient.arm}) > 1:
        return "the Cochran-Mantel-Haenszel test", "van Elteren's test"
    return "Fisher's exact test", "Wilcoxon's rank-sum test"


def _each(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))


def _counting(study: Study) -> Iterator[str]:
    slides = [slide for slide in study.slides.listed if not slide.copy_of]
    summaries = [slide.summary for slide in slides if slide.summary]
    areas = [f"{slide.field_mm2:g}" for slide in study.slides.listed if slide.peak]
    finest, coarsest = (f"{pick(summary.mpp for summary in summaries):.2f}" for pick in (min, max))
    sizes = finest if finest == coarsest else f"{finest} to {coarsest}"
    yield (
        f"Eosinophils were counted in {len(summaries):,} H&E images at {sizes} µm per pixel with "
        f"eosin_tf {_each(s.eosin_tf for s in summaries)} (model "
        f"{_each(s.model_hash[:12] for s in summaries)}), which follows the Monte Carlo dropout "
        "method of Lin et al. (arXiv:2309.16536), with "
        f"{_each(s.samples for s in summaries)} draws and seed {_each(s.seed for s in summaries)}."
    )
    yield (
        f"The peak count is the most eosinophils {_each(PLACES[s.region] for s in summaries)} "
        f"in any one field of {_each(areas)} mm², given as the median and 90% interval of "
        f"{REPLICATES:,} simulated replicates."
    )
    yield (
        f"For each {' and '.join(study.sheet.by)}, the peak is the highest over its slides in each "
        "replicate, with the calibration error shared between slides."
    )
    if rules := [summary.criterion.in_words for summary in summaries if summary.criterion]:
        yield (
            f"A {' and '.join(study.sheet.by)} is below the criterion if none of its slides has "
            f"{_each(rules)}, where those fields do not overlap."
        )
    if reviewed := sum(slide.is_reviewed for slide in slides):
        yield (
            f"The counts of {reviewed:,} of the images follow a reader's decisions, which settled "
            f"{sum(slide.is_settled for slide in slides):,} of them."
        )


def _endpoints(study: Study) -> Iterator[str]:
    trial = study.trial
    if not trial or not trial.follow_ups:
        return
    yield (
        f"All {len(trial.patients):,} listed patients were analysed at every follow-up. One with a "
        "missing or untrusted visit counted as a non-responder, and observed cases were analysed "
        "apart. Shares of responders have Clopper-Pearson 95% intervals."
    )
    if trial.baseline:
        yield (
            f"The percent change of the peak from {trial.baseline} is given as the median with its "
            "exact 95% interval, and was taken as 0 where it is unknown."
        )
    if trial.control:
        of_shares, of_changes = names_of_tests(study)
        strata = " and ".join(study.sheet.strata)
        weights = f", with Mantel-Haenszel weights over strata of {strata}" if strata else ""
        yield (
            f"Differences in response from {trial.control} have Miettinen-Nurminen 95% intervals"
            f"{weights}, and were tested by {of_shares}."
        )
        if trial.baseline:
            yield f"Percent changes were compared by the Hodges-Lehmann shift and {of_changes}."
        yield "Tests are two-sided, and not adjusted for multiple comparisons."


def _agreement(study: Study) -> Iterator[str]:
    compared = {
        "of the model, before any review, with manual peak counts": study.model.pairs,
        "between readers": study.readers,
    }
    if kinds := [kind for kind, pairs in compared.items() if pairs]:
        yield (
            f"Agreement {', and '.join(kinds)} was measured over slides by the intraclass "
            "correlation (two-way, absolute agreement, single measure), Bland-Altman limits on the "
            f"logarithm of the count plus {ADDED_CELLS}, and Cohen's kappa. Its 95% intervals "
            "allow for several slides of one patient, by effective sample size and the jackknife."
        )
