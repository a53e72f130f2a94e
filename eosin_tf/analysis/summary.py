"""`summary.json` as a typed value. docs/slides.md explains each entry to users."""

from dataclasses import dataclass, field
from typing import Literal

from eosin_tf.clinical import RESEARCH_USE
from eosin_tf.counting.census import Total
from eosin_tf.counting.fields import Field, Fragment, ImagePeak
from eosin_tf.counting.trust import Caution

RESULT_FORMAT = 2
SUMMARY = "summary.json"
Region = Literal["all_tissue", "roi"]


@dataclass(frozen=True)
class Input:
    """The image's name and its size in pixels."""

    name: str
    stem: str
    width: int
    height: int


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What produced a result. `result_id` changes with anything that could change a count."""

    eosin_tf: str
    model_hash: str
    samples: int
    seed: int
    mpp: float
    mpp_source: str
    input_hash: str
    result_id: str


@dataclass(frozen=True, kw_only=True)
class Summary(Provenance):
    """Entries that an earlier format lacks have defaults."""

    format_version: int = RESULT_FORMAT
    input: Input
    kind: Literal["slide", "picture"]
    synthetic: bool
    region: Region
    tissue_mm2: float
    cells: Total
    peak: ImagePeak | None
    fields: list[Field]
    fragments: list[Fragment]
    trusted: bool
    warnings: list[Caution]
    conclusion: str = ""
    use: str = RESEARCH_USE
    files: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
