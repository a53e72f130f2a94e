"""Regenerate every accuracy figure about the shipped models, and the model card.

    python -m tools.figures DATA WORK [--only STEP,STEP]

WORK is that of `tools.rebuild`, whose folds show what happens on tissue that training never saw.
`main` lists the steps. Score report-only data with a frozen model, never to choose one.
"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import fire
import numpy as np

import eosin_tf
from eosin_tf.evaluation.metrics_file import METRICS, TITLES, Measured, Metrics, read_metrics
from eosin_tf.inference.networks import RUNTIMES
from eosin_tf.inference.runner import MAP_NAMES
from eosin_tf.model.loading import load_model
from eosin_tf.result import histology
from eosin_tf.result.counts import ImagePeak
from eosin_tf.result.wording import percent
from eosin_tf.storage import write_json
from tools.histology_figures import abscesses
from tools.lab_figures import folds, labs, left_out
from tools.rebuild import ROOT, SAVED_MODELS
from tools.shift_figures import moved_cells, robustness, trust
from tools.simulated_histology import share_study
from tools.simulated_peaks import study
from tools.tables import DOCS, PAGE, publish, table
from tools.training_data import examples_in, is_validation

_TEST_SETS = {
    "cells/new_patients": "Atlas, new patients, model-labelled",
    "cells/test": "Atlas cells, model-labelled",
    "lizard/test": "Lizard test",
    "esophagus": "esophagus",
    "tissue/test": "Atlas tissue, model-labelled",
}
_COUNTS = (
    "labelled_count",
    "count_over_labelled",
    "interval_images_large",
    "interval_coverage_large",
    "interval_width_over_count_large",
    "cells_labelled",
    "candidate_recall",
    "cells_found",
    "cell_f1",
    "cell_precision",
    "cell_recall",
    "false_cell_auroc_doubt",
)
_SLIDES = ("eoe-biopsy.svs", "no-eoe.svs", "junction.svs", "duodenum.svs")


def _score(folder: str, data: Path, work: Path, model_name: str = "default") -> Metrics:
    """Once for each model, and stored beside its weights."""
    model, title = load_model(model_name), _TEST_SETS[folder]
    name = folder.replace("/", "_")
    out = work / "scores" / model.hash[:8] / name
    shipped = model.folder / "evaluations" / name
    if not (out / METRICS).exists():
        if (shipped / METRICS).exists() and read_metrics(
            shipped / METRICS
        ).model_hash == model.hash:
            return read_metrics(shipped / METRICS)
        eosin_tf.evaluate(data / folder, out=out, model=model_name)
    metrics = read_metrics(out / METRICS)
    if folder.startswith("cells/") and metrics.overall:
        metrics.overall.figures["dice"] = None  # Its labels are points.
    slices = {key: part for key, part in metrics.slices.items() if key.startswith("source=")}
    shipped.mkdir(parents=True, exist_ok=True)
    write_json(shipped / METRICS, replace(metrics, data=title, slices=slices), None)
    return metrics


def _rows(names: Sequence[str], columns: Sequence[Measured | None]) -> list[list[str]]:
    measured = [column for column in columns if column]
    return [[TITLES[name], *(one.shown(name, False) for one in measured)] for name in names]


def test(data: Path, work: Path) -> None:
    new, cells, lizard, esophagus, tissue = (_score(folder, data, work) for folder in _TEST_SETS)
    paper = [_score(folder, data, work, "paper") for folder in ("lizard/test", "esophagus")]
    columns = {
        "New patients": new.overall,
        "Atlas test": cells.overall,
        "Lizard": lizard.overall,
        "Lizard, known slides": lizard.slices["source=dpath"],
        "Esophagus": esophagus.overall,
        "Lizard, by `paper`": paper[0].overall,
    }
    rows = _rows((*_COUNTS, "dice"), list(columns.values()))
    publish(PAGE, "cells", table(["Figure", *columns], rows))
    by_patient = [*_by_patient("New patients", new), *_by_patient("Atlas test", cells)]
    header = ["Set", "Patient", "Labelled count", "Count", "Ratio"]
    publish(PAGE, "patients", table(header, by_patient))
    claims = [name for name in TITLES if name.startswith(("entropy_", "claim_"))]
    publish(PAGE, "claims", table(["Figure", "Lizard"], _rows(claims, [lizard.overall])))
    publish(PAGE, "tissue", f"{tissue.tissue}.")


def _by_patient(title: str, metrics: Metrics) -> Iterator[list[str]]:
    patients: dict[str, np.ndarray] = {}
    for image in metrics.per_image:
        sums = patients.setdefault(image["group"], np.zeros(2))
        sums += image["labelled_count"], image["count"]
    for name, (labelled, count) in patients.items():
        ratio = f"{count / labelled:.2f}" if labelled >= 10 else ""
        yield [title, name, f"{labelled:g}", f"{count:g}", ratio]


def _peak_cells(peak: ImagePeak | None) -> list[object]:
    if peak is None:
        return ["none", "", "", ""]
    chances = map(percent, (peak.p_at_least_15, peak.p_at_most_1 or 0))
    return [peak.count, "{} to {}".format(*peak.interval), *chances]


def slides(data: Path, work: Path) -> None:
    peaks, measures = [], []
    for name in _SLIDES:
        result = eosin_tf.analyse(data / "slides" / name)
        result.save(work / "slides" / Path(name).stem)
        found = result.findings
        anywhere = _peak_cells(found.peak_any_tissue)[0]
        areas = [f"{area:.2f}" for area in (found.tissue_mm2, found.epithelium_mm2)]
        trusted = ", ".join(f"`{warning.reason}`" for warning in found.warnings) or "none"
        peaks.append([f"`{name}`", *areas, *_peak_cells(found.peak), anywhere, trusted])
        if found.histology:
            measures.append([f"`{name}`", *map(_measure, vars(found.histology).values())])
    header = ["Slide", "Tissue, mm²", "Epithelium, mm²", "Peak", "90% interval", "15 or more"]
    publish(PAGE, "slides", table([*header, "At most 1", "In any tissue", "Warnings"], peaks))
    publish(PAGE, "histology", table(["Slide", *histology.TITLES.values()], measures))


def _measure(measure: histology.Measure | None) -> str:
    return "{} ({} to {})".format(measure.value, *measure.interval) if measure else "n/a"


def int8(data: Path, work: Path) -> None:
    counts, gaps = [], []
    for example in filter(is_validation, examples_in(data / "cells/train")[::2]):
        image, mpp = example.image, example.mpp
        fast, exact = (eosin_tf.analyse(image, mpp, runtime=runtime) for runtime in RUNTIMES)
        counts.append([sum(cell.probability for cell in one.cells) for one in (fast, exact)])
        by_map = [np.abs(fast.maps[name] - exact.maps[name]) for name in MAP_NAMES]
        gaps.append(max(np.percentile(differences, 99.9) for differences in by_map))
    fast_counts, exact_counts = np.transpose(counts)
    dense = exact_counts >= 10
    errors = np.abs(fast_counts[dense] / exact_counts[dense] - 1)
    rows = [
        ("Fields", len(gaps)),
        ("Expected count, all fields", f"{fast_counts.sum() / exact_counts.sum() - 1:+.1%}"),
        ("Largest difference in a field with 10 or more", f"{errors.max():.1%}"),
        (
            "Bound on the maps' difference at 99.9% of pixels, median field",
            f"{np.median(gaps):.3f}",
        ),
        ("The same, worst field", f"{max(gaps):.3f}"),
    ]
    publish(PAGE, "int8", table(["Figure", "int8 against float32"], rows))


def simulation(data: Path, work: Path) -> None:
    rows = []
    for area in (2, 20):
        found = study(500, area)
        peaks = f"{found.lowest_peak} to {found.highest_peak}"
        scores = f"{found.coverage:.1%}", f"{found.mean_width:.1f}"
        rows.append([area, peaks, *scores, f"{found.calibration_error:.3f}"])
    header = ["Healthy tissue, mm²", "True peaks", "Coverage", "Mean width"]
    publish(PAGE, "simulation", table([*header, "Calibration error of 15 or more"], rows))
    share = share_study(200)
    publish(
        PAGE,
        "share",
        f"On 200 simulated slides its mean error is {share.mean_error:.3f}, and "
        f"{share.within_five_points:.0%} are within 0.05. "
        f"Its interval covers {share.coverage:.0%}.",
    )


def card(data: Path, work: Path) -> None:
    folder = eosin_tf.card("default", out=work / "card")
    text = (folder / "MODEL_CARD.md").read_text(encoding="utf-8")
    text = text.replace("(figures/", "(docs/figures/")
    (ROOT / "MODEL_CARD.md").write_text(text, encoding="utf-8")
    shutil.copytree(folder / "figures", DOCS / "figures", dirs_exist_ok=True)
    shutil.copy(folder / "model_card.json", SAVED_MODELS["default"])


def demo(data: Path, work: Path) -> None:
    """The README's picture."""
    eosin_tf.demo(out=work / "demo")
    figure = eosin_tf.load_result(work / "demo/synthetic").figure()
    figure.savefig(DOCS / "figures/demo.jpg", dpi=80)


def main(data: str, work: str, only: str | tuple[str, ...] = ()) -> None:
    report_only = (test, slides, trust, robustness, moved_cells, abscesses)
    for step in (*report_only, folds, left_out, labs, int8, simulation, card, demo):
        if not only or step.__name__ in only:
            step(Path(data), Path(work))


if __name__ == "__main__":
    fire.Fire(main)
