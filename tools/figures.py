"""Regenerate every accuracy figure about the shipped models, and the model card.

    python -m tools.figures DATA WORK [--only STEP,STEP]

The steps are test, slides, robustness, unfamiliar, int8, simulation and card. The first four score
report-only data: run them on a frozen model, never to choose one.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import fire
import numpy as np

import eosin_tf
from eosin_tf.evaluation.metrics_file import METRICS, TITLES, Measured, Metrics, read_metrics
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.inference.networks import RUNTIMES
from eosin_tf.inference.runner import MAP_NAMES
from eosin_tf.labels.datasets import Reading, find_examples
from eosin_tf.model.loading import load_model
from eosin_tf.network.presets import MODEL_MPP
from eosin_tf.result.counts import ImagePeak
from eosin_tf.result.wording import percent
from eosin_tf.storage import write_json
from eosin_tf.training.augment import jpeg
from tools.rebuild import ROOT, SAVED_MODELS
from tools.simulated_peaks import study
from tools.tables import DOCS, publish, table
from tools.training_data import examples_in, is_validation

PAGE = "results.md"
_EOE_MPP, _GLASS = 0.2528, 243
_DENSE_RIGHT_SECTION = Box(34_600, 5200, 35_880, 6480)  # At 0.5 µm; never trained on.
_TEST_SETS = {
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
    if not (out / METRICS).exists():
        eosin_tf.evaluate(data / folder, out=out, model=model_name)
    metrics = read_metrics(out / METRICS)
    if folder == "cells/test" and metrics.overall:
        metrics.overall.figures["dice"] = None  # Its labels are points.
    slices = {key: part for key, part in metrics.slices.items() if key.startswith("source=")}
    shipped = model.folder / "evaluations" / name
    shipped.mkdir(parents=True, exist_ok=True)
    write_json(shipped / METRICS, replace(metrics, data=title, slices=slices), None)
    return metrics


def _rows(names: Sequence[str], columns: Sequence[Measured | None]) -> list[list[str]]:
    measured = [column for column in columns if column]
    return [[TITLES[name], *(one.shown(name, False) for one in measured)] for name in names]


def test(data: Path, work: Path) -> None:
    cells, lizard, esophagus, tissue = (_score(folder, data, work) for folder in _TEST_SETS)
    paper = [_score(folder, data, work, "paper") for folder in ("lizard/test", "esophagus")]
    header = [
        "Figure",
        "Atlas",
        "Lizard",
        "Lizard, known slides",
        "Esophagus",
        "Lizard, by `paper`",
    ]
    columns = [cells.overall, lizard.overall, lizard.slices["source=dpath"], esophagus.overall]
    columns.append(paper[0].overall)
    publish(PAGE, "cells", table(header, _rows((*_COUNTS, "dice"), columns)))

    patients: dict[str, np.ndarray] = {}
    for image in cells.per_image:
        sums = patients.setdefault(image["group"], np.zeros(2))
        sums += image["labelled_count"], image["count"]
    by_patient = [
        (name, f"{labelled:g}", f"{count:g}", f"{count / labelled:.2f}" if labelled else "n/a")
        for name, (labelled, count) in patients.items()
    ]
    publish(PAGE, "patients", table(["Patient", "Labelled count", "Count", "Ratio"], by_patient))
    claims = [name for name in TITLES if name.startswith(("entropy_", "claim_"))]
    publish(PAGE, "claims", table(["Figure", "Lizard"], _rows(claims, [lizard.overall])))
    publish(PAGE, "tissue", f"{tissue.tissue}.")


def _peak_cells(peak: ImagePeak | None) -> list[object]:
    if peak is None:
        return ["none", "", ""]
    return [peak.count, "{} to {}".format(*peak.interval), percent(peak.p_at_least_15)]


def slides(data: Path, work: Path) -> None:
    rows = []
    for name in _SLIDES:
        result = eosin_tf.analyse(data / "slides" / name)
        result.save(work / "slides" / Path(name).stem)
        found = result.findings
        anywhere = _peak_cells(found.peak_any_tissue)[0]
        areas = [f"{area:.2f}" for area in (found.tissue_mm2, found.epithelium_mm2)]
        rows.append([f"`{name}`", *areas, *_peak_cells(found.peak), anywhere])
    header = ["Slide", "Tissue, mm²", "Epithelium, mm²", "Peak", "90% interval", "15 or more"]
    publish(PAGE, "slides", table([*header, "Peak in any tissue"], rows))


def _yellow_vignette(image: np.ndarray) -> np.ndarray:
    across = np.linspace(-1, 1, len(image)) ** 2
    falloff = 1 - 0.2 * np.add.outer(across, across)
    return np.asarray(image * falloff[..., None] * (1, 0.93, 0.7))


def _restained(factor: float, image: np.ndarray) -> np.ndarray:
    return np.asarray(_GLASS * (image / _GLASS) ** factor)


def _changes() -> Iterator[tuple[str, Callable[[np.ndarray], np.ndarray]]]:
    for factor in (0.5, 1.15, 0.2, 1.6):
        yield f"Exposure × {factor}", partial(np.multiply, factor)
    for factor in (0.3, 1.5, 0.08):
        yield f"Density × {factor}", partial(_restained, factor)
    yield "Half contrast", lambda image: image / 2 + _GLASS / 2
    yield "Yellow light with a vignette", _yellow_vignette
    yield "JPEG 75", lambda image: jpeg(image, 75)
    yield "Mirrored", lambda image: image[:, ::-1]


def _dense_field(data: Path) -> np.ndarray:
    with open_source(data / "slides/eoe-biopsy.svs") as source:
        return View(source, _EOE_MPP, MODEL_MPP).read(_DENSE_RIGHT_SECTION)


def robustness(data: Path, work: Path) -> None:
    field, threshold = _dense_field(data), load_model("default").threshold

    def measure(image: np.ndarray, mpp: float = MODEL_MPP, seed: int = 0) -> tuple[np.ndarray, str]:
        result = eosin_tf.analyse(image.round().clip(0, 255).astype(np.uint8), mpp, seed=seed)
        found, mask = result.findings, result.maps["mean_probability"] >= threshold
        amounts = [found.cells.count or 0, mask.sum() * mpp**2, found.epithelium_mm2 or 0]
        return np.array(amounts), "yes" if found.trusted else "no"

    usual, _ = measure(field)
    doubled = cv2.resize(field, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    measured = {name: measure(change(field)) for name, change in _changes()} | {
        "Another seed": measure(field, seed=1),
        "Enlarged to 40×": measure(doubled, MODEL_MPP / 2),
        "Pixel size given as half": measure(field, MODEL_MPP / 2),
        "Pixel size given as double": measure(doubled),
    }
    rows = [
        [name, *(f"{ratio - 1:+.0%}" for ratio in amounts / usual), trusted]
        for name, (amounts, trusted) in measured.items()
    ]
    header = ["Change", f"Count ({usual[0]:.0f})", "Mask area", "Epithelium area", "Trusted"]
    publish(PAGE, "robustness", table(header, rows))


def unfamiliar(data: Path, work: Path) -> None:
    rows = []
    for title, folder in (("Atlas test fields", "cells/test"), ("Plant seed", "cells/unfamiliar")):
        examples = find_examples([data / folder], Reading())
        results = [eosin_tf.analyse(example.image, example.mpp) for example in examples]
        epistemic = np.mean([result.maps["epistemic"].mean() for result in results])
        trusted = [result.findings for result in results if result.findings.trusted]
        most = max((found.cells.count or 0 for found in trusted), default="n/a")
        rows.append([title, len(results), len(trusted), most, f"{1000 * epistemic:.2f}"])
    header = ["Images", "Fields", "Trusted", "Highest trusted count", "Epistemic, millinats"]
    publish(PAGE, "unfamiliar", table(header, rows))


def int8(data: Path, work: Path) -> None:
    counts, gaps = [], []
    for example in filter(is_validation, examples_in(data / "cells/train")):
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


def card(data: Path, work: Path) -> None:
    folder = eosin_tf.card("default", out=work / "card")
    text = (folder / "MODEL_CARD.md").read_text(encoding="utf-8")
    text = text.replace("(figures/", "(docs/figures/")
    (ROOT / "MODEL_CARD.md").write_text(text, encoding="utf-8")
    shutil.copytree(folder / "figures", DOCS / "figures", dirs_exist_ok=True)
    shutil.copy(folder / "model_card.json", SAVED_MODELS["default"])


def main(data: str, work: str, only: str | tuple[str, ...] = ()) -> None:
    for step in (test, slides, robustness, unfamiliar, int8, simulation, card):
        if not only or step.__name__ in only:
            step(Path(data), Path(work))


if __name__ == "__main__":
    fire.Fire(main)
