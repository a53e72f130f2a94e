"""Regenerate every accuracy figure about the shipped models, and the model card.

    python -m tools.figures DATA WORK [--only test,slides,robustness,unseen,draws,simulation,card]

`test` and `slides` score the report-only data: run them on a frozen model, never to choose one.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import cv2
import fire
import numpy as np
from eosin_tf.outputs.wording import percent

import eosin_tf
from eosin_tf.counting.census import Census, take_census
from eosin_tf.detection.scan import Sampling, scan
from eosin_tf.evaluation.assessment import METRICS, shown
from eosin_tf.evaluation.evidence import Evidence, gather
from eosin_tf.evaluation.figures import figures as all_figures
from eosin_tf.evaluation.gallery import Gallery
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import Source, open_source
from eosin_tf.images.view import View
from eosin_tf.labels.datasets import Example, Reading, find_examples, load_patches
from eosin_tf.model import Model, load_model
from eosin_tf.storage import Json, writable_folder, write_json
from eosin_tf.training.augment import jpeg, restain
from tools.rebuild import ROOT, SAVED_MODELS
from tools.simulated_peaks import study
from tools.tables import DOCS, publish, table

MODELS = ("default", "paper")
PAGE = "results.md"
DENSE_RIGHT_SECTION = Box(
    34_600, 5200, 35_880, 6480
)  # Of the EoE slide at 0.5 µm; never trained on.
_COLON = (
    "cells_labelled cell_f1 cell_precision cell_recall dice detected_over_labelled "
    "count_over_labelled "
    "count_mean_absolute_error cell_calibration_error interval_images interval_coverage "
    "interval_score "
    "poisson_interval_score interval_images_large interval_coverage_large interval_score_large "
    "poisson_interval_score_large false_cell_auroc_doubt false_cell_auroc_entropy "
    "false_cell_auroc_epistemic "
    "pixel_accuracy pixel_accuracy_near pixel_calibration_error_near pixel_error_auroc_entropy"
)


def test(data: Path, work: Path) -> None:
    scored: dict[tuple[str, str], Json] = {}
    for name in MODELS:
        for folder, label in (("lizard/test", "Lizard test"), ("esophagus", "esophagus")):
            out = work / "scores" / load_model(name).hash[:8] / label
            if not (out / METRICS).exists():
                eosin_tf.evaluate(data / folder, out=out, model=name)
            metrics = json.loads((out / METRICS).read_text())
            metrics["slices"] = {
                k: v for k, v in metrics["slices"].items() if k.startswith("source=")
            }
            scored[name, label] = metrics | {"data": label}
            shipped = load_model(name).folder / "evaluations" / label.lower().replace(" ", "_")
            shipped.mkdir(parents=True, exist_ok=True)
            write_json(shipped / METRICS, scored[name, label], None)

    def rows(label: str, names: list[str], part: str = "") -> list[list[str]]:
        parts = [
            scored[m, label]["slices"][part] if part else scored[m, label]["overall"]
            for m in MODELS
        ]
        return [
            [f"`{name}`" + f", {part}" * bool(part), *(shown(p, name) for p in parts)]
            for name in names
        ]

    header = ["Figure", *(f"`{name}`" for name in MODELS)]
    dpath = rows("Lizard test", ["cells_labelled", "cell_f1", "dice"], "source=dpath")
    publish(PAGE, "colon", table(header, rows("Lizard test", _COLON.split()) + dpath))
    patches = rows("esophagus", ["cells_labelled", "cells_found", "cells_detected", "dice"])
    publish(
        PAGE, "esophagus", table(header, [[cell.split(" (")[0] for cell in row] for row in patches])
    )
    claims = [
        n
        for n in scored["default", "esophagus"]["overall"]["figures"]
        if n.startswith(("entropy_", "claim_"))
    ]
    publish(PAGE, "claims", table(header, rows("Lizard test", claims)))


def slides(data: Path, work: Path) -> None:
    def worded(peak: Json) -> str:
        return "{count} ({interval[0]} to {interval[1]}), {detected} detected".format(**peak)

    columns = []
    for name in MODELS:
        paths = (data / "slides" / slide for slide in ("eoe-biopsy.svs", "no-eoe.svs"))
        sick, healthy = eosin_tf.predict(*paths, out=work / "slides" / name, model=name)
        lower = [f for f in sick["fragments"] if f["tissue_mm2"] > 1 and f["bounds"][1] > 4000]
        columns.append(
            {
                "EoE: peak": worded(sick["peak"]),
                "EoE: probability of 15 or more": percent(sick["peak"]["p_at_least_15"]),
                "EoE, lower fragment: left section": worded(lower[0]["peak"]),
                "EoE, lower fragment: right section": worded(lower[1]["peak"]),
                "No EoE: peak": worded(healthy["peak"]),
                "No EoE: probability of 15 or more": percent(healthy["peak"]["p_at_least_15"]),
                "No EoE: detected cells per mm²": round(
                    healthy["cells"]["detected"] / healthy["tissue_mm2"], 1
                ),
            }
        )
    publish(PAGE, "slides", _by_model("Slide", columns))


def _by_model(title: str, columns: list[Json]) -> str:
    return table(
        [title, *(f"`{n}`" for n in MODELS)],
        ([key, *(c[key] for c in columns)] for key in columns[0]),
    )


def _kept(folder: Path, name: str, measure: Callable[[Model], Json]) -> Json:
    """Measure once for each set of weights: the paper's network takes minutes."""
    file = writable_folder(folder) / f"{load_model(name).hash[:8]}.json"
    if not file.exists():
        write_json(file, measure(load_model(name)))
    return dict(json.loads(file.read_text()))


