import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from inspect import signature

import numpy as np
import pytest
import shapely
from builders import ROOT, picture, slide_pixels, write_geojson, write_svs
from PIL import Image

import eosin_tf
from eosin_tf import BatchError, UserError
from eosin_tf.result_files import saving as result_folder

pytestmark = pytest.mark.interpreter


@pytest.mark.parametrize(
    "convert",
    [
        Image.open,
        lambda path: np.asarray(Image.open(path)),
        lambda path: np.asarray(Image.open(path)) / 255,
        lambda path: np.asarray(Image.open(path)).astype(np.int64),
        lambda path: np.asarray(Image.open(path).convert("RGBA")),
        str,
    ],
    ids=["PIL", "uint8", "float", "int64", "RGBA", "str"],
)
def test_every_kind_of_input_gives_the_same_cells(photo, convert):
    expected, result = (eosin_tf.analyse(image, 0.5) for image in (photo, convert(photo)))
    assert result.findings.cells == expected.findings.cells
    assert result.findings.cells.detected >= 4
    np.testing.assert_array_equal(result.mask, expected.mask)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((9, 9)), "greyscale"),
        (np.zeros((3, 9, 9)), "shape"),
        (np.full((9, 9, 3), np.nan), "no colours"),
        (42, "no image"),
    ],
)
def test_what_is_no_image_is_refused(image, cause):
    with pytest.raises(UserError, match=cause):
        eosin_tf.analyse(image, 0.5)


def test_functions_print_nothing_and_analyse_writes_nothing(photo, monkeypatch, capfd):
    monkeypatch.chdir(photo.parent)
    eosin_tf.analyse(photo, 0.5)
    assert os.listdir() == ["photo.png"]
    eosin_tf.predict([photo], out="out", mpp=0.5)
    assert capfd.readouterr() == ("", "")


def test_a_failure_in_a_list_keeps_the_others(photo, tmp_path):
    (tmp_path / "broken.png").write_text("no")
    images = [photo, tmp_path / "broken.png"]
    with pytest.raises(BatchError, match="1 of 2") as in_memory:
        eosin_tf.analyse(images, 0.5)
    with pytest.raises(BatchError, match="1 of 2") as on_disk:
        eosin_tf.predict(images, out=tmp_path / "out", mpp=0.5)
    (result,), (summary,) = in_memory.value.results, on_disk.value.results
    assert result.summary["cells"] == summary["cells"]
    assert list(in_memory.value.failures) == list(on_disk.value.failures) == [str(images[1])]


def test_a_saved_result_reloads_without_its_slide_or_tensorflow(tmp_path):
    slide = write_svs(tmp_path / "a.svs", slide_pixels())
    result = eosin_tf.analyse(slide)
    slide.unlink()
    loaded = eosin_tf.load_result(result.save(tmp_path / "a", maps=True))
    assert (loaded.summary, loaded.cells) == (result.summary, result.cells)
    assert (loaded.regions, loaded.pictures) == (result.regions, result.pictures)
    np.testing.assert_array_equal(loaded.replicates.packed, result.replicates.packed)
    np.testing.assert_array_equal(*([cell.outline for cell in r.cells] for r in (loaded, result)))
    window = (300, 300, 700, 600)
    assert result.read_map("entropy", window).max() > 0.3
    np.testing.assert_array_equal(*(r.read_map("entropy", window) for r in (loaded, result)))
    script = f"""
import sys, numpy, eosin_tf
eosin_tf.load_result({str(tmp_path / "a")!r})
for model in ("default", "paper"):
    eosin_tf.analyse(numpy.full((64, 64, 3), (200, 150, 200), "u1"), 0.5, model=model)
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_analyse_and_predict_have_the_same_defaults():
    of_analyse, of_predict = (
        {name: parameter.default for name, parameter in signature(function).parameters.items()}
        for function in (eosin_tf.analyse, eosin_tf.predict)
    )
    shared = of_analyse.keys() & of_predict.keys()
    assert shared >= {"samples", "seed", "tile", "hpf_mm2", "tissue", "runtime"}
    assert [name for name in shared if of_analyse[name] != of_predict[name]] == []


def test_saving_never_replaces_a_users_folder(photo):
    with pytest.raises(UserError, match="holds other files"):
        eosin_tf.analyse(photo, 0.5).save(photo.parent)


def test_two_writers_each_publish_a_whole_result(photo, tmp_path, monkeypatch):
    results = [eosin_tf.analyse(photo, 0.5, seed=seed) for seed in (0, 1)]
    render, both_inside = result_folder.report_html, threading.Barrier(2)
    overlapped = []

    def wait_for_the_other(*arguments):
        try:
            overlapped.append(both_inside.wait(0.5))
        except threading.BrokenBarrierError:
            return render(*arguments)

    monkeypatch.setattr(result_folder, "report_html", wait_for_the_other)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda result: result.save(tmp_path / "out"), results))
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert not overlapped
    assert summary["result_id"] in (tmp_path / "out/report.html").read_text()


def test_the_figure_has_outlines_a_scale_bar_and_a_colour_bar(photo):
    result = eosin_tf.analyse(photo, 0.5)
    tissue, _, colour_bar = result.figure("epistemic").axes
    assert len(tissue.collections[0].get_paths()) == result.findings.cells.detected
    assert tissue.artists[0].txt_label.get_text() == "20 µm"
    assert "Epistemic" in colour_bar.get_ylabel()
    assert result._repr_png_()[1:4] == b"PNG"


def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_svs(tmp_path / "biopsy.svs", slide_pixels())
    picture(tmp_path / "photo.jpg", quality=95)
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec("\n".join(examples), {})
    assert len(examples) >= 4
    assert Image.open("photo_figure.png").width == 3000
    assert (tmp_path / "results/biopsy/summary.json").exists()


def test_dir_has_the_public_names():
    assert {"analyse", "Result", "load_result", "predict", "UserError"} <= set(dir(eosin_tf))


def test_a_geometry_limits_the_count_as_its_file_does(photo, tmp_path):
    half = shapely.box(0, 0, 96, 192)
    file = write_geojson(tmp_path / "half.geojson", (half, None))
    by_file, result = (eosin_tf.analyse(photo, 0.5, roi=roi) for roi in (file, half))
    assert result.findings.region == "roi" and result.cells == by_file.cells
    assert result.cells and all(cell.x < 96 for cell in result.cells)
    with pytest.raises(UserError, match="mostly outside"):
        eosin_tf.analyse(photo, 0.5, roi=shapely.box(500, 500, 900, 900))
    with pytest.raises(UserError, match="no region"):
        eosin_tf.analyse(photo, 0.5, roi=shapely.Polygon())


def test_findings_are_one_typed_value_that_saving_does_not_alter(photo, tmp_path):
    result = eosin_tf.analyse(photo, 0.5)
    findings, summary = result.findings, result.summary
    assert result.findings is findings
    result.save(tmp_path / "out")
    assert findings.files == summary["files"] == []
    assert "report.html" in result.findings.files
    assert result.summary["files"] == result.findings.files


def test_an_interrupt_does_not_wait_for_the_files_hash(photo, monkeypatch):
    released, hashed = threading.Event(), threading.Event()

    def slow_hash(_):
        released.wait(10)
        hashed.set()

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("eosin_tf.pipeline.jobs.input_hash", slow_hash)
    monkeypatch.setattr("eosin_tf.pipeline.run.find_tissue", interrupt)
    with pytest.raises(KeyboardInterrupt):
        eosin_tf.analyse(photo, 0.5)
    assert not hashed.is_set()
    released.set()
