"""Real files that 0.1.0 misread. Each kind also has tests that build their own."""

import pytest

import eosin_tf
from eosin_tf import UserError


@pytest.fixture(scope="module")
def faults(real_data):
    if not (real_data.parent / "faults").is_dir():
        pytest.skip("There is no faults folder beside EOSIN_TEST_DATA")
    return real_data.parent / "faults"


@pytest.fixture(scope="module")
def control(faults):
    return eosin_tf.analyse(faults / "reference.tif").findings.peak.count


@pytest.mark.parametrize(
    "name", ["01-two-scenes.ome.tif", "02-faded.tif", "02-washed-out.tif", "02-dark.tif"]
)
def test_the_controls_peak_is_found(faults, control, name):
    found = eosin_tf.analyse(faults / name).findings
    assert found.trusted and found.peak.count == pytest.approx(control, rel=0.12)


@pytest.mark.parametrize(
    "name",
    ["08-j2k-33003.ome.tif", "08-j2k-ycbcr.dcm", "08-ycbcr-lzw.tif", "08-ycbcr-tagged-rgb.dcm"],
)
def test_colours_are_decoded(faults, name):
    found = eosin_tf.analyse(faults / name).findings
    assert found.trusted and found.cells.detected >= 4


@pytest.mark.parametrize(
    ("name", "roi", "cause"),
    [
        ("09-ybr-full.dcm", None, "Convert it to OME-TIFF"),
        ("12-aborted-conversion.tif", None, "no pixels"),
        ("reference.tif", "05-other-slide.geojson", "mostly outside"),
    ],
)
def test_refusals_name_the_cause(faults, name, roi, cause):
    with pytest.raises(UserError, match=cause):
        eosin_tf.analyse(faults / name, roi=roi and faults / roi)


def test_regions_keep_their_meaning(faults, control):
    ignoring, line, tiny = (
        eosin_tf.analyse(faults / "reference.tif", roi=faults / f"05-{name}.geojson").findings
        for name in ("class-as-string", "polyline", "tiny")
    )
    assert 15 < ignoring.peak.count < control / 2
    assert line.peak.count > 15
    assert tiny.peak is None and not tiny.trusted


def evaluated(folder, out):
    return eosin_tf.evaluate(folder, out=out, mpp=0.54, complete=True)["overall"]["figures"]


@pytest.mark.parametrize(
    "name",
    [
        "04-class-in-attribute",
        "06-cell-in-two-pieces",
        "10-bool-mask",
        "10-int64-mask",
        "11-class-in-text",
        "11-masks-ending",
    ],
)
def test_eight_cells_are_read(faults, tmp_path, name):
    assert evaluated(faults / name, tmp_path)["cells_labelled"] == 8


@pytest.mark.parametrize(
    ("name", "cause"), [("07-two-plane-mask", "has 2 planes"), ("11-labelme", "formats read")]
)
def test_labels_are_refused(faults, tmp_path, name, cause):
    with pytest.raises(UserError, match=cause):
        evaluated(faults / name, tmp_path)
