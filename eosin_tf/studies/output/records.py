"""`agreement.json`, and `study.json`: the record of what produced every number."""

import shlex
from importlib.metadata import version

from eosin_tf.labels.reviews import review_files
from eosin_tf.storage import Json, file_hash
from eosin_tf.studies.agreement import ADDED_CELLS, Agreement
from eosin_tf.studies.notes import study_notes
from eosin_tf.studies.output.methods import methods_paragraph
from eosin_tf.studies.output.tables import rounded
from eosin_tf.studies.slides import OK, Slide
from eosin_tf.studies.statistics.intervals import Interval
from eosin_tf.studies.study import Study
from eosin_tf.version import __version__

STUDY_FORMAT = 2
_LIBRARIES = ("numpy", "scipy", "statsmodels")
_DIGITS = 4


def study_record(study: Study) -> Json:
    """It holds no absolute path and no time, so the same inputs give the same record."""
    sheet, trial = study.sheet, study.trial
    settings = {
        "by": ",".join(sheet.by),
        "baseline": trial.baseline if trial else None,
        "control": trial.control if trial else None,
        "strata": ",".join(sheet.strata) or None,
        "columns": ",".join(sheet.renamed) or None,
    }
    options = [f"--{option}={value}" for option, value in settings.items() if value]
    spreadsheet = sheet.table.path
    command = ["eosin", "study", "RESULTS", f"--metadata={spreadsheet.name}", "--out=OUT", *options]
    slides = [_slide_record(slide) for slide in study.slides.listed]
    return {
        "format_version": STUDY_FORMAT,
        "by": sheet.by,
        "notes": study_notes(study),
        "methods": methods_paragraph(study),
        "command": shlex.join(command),
        "settings": settings,
        "eosin_tf": __version__,
        "libraries": {name: version(name) for name in _LIBRARIES},
        "metadata": {"name": spreadsheet.name, "sha256": file_hash(spreadsheet)},
        "models": sorted({slide["model_hash"] for slide in slides if "model_hash" in slide}),
        "changes_since_lock": study.changes_since_lock,
        "slides": slides,
    }


def _slide_record(slide: Slide) -> Json:
    summary = slide.summary
    if not (slide.entry and summary):
        return {"name": slide.name}
    reviews = review_files(slide.entry.folder) if slide.is_reviewed else []
    return {
        "name": slide.name,
        "input_hash": summary.input_hash,
        "result_id": summary.result_id,
        "model_hash": summary.model_hash,
        "eosin_tf": summary.eosin_tf,
        "samples": summary.samples,
        "seed": summary.seed,
        "mpp": summary.mpp,
        "region": summary.region,
        "hpf_mm2": slide.field_mm2 if slide.peak else None,
        "review_hashes": {path.name: file_hash(path) for path in reviews},
    }


def agreement_record(study: Study) -> Json | None:
    """The top level is the model's alone. None where there is nothing to compare."""
    if not (study.model.pairs or study.reviewed or study.readers):
        return None
    uncounted = [one.slide.name for one in study.disagreements if one.slide.model_peak is None]
    return {
        "format_version": STUDY_FORMAT,
        "ratio_of": f"(count + {ADDED_CELLS}) / (reference + {ADDED_CELLS})",
        **_agreement(study.model),
        "without_peak": uncounted,
        "reviewed": _agreement(study.reviewed) if study.reviewed else None,
        "readers": [
            {"reader": reader, "reference": reference, **_agreement(agreement)}
            for (reader, reference), agreement in study.readers.items()
        ],
    }


def _agreement(agreement: Agreement) -> Json:
    figures, pairs = agreement.figures, agreement.pairs
    bounds = [pair for pair in pairs if not pair.is_exact]
    content = {
        "slides": len(pairs),
        "patients": figures.patients,
        "slides_untrusted": sum(pair.slide.status != OK for pair in pairs),
        "lower_bounds": [pair.slide.name for pair in bounds if pair.reference.low],
        "upper_bounds": [pair.slide.name for pair in bounds if not pair.reference.low],
        "icc": _figure(figures.icc),
        "bias": _figure(figures.limits.bias),
        "lower_limit": _figure(figures.limits.lower),
        "upper_limit": _figure(figures.limits.upper),
    }
    for name, at in figures.thresholds.items():
        content |= {
            f"sensitivity_{name}": _figure(at.sensitivity) | {"slides": at.positive},
            f"specificity_{name}": _figure(at.specificity) | {"slides": at.negative},
            f"kappa_{name}": _figure(at.kappa),
        }
    return content


def _figure(interval: Interval) -> Json:
    bounds = [rounded(interval.low, _DIGITS), rounded(interval.high, _DIGITS)]
    return {
        "value": rounded(interval.value, _DIGITS),
        "interval": bounds if interval.has_bounds else None,
    }
