"""Results with chosen peaks, which no model has counted, for the tests of studies."""

import json
from dataclasses import replace

import numpy as np
from builders import ROOT

import eosin_tf
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.result.counts import Caution
from eosin_tf.result.replicates import REPLICATES
from eosin_tf.result_files.loading import read_summary
from eosin_tf.storage import to_json
from eosin_tf.studies.sheet.reading import read_sheet
from eosin_tf.studies.study import make_study

TEMPLATE = read_summary(ROOT / "tests/stored/0.2.0/results/biopsy")
BLURRED = [Caution("blurred", 0.1, "0.1 mm² of tissue is blurred.")]


def write_result(results, name, peak, hpf_mm2=0.25, **changes):
    """`peak` is a count, a list of counts that share the replicates, or None for no peak."""
    folder = results / name
    folder.mkdir(parents=True)
    found = None
    if peak is not None:
        totals = np.resize(peak, REPLICATES)
        np.savez(folder / "details.npz", peak_totals=totals)
        found = replace(TEMPLATE.peak, **vars(estimate_peak(totals)), hpf_mm2=hpf_mm2)
    summary = replace(
        TEMPLATE,
        **{"input_hash": f"hash of {name}", "trusted": "warnings" not in changes} | changes,
        input=replace(TEMPLATE.input, name=f"{name}.svs", stem=name, path=f"{name}.svs"),
        peak=found,
    )
    (folder / "summary.json").write_text(json.dumps(to_json(summary)))


def study_of(folder, text, **options):
    """Of the results in `folder/results`, with this spreadsheet."""
    (folder / "sheet.csv").write_text(text, encoding="utf-8")
    options = {"metadata": folder / "sheet.csv", "out": folder / "out"} | options
    return eosin_tf.study(folder / "results", **options)


def analysed(folder, control=None, strata=None):
    """The `Study` of `folder/results` and `folder/sheet.csv`, which is quicker than its files."""
    sheet = read_sheet(folder / "sheet.csv", None, strata, None)
    return make_study(folder / "results", sheet, None, control)