def _validation(data: Path) -> list[Example]:
    held_out = {
        entry["hash"] for entry in load_model("default").data if entry["role"] == "validation"
    }
    return [
        e for e in find_examples([data / "lizard/train"], Reading()) if e.image_hash in held_out
    ]


def _census(image: np.ndarray, model: Model, mpp: float = 0.5) -> Census:
    view = View(Source.from_array(np.ascontiguousarray(image)), mpp, model.mpp)
    return take_census(scan(view, model.sampler, Sampling()), model.calibration, model.familiar, 0)


def _crop(path: Path, box: Box | None, mpp: float) -> np.ndarray:
    with open_source(path) as source:
        view = View(source, mpp, 0.5)
        return view.read(box or view.bounds)


def robustness(data: Path, work: Path) -> None:
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "Unchanged": lambda image: image,
        "Mirrored": lambda image: image[:, ::-1],
        "Upside down": lambda image: image[::-1],
        "JPEG 75": lambda image: jpeg(image, 75),
        "40× copy": lambda image: cv2.resize(
            image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC
        ),
        "Both dyes +15%": lambda image: restain(image, np.array([1.15, 1.15, 1])),
        "Both dyes −15%": lambda image: restain(image, np.array([0.85, 0.85, 1])),
        "Eosin +15%": lambda image: restain(image, np.array([1, 1.15, 1])),
        "Eosin −15%": lambda image: restain(image, np.array([1, 0.85, 1])),
    }
    patches = [patch for example in _validation(data) for patch in load_patches(example, 0.5)]
    colon = [patch.image for patch in sorted(patches, key=lambda patch: -patch.labels.max())[:5]]
    sets = {
        "EoE": [_crop(data / "slides/eoe-biopsy.svs", DENSE_RIGHT_SECTION, 0.2528)],
        "colon": colon,
    }

    def measure(model: Model) -> Json:
        result = {}
        for label, images in sets.items():
            counts = []
            for key, change in changes.items():
                mpp = 0.25 if "40×" in key else 0.5
                counts.append(sum(_census(change(i), model, mpp).total()["count"] for i in images))
            result[label] = [counts[0], *(f"{count / counts[0] - 1:+.0%}" for count in counts[1:])]
        return result

    columns = {
        f"`{name}`, {label}": column
        for name in MODELS
        for label, column in _kept(work / "robustness", name, measure).items()
    }
    publish(
        PAGE, "robustness", table(["Count", *columns], zip(changes, *columns.values(), strict=True))
    )


