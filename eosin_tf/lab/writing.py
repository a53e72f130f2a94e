"""A calibrated model's folder, with its validation as JSON and as a page."""

import base64
import io
import shutil
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from eosin_tf.errors import UserError
from eosin_tf.lab.calibrating import Validation
from eosin_tf.lab.crops import CROPS
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import (
    DESCRIPTION,
    MODEL_FORMAT,
    Description,
    memory_file,
    weights_file,
)
from eosin_tf.model.loading import Model, load_model
from eosin_tf.report.pages import render
from eosin_tf.storage import staged, write_json, write_text

PAGE, RECORD = "validation.html", "validation.json"


def check_replaceable(out: Path, base: Model) -> None:
    """Only an earlier calibration of the same model may be replaced."""
    if not any(out.glob("[!.]*")):
        return
    with suppress(UserError):
        earlier = load_model(out)
        if earlier.calibration.lab and earlier.base_hash == base.hash and (out / PAGE).exists():
            return
    raise UserError(f"{out}: holds other files. Choose a new or empty folder as --out.")


def write_calibrated(
    base: Model, calibration: Calibration, report: Validation, results: Path, out: Path
) -> Validation:
    """Return the report as it is stored, with the new model's hash."""
    files = [base.folder / name for name in (*base.converted, "about.json")]
    for name in base.parts:
        files += [weights_file(base.folder, name), memory_file(base.folder, name)]
    for path in files:
        if path.exists() and base.folder != out.resolve():
            with staged(out / path.name) as draft:
                shutil.copyfile(path, draft)
    stored = {field.name: getattr(base, field.name) for field in fields(Description)}
    description = replace(Description(**stored), format_version=MODEL_FORMAT)
    write_json(out / DESCRIPTION, replace(description, calibration=calibration), None)
    report = replace(report, model_hash=load_model(out).hash)
    write_json(out / RECORD, report)
    write_text(out / PAGE, _page(report, results))
    return report


def _page(report: Validation, results: Path) -> str:
    crops = {}
    for difference in report.differences:
        with suppress(FileNotFoundError):
            data = (results / CROPS / f"{difference.key}.jpg").read_bytes()
            crops[difference.key] = base64.b64encode(data).decode()
    plot = base64.b64encode(_reliability_plot(report)).decode()
    return render("lab/validation.html", report=report, crops=crops, plot=plot)


def _reliability_plot(report: Validation) -> bytes:
    figure, file = Figure((4.4, 4), layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for title, scores in (("before", report.before), ("after", report.after)):
        predicted = [point.predicted for point in scores.reliability]
        observed = np.array([point.observed.value for point in scores.reliability])
        intervals = np.array([point.observed.interval for point in scores.reliability])
        errors = np.abs(intervals.T - observed)
        axes.errorbar(predicted, observed, errors, fmt="o-", label=title, elinewidth=0.8)
    axes.set(xlabel="The model's probability", ylabel="Share that the reader calls eosinophils")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
