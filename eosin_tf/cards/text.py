"""The words of a model card: from the model's record, and from its `about.json` if it has one."""

from collections import Counter
from dataclasses import dataclass, field

from eosin_tf.clinical import RESEARCH_USE
from eosin_tf.evaluation.metrics_file import Metrics
from eosin_tf.model.description import SECOND_LOOK, SEGMENTER, TISSUE, weights_file
from eosin_tf.model.loading import Model
from eosin_tf.network.size import count_parameters
from eosin_tf.storage import Json, from_json, read_versioned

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
    "Probabilities and intervals are calibrated to the labels of the validation images. "
    "Another stain, scanner or organ can shift them.",
    "Coverage has been measured for the counts of whole images. That of the peak's interval has "
    "been checked only on simulated cell lists.",
    "A search of all field positions reads higher than a field chosen by eye.",
)
_NO_TISSUE_NETWORK = (
    "It does not tell squamous epithelium from other tissue. The threshold of 15 holds "
    "only within a region that the user outlines."
)
_TRADEOFFS = (
    "The detection threshold balances false and missed cells on validation data; it is "
    "not tuned to a clinical cost.",
    "Dropout alone gives intervals that are too narrow, so counts add a fitted offset "
    "for each image. That widens them most for large counts.",
)
_HEAD_ONLY = (
    "In the UNet only the last two layers have dropout, which makes 20 draws of the maps cheap. "
    "The served epistemic map is no reliable sign of unfamiliar matter; predict raises it there."
)
_KEEPS_STROMA = (
    "The tissue network is taught that dropping epithelium is twice as bad as keeping other tissue."
)
_OUTPUTS = (
    "Per pixel: mask, mean probability, entropy and aleatoric uncertainty. Through predict and "
    "the cells signatures also cells with probabilities, and counts with 90% intervals."
)
_ROLES = {
    SEGMENTER: "A UNet for the maps, the outlines and the candidates",
    SECOND_LOOK: "A second look at each candidate",
    TISSUE: "A tissue network for the epithelium, its zones, the scale and foreign matter",
}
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


@dataclass(frozen=True)
class _About:
    """`about.json`."""

    name: str = ""
    data: list[dict[str, str]] = field(default_factory=list)
    limitations: list[str] = field(default_factory=list)


def describe(model: Model, evaluations: list[Metrics]) -> Json:
    """The card, in the Model Card Toolkit's schema, without its figures."""
    about_file = model.folder / "about.json"
    about = (
        from_json(_About, read_versioned(about_file, _ABOUT_FORMAT))
        if about_file.exists()
        else _About()
    )
    overview = [
        "A Monte Carlo dropout UNet that segments and counts eosinophils in H&E images, and says "
        "where it is unsure.",
        RESEARCH_USE,
    ]
    if "-NC" in model.licence:
        overview.append("The licence of the weights forbids commercial use.")
    is_standard_licence = model.licence.startswith(("CC", "Apache", "MIT"))
    tradeoffs = list(_TRADEOFFS)
    if model.architecture.samples_by_position:
        tradeoffs.append(_HEAD_ONLY)
    if model.tissue:
        tradeoffs.append(_KEEPS_STROMA)
    return {
        "schema_version": "0.0.2",
        "model_details": {
            "name": about.name or f"eosin_tf, preset {model.preset}",
            "overview": " ".join(overview),
            "version": {"name": model.hash},
            "licenses": [{"identifier" if is_standard_licence else "custom_text": model.licence}],
            "references": [{"reference": "https://arxiv.org/abs/2309.16536"}],
        },
        "model_parameters": {
            "model_architecture": _architecture(model),
            "input_format": f"RGB, uint8, any size, at {model.mpp} µm per pixel.",
            "output_format": _OUTPUTS,
            "data": [*about.data, *_data(model)],
        },
        "considerations": {
            "users": _entries(*_USERS),
            "use_cases": _entries(*_USES),
            "limitations": _entries(*about.limitations, *_limitations(model, evaluations)),
            "tradeoffs": _entries(*tradeoffs),
            "ethical_considerations": [
                {"name": risk, "mitigation_strategy": answer} for risk, answer in _RISKS.items()
            ],
        },
    }


def _architecture(model: Model) -> str:
    sentences = [f"Preset {model.preset}."]
    for name, part in model.parts.items():
        widths = "-".join(map(str, part.architecture.widths))
        sentences.append(
            f"{_ROLES[name]}: widths {widths}, channel dropout {part.architecture.dropout}, "
            f"{count_parameters(weights_file(model.folder, name)):,} parameters."
        )
    if lab := model.calibration.lab:
        verdicts = sum(len(slide.verdicts) for slide in lab.slides)
        sentences.append(
            f"Calibrated from model {lab.base_hash[:12]} to one lab, by {verdicts} verdicts on "
            f"{len(lab.slides)} images. Its validation.html has the figures."
        )
    if model.run.init:
        sentences.append(f"Fine-tuned from model {model.run.init[:12]}.")
    return " ".join(sentences)


def _limitations(model: Model, evaluations: list[Metrics]) -> list[str]:
    lines = []
    for metrics in evaluations:
        if tested := metrics.overall:
            lines.append(
                f"Tested on {metrics.data}: {tested.images} images in {tested.groups} groups, with "
                f"{tested.figures['cells_labelled']} labelled cells."
            )
        lines += [f"{metrics.data}: {warning}" for warning in metrics.warnings]
    if not evaluations:
        lines.append("It has not been evaluated on test data.")
    if not model.tissue:
        lines.append(_NO_TISSUE_NETWORK)
    return [*lines, *_LIMITATIONS]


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
        sources = Counter(
            image.source or "unnamed source" for image in model.data if image.role == role
        )
        if sources:
            listed = "; ".join(f"{source} {count}" for source, count in sorted(sources.items()))
            entries.append({"name": name, "description": f"{sources.total()} images ({listed})."})
    return entries


def method(model: Model, evaluations: list[Metrics]) -> str:
    sentences = []
    if any(metrics.overall for metrics in evaluations):
        sentences.append(
            "The labelled count is the eosinophils plus half of the doubtful cells. Cells match "
            "one-to-one within 6 µm, and detections on doubtful ones count neither way. Brackets "
            "give 95% bootstrap intervals over groups."
        )
    sentences += [
        f"On {metrics.data}: {metrics.tissue}." for metrics in evaluations if metrics.tissue
    ]
    if validation := model.run.validation:
        sentences.append(
            f"On the images that it was checked on in training, cell F1 is {validation.f1:.2f} "
            f"over {validation.labelled} cells. Those also chose the threshold, so that figure is "
            "optimistic."
        )
    return " ".join(sentences)
