"""`summary.json` as a typed value. docs/slides.md explains each entry to users."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from eosin_tf.clinical import RESEARCH_USE
from eosin_tf.result.counts import (
    Caution,
    Criterion,
    Field,
    Fragment,
    ImagePeak,
    NamedRegion,
    Total,
)
from eosin_tf.result.histology import Abscess, Eoehss, Histology

RESULT_FORMAT = 3
Region = Literal["epithelium", "all_tissue", "roi"]


@dataclass(frozen=True)
class Input:
    """The image's name and its size in pixels.

    Attributes:
        path: Relative to the folder that `predict` was given, with `/`.
        scenes: For a file of several images, where each lies: left, top, right and bottom.
    """

    name: str
    stem: str
    width: int
    height: int
    path: str = ""
    scenes: list[tuple[int, int, int, int]] = field(default_factory=list)

    @property
    def file_stem(self) -> str:
        """Its folders and its stem, made safe to start a file's name."""
        folders = PurePosixPath(self.path).parent.parts
        return re.sub(r"[\\/]", "%", "_".join([*folders, self.stem])).lstrip(".") or "image"


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What produced a result.

    Attributes:
        result_id: Changes with anything that could change a count.
        scan_id: Changes with anything that could change what the networks see.
        base_model_hash: Of the model before any lab's calibration.
    """

    eosin_tf: str
    model_hash: str
    samples: int
    seed: int
    mpp: float
    mpp_source: str
    input_hash: str
    result_id: str
    scan_id: str = ""
    base_model_hash: str = ""


@dataclass(frozen=True, kw_only=True)
class Summary(Provenance):
    """Entries that an earlier format lacks have defaults.

    `earlier_hashes` are those by which earlier releases, and so their reviews, knew the same scan.
    """

    format_version: int = RESULT_FORMAT
    input: Input
    metadata: dict[str, str] = field(default_factory=dict)
    kind: Literal["slide", "picture"]
    synthetic: bool
    region: Region
    tissue_mm2: float
    cells: Total
    doubt: float | None = None
    peak: ImagePeak | None
    peak_any_tissue: ImagePeak | None = None
    criterion: Criterion | None = None
    epithelium_mm2: float | None = None
    histology: Histology | None = None
    eoehss: Eoehss | None = None
    abscesses: list[Abscess] = field(default_factory=list)
    regions: list[NamedRegion] = field(default_factory=list)
    fields: list[Field]
    fragments: list[Fragment]
    trusted: bool
    warnings: list[Caution]
    conclusion: str = ""
    use: str = RESEARCH_USE
    files: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    earlier_hashes: list[str] = field(default_factory=list)