def unseen(data: Path, work: Path) -> None:
    eoe = _crop(data / "slides/eoe-biopsy.svs", DENSE_RIGHT_SECTION, 0.2528)
    colon = [p.image for example in _validation(data)[::6] for p in load_patches(example, 0.5)]
    tissues = {
        "Colon (validation)": colon,
        "EoE, right section": [eoe],
        "Skin, another lab": [
            _crop(data / "slides/cmu-1-small-region.svs", Box(600, 800, 1800, 2600), 0.499)
        ],
        "Breast cancer": [_crop(data / "annotations/TCGA-AO-A0J2-01A-01-BSA.tif", None, 0.2485)],
        "`OS-1-detail`": [_crop(data / "slides/OS-1-detail.ome.tif", None, 0.2271)],
        "EoE, blurred by 1.5 µm": [cv2.GaussianBlur(eoe, (0, 0), 3)],
        "EoE, green and blue swapped": [eoe[..., [0, 2, 1]]],
    }
    columns = []
    for name in MODELS:
        column = {}
        for label, images in tissues.items():
            results = [_census(image, load_model(name)) for image in images]
            area = sum(result.tissue_mm2 for result in results)
            entropy, epistemic = (
                sum(
                    r.scan.maps.read(r.scan.view.bounds, channel).sum() * r.scan.view.mpp**2
                    for r in results
                )
                / area
                / 1000
                for channel in ("entropy", "epistemic")
            )
            flagged = sum(
                warning["area_mm2"] or 0 for result in results for warning in result.warnings
            )
            column[label] = f"{entropy:.0f}; {epistemic:.2f}; {flagged / area:.0%}"
        columns.append(column)
    publish(PAGE, "unseen", _by_model("Tissue", columns))


def draws(data: Path, work: Path) -> None:
    names = (
        "cell_f1",
        "dice",
        "cell_calibration_error",
        "interval_coverage",
        "interval_width",
        "pixel_nll_near",
    )
    rows, examples = [], _validation(data)
    for number in (1, 2, 5, 20, 100):
        parts = [
            gather(example, load_model("default"), Sampling(number), Gallery())
            for example in examples
        ]
        values = all_figures(Evidence.pool(parts))
        rows.append([number, *(f"{values[name]:.3f}" for name in names)])
    publish(PAGE, "draws", table(["Draws", *(f"`{name}`" for name in names)], rows))


def simulation(data: Path, work: Path) -> None:
    form = (
        "{lowest_peak:.0f} to "
        "{highest_peak:.0f}|{coverage:.1%}|{mean_width:.1f}|{calibration_error:.3f}"
    )
    rows = [[area, *form.format(**study(500, area)).split("|")] for area in (2, 20)]
    header = [
        "Healthy tissue, mm²",
        "True peaks",
        "Coverage",
        "Mean width",
        "Calibration error of P(≥ 15)",
    ]
    publish(PAGE, "simulation", table(header, rows))


def card(data: Path, work: Path) -> None:
    folder = eosin_tf.card("default", out=work / "card")
    text = (folder / "MODEL_CARD.md").read_text(encoding="utf-8")
    (ROOT / "MODEL_CARD.md").write_text(
        text.replace("(figures/", "(docs/figures/"), encoding="utf-8"
    )
    shutil.copytree(folder / "figures", DOCS / "figures", dirs_exist_ok=True)
    shutil.copy(folder / "model_card.json", SAVED_MODELS["default"])


def main(data: str, work: str, only: str | tuple[str, ...] = ()) -> None:
    for step in (test, slides, robustness, unseen, draws, simulation, card):
        if not only or step.__name__ in only:
            step(Path(data), Path(work))


if __name__ == "__main__":
    fire.Fire(main)
