"""The words of a model card: from the model's record, and from its `about.json` if it has one."""

from collections import Counter

from eosin_tf.clinical import RESEARCH_USE
from eosin_tf.model import Model
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.storage import Json, read_versioned

_ABOUT_FORMAT = 1
_USERS = (
    "Pathology researchers who count eosinophils in H&E slides.",
    "ML engineers who train and serve on their own data.",
)
_USES = (
    "Estimating the peak eosinophil count of a biopsy for research, with a person "
    "reviewing the peak field.",
    "A starting point for fine-tuning on a lab's own annotations.",
)
_LIMITATIONS = (
    "It does not tell squamous epithelium from other tissue. The threshold of 15 holds "
    "only within a region that the user outlines.",
    "Probabilities and intervals are calibrated to the labels of the validation images. "
    "Another stain, scanner or organ can shift them.",
    "Coverage of the peak's interval has been checked on simulated cell lists, not on real slides.",
    "A search of all field positions reads higher than a field chosen by eye.",
)
_TRADEOFFS = (
    "The detection threshold balances false and missed cells on validation data; it is "
    "not tuned to a clinical cost.",
    "Dropout alone gives intervals that are too narrow, so counts add a fitted offset "
    "for each image. That widens them most for large counts.",
)
_STRIDED_TRADEOFF = (
    "Only the last two layers have dropout. That makes 20 draws cheap, but the epistemic map "
    "does not rise on unfamiliar tissue, and warnings catch only gross changes of stain or focus."
)
_RISKS = {
    "A wrong count could sway a diagnosis or a treatment.": (
        f"{RESEARCH_USE} Counts come with intervals, warnings and a page for review."
    ),
    "Accuracy across ages, sexes, ancestries and sites is unknown.": (
        "Evaluate on your own cohort, sliced by such columns, before relying on it."
    ),
    "Slides can identify patients.": (
        "Label and macro images are never read. File names do appear in results, so keep "
        "names out of them."
    ),
}


def describe(model: Model, evaluations: list[Json]) -> Json:
    load_tensorflow()
    from eosin_tf.network.audit import audit

    about_file, size = model.folder / "about.json", audit(model.architecture)
    about = read_versioned(about_file, _ABOUT_FORMAT) if about_file.exists() else {}
    tested = [
        "Tested on {data}: {images} images in {groups} groups, with "
        "{figures[cells_labelled]} labelled cells.".format(
            data=metrics["data"], **metrics["overall"]
        )
        for metrics in evaluations
    ]
    warnings = [
        f"{metrics['data']}: {warning}"
        for metrics in evaluations
        for warning in metrics["warnings"]
    ]
    limitations = [
        *about.get("limitations", []),
        *(tested or ["It has not been evaluated on test data."]),
        *warnings,
        *_LIMITATIONS,
    ]
    architecture = model.architecture
    licence = {
        "identifier"
        if model.licence.startswith(("CC", "Apache", "MIT"))
        else "custom_text": model.licence
    }
    terms = " The licence of the weights forbids commercial use." * ("-NC" in model.licence)
    return {
        "schema_version": "0.0.2",
        "model_details": {
            "name": about.get("name", f"eosin_tf, preset {model.preset}"),
            "overview": (
                "A Monte Carlo dropout UNet that segments and counts eosinophils in H&E "
                f"images, and says where it is unsure. {RESEARCH_USE}{terms}"
            ),
            "version": {"name": model.hash},
            "licenses": [licence],
            "references": [{"reference": "https://arxiv.org/abs/2309.16536"}],
        },
        "model_parameters": {
            "model_architecture": (
                f"Preset {model.preset}: a {architecture.block} UNet of widths "
                f"{'-'.join(map(str, architecture.widths))} with channel dropout "
                f"{architecture.dropout}; "
                f"{size['parameters']:,} parameters and {size['multiply_adds'] / 1e9:.2f} "
                "billion multiply-adds "
                f"per 512 × 512 tile. Trained for {model.run['steps_run']:,} steps"
                f"{', starting from model ' + model.run['init'][:12] if model.run['init'] else ''}."
            ),
            "input_format": f"RGB, uint8, any size, at {model.mpp} µm per pixel.",
            "output_format": "Per pixel: mask, mean probability, entropy and aleatoric "
            "uncertainty. "
            "Through predict also cells with probabilities, and counts with 90% intervals.",
            "data": [*about.get("data", []), *_data(model)],
        },
        "considerations": {
            "users": _entries(*_USERS),
            "use_cases": _entries(*_USES),
            "limitations": _entries(*limitations),
            "tradeoffs": _entries(*_TRADEOFFS, *[_STRIDED_TRADEOFF] * architecture.strided),
            "ethical_considerations": [
                {"name": risk, "mitigation_strategy": answer} for risk, answer in _RISKS.items()
            ],
        },
    }


def _entries(*texts: str) -> list[Json]:
    return [{"description": text} for text in texts]


def _data(model: Model) -> list[Json]:
    names = {
        "training": "Training",
        "validation": "Validation and calibration",
        "inherited": "Seen by the starting model",
    }
    entries = []
    for role, name in names.items():
        if sources := Counter(
            entry["source"] or "unnamed source" for entry in model.data if entry["role"] == role
        ):
            listed = ", ".join(f"{source} {count}" for source, count in sorted(sources.items()))
            entries.append({"name": name, "description": f"{sources.total()} images ({listed})."})
    return entries


def method(model: Model, evaluations: list[Json]) -> str:
    validation = (
        "On the validation images, split by {split_by}, cell F1 is {validation[f1]:.2f} over "
        "{validation[labelled]} cells. Those images also chose the threshold, so that "
        "figure is optimistic."
    ).format(**model.run)
    tested = (
        " Cells match one-to-one within 6 µm. Brackets give 95% bootstrap intervals over groups."
    )
    return validation + tested * bool(evaluations)
