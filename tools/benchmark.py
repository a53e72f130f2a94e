"""Time every interface, in seconds and in plain passes. Run it on an idle Linux machine.

python -m tools.benchmark DATA [--only network,slides,search,commands,cohort,review,modelling]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import fire
import numpy as np

import eosin_tf
from eosin_tf.clinical import field_radius
from eosin_tf.counting.search import find_peaks
from eosin_tf.images.grid import Box
from eosin_tf.reviewing.app.server import serving
from eosin_tf.storage import Json
from tools.benchmark_inputs import (
    JPEG,
    JPEG_2000,
    dense_cells,
    mosaic_slide,
    peer_pass,
    plain_pass,
    repeated_results,
    repeated_slide,
    rescanned_slide,
    small_pictures,
    small_slides,
    write_slide,
)
from tools.experiments import subset
from tools.rebuild import SAVED_MODELS
from tools.shift_figures import read_slide
from tools.tables import publish, table

Job = tuple[str, str, list[object], dict[str, object]]
Rows = Iterator[tuple[str, float, str]]
_DENSEST = (9676, 4374)  # The EoE slide's peak field, at 0.5 µm per pixel.
_DECIDING = """async () => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const crop = () => document.querySelector(".flip");
  await new Promise((done) => setTimeout(done, 500));
  const [start, before] = [performance.now(), crop().dataset.mark];
  crop().click();
  do await painted(); while (crop().dataset.mark === before);
  const marked = performance.now() - start;
  await lastAnswer();
  await painted();
  return [marked, performance.now() - start];
}"""


def median_seconds(work: Callable[[], object], repeats: int = 15) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def _latest(name: str) -> Path:
    return max(SAVED_MODELS[name].glob("[0-9]*"), key=lambda version: int(version.name))


def network(data: Path, work: Path) -> Rows:
    import tensorflow as tf

    large = read_slide(data, "eoe-biopsy.svs", Box(*_DENSEST, *_DENSEST).grown(1024))
    tiles = [
        tf.constant(large[None, y : y + 512, x : x + 512]) for y in (512, 1024) for x in (512, 1024)
    ]
    paper, default = (tf.saved_model.load(str(_latest(name))) for name in ("paper", "default"))
    for title, signature, repeats in (
        ("`default`: `serving_default`", default.signatures["serving_default"], 15),
        ("`default`: `cells`", default.signatures["cells"], 5),
        ("`paper`: `serving_default`", paper.signatures["serving_default"], 1),
    ):
        seconds = [median_seconds(partial(signature, image=tile), repeats) for tile in tiles]
        yield f"{title}, densest 512² tiles", float(np.mean(seconds)), ""
    with_paper = partial(eosin_tf.analyse, tiles[0].numpy()[0], 0.5, model="paper")
    yield "`paper`: `analyse`, one of those", median_seconds(with_paper, 2), ""
    if peer := peer_pass():
        yield "MONAI's small UNet, one pass without uncertainty", median_seconds(peer), ""
    for image in (large[960:1088, 960:1088], large):
        file: dict[str, object] = {"image_bytes": [tf.io.encode_jpeg(image).numpy()], "mpp": [0.5]}
        calls: dict[str, dict[str, object]] = {
            "serving_default": {"image": image[None]},
            "with_draws": {"image": image[None], "samples": [20], "seed": [0]},
            "from_bytes": file,
            "cells_from_bytes": file,
        }
        for name, inputs in calls.items():
            call = partial(
                default.signatures[name],
                **{key: tf.constant(value) for key, value in inputs.items()},
            )
            yield f"`default`: `{name}`, {len(image)}²", median_seconds(call, 3), ""


def _command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of one `eosin` command."""
    start = time.perf_counter()
    # A child's own high-water mark: `getrusage` would include this process's.
    script = (
        "import sys; from eosin_tf.tools.cli import main; main(); "
        "print(open('/proc/self/status').read())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1e6


def _predict_slide(slide: Path, work: Path, runs: int, *options: str) -> tuple[float, str, Json]:
    """The median run's seconds, a note on tissue and memory, and its summary's stages."""
    timed = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=work) as out:
            seconds, memory = _command("predict", slide, *options, "--out", out)
            summary = json.loads((Path(out) / slide.stem / "summary.json").read_text())
        note = f"{summary['tissue_mm2']:.1f} mm², {memory:.2f} GB"
        timed.append((seconds, note, summary["seconds"]))
    return sorted(timed, key=lambda run: run[0])[runs // 2]


def _shared_slides(data: Path) -> list[Path]:
    return [data / f"slides/{name}.svs" for name in ("eoe-biopsy", "junction", "duodenum")]


def slides(data: Path, work: Path) -> Rows:
    eoe, junction, duodenum = _shared_slides(data)
    seconds, note, stages = _predict_slide(eoe, work, 3)
    yield "EoE slide", seconds, note
    yield from ((f"… {stage}", took, "") for stage, took in stages.items())
    yield "EoE slide with `--maps`", *_predict_slide(eoe, work, 1, "--maps")[:2]
    yield "EoE slide through `analyse`, warm", median_seconds(partial(eosin_tf.analyse, eoe), 1), ""
    _command("predict", eoe, "--out", work / "again")
    again, _ = _command("predict", eoe, "--hpf_mm2=0.3", "--out", work / "again")
    yield "EoE slide again from its stored scan", again, ""
    yield "Junction slide", *_predict_slide(junction, work, 1)[:2]
    yield "Duodenum slide", *_predict_slide(duodenum, work, 1)[:2]


def other_slides(data: Path, work: Path) -> Rows:
    eoe, junction, duodenum = _shared_slides(data)
    glass = np.full((16_384, 16_384, 3), 243, np.uint8)
    rescanned = partial(rescanned_slide, duodenum)
    for name, slide, runs in (
        ("Duodenum at 0.46 µm", rescanned(work / "20x.svs", 0.46, JPEG), 1),
        ("The same at 0.23 µm", rescanned(work / "40x.svs", 0.23, JPEG), 1),
        ("The same at 0.25 µm in JPEG 2000", rescanned(work / "jp2.svs", 0.25, JPEG_2000), 1),
        ("67 mm² of bare glass", write_slide(work / "glass.svs", glass), 3),
        ("16 copies of the EoE slide in one", repeated_slide(eoe, work / "eoe.svs", 16), 1),
        ("16 of the junction slide", mosaic_slide(junction, work / "junction.svs", 4), 1),
    ):
        yield name, *_predict_slide(slide, work, runs)[:2]


def search(data: Path, work: Path) -> Rows:
    radius = field_radius(0.25)
    for per_field in (60, 600):
        find = partial(find_peaks, *dense_cells(per_field, radius), radius)
        yield f"1 mm² at {per_field} cells a field", median_seconds(find, 3), ""


def cohort(data: Path, work: Path) -> Rows:
    folder = small_slides(data / "slides/duodenum.svs", work / "slides", 1000)
    for name in ("1,000 small slides", "The same again, all finished"):
        seconds, memory = _command("predict", folder, "--out", work / "results")
        yield name, seconds, f"{memory:.2f} GB"
    moved = folder.rename(work / "moved")
    seconds, memory = _command("predict", moved, "--out", work / "results")
    yield "The same after their folder has moved", seconds, f"{memory:.2f} GB"


def review(data: Path, work: Path) -> Rows:
    from playwright.sync_api import sync_playwright

    eosin_tf.predict(data / "slides/eoe-biopsy.svs", out=work)
    megabytes = (work / "eoe-biopsy/report.html").stat().st_size / 1e6
    with serving(work, 0) as app, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def open_page(address: str) -> None:
            page.goto(address)
            page.wait_for_selector("body[data-ready]")

        def decide() -> tuple[float, float]:
            """Seconds until the crop is painted with its mark, and the page with the new count."""
            marked, counted = page.evaluate(_DECIDING)
            return marked / 1000, counted / 1000

        for name, address, note in (
            ("The app", f"{app}eoe-biopsy/report.html", ""),
            ("`report.html`", (work / "eoe-biopsy/report.html").as_uri(), f"{megabytes:.1f} MB"),
        ):
            yield f"{name}: the first field", median_seconds(partial(open_page, address), 3), note
            marked, counted = np.median([decide() for _ in range(7)], axis=0)
            yield f"{name}: a decision shown", marked, ""
            yield f"{name}: the count under it", counted, ""


def _timed(jobs: list[Job], work: Path) -> Rows:
    for number, (note, name, paths, options) in enumerate(jobs):
        flags = [f"--{key}={value}" for key, value in options.items()]
        seconds, memory = _command(name, *paths, *flags, "--out", work / f"cli{number}")
        yield f"`eosin {name}` {note}".strip(), seconds, f"{memory:.2f} GB"


def commands(data: Path, work: Path) -> Rows:
    pictures = small_pictures(data / "lizard/train/images", work / "pictures", 500)
    jobs: list[Job] = [
        ("500 small pictures", "predict", [pictures], {"mpp": 0.5}),
        ("one small picture", "predict", [pictures / "0.jpg"], {"mpp": 0.5}),
        ("", "demo", [], {}),
        ("", "card", ["default"], {}),
    ]
    yield "`eosin predict --help`", _command("predict", "--help")[0], ""
    yield from _timed(jobs, work)
    again = _command("predict", pictures, "--mpp=0.5", "--out", work / "cli0")
    yield "`eosin predict` on those 500 again", again[0], f"{again[1]:.2f} GB"
    analyse = partial(eosin_tf.analyse, pictures / "0.jpg", 0.5)
    yield "`analyse` on one small picture, warm", median_seconds(analyse), ""
    results, sheet = repeated_results(work / "cli2/synthetic", work / "cohort", 5000)
    yield from _timed([("5,000 results", "study", [results], {"metadata": sheet})], work / "study")


def modelling(data: Path, work: Path) -> Rows:
    few = subset(data / "lizard/train", work / "few", lambda name, _: name.startswith("consep"))
    jobs: list[Job] = [
        ("12 small images", "evaluate", [few], {}),
        ("100 steps on 12 images", "train", [few], {"steps": 100}),
        ("", "export", ["default"], {}),
    ]
    yield from _timed(jobs, work)


def _processor() -> str:
    """Instructions for sums of int8 products speed counting up more than the plain pass."""
    features = Path("/proc/cpuinfo").read_text()
    has_them = "vnni" in features or "asimddp" in features
    return f"{os.cpu_count()} cores {'with' if has_them else 'without'} int8 instructions"


def benchmark(data: str, only: str | tuple[str, ...] = ()) -> None:
    yardstick = plain_pass()
    for part in (network, slides, other_slides, search, commands, cohort, review, modelling):
        if not only or part.__name__ in only:
            # Measured between the rows too, since a shared machine's speed drifts.
            passes, rows = [median_seconds(yardstick)], []
            with tempfile.TemporaryDirectory() as work:
                for row in part(Path(data), Path(work)):
                    rows.append(row)
                    passes.append(median_seconds(yardstick, 7))
            plain = float(np.median(passes))
            spread = f"{min(passes):.3f} to {max(passes):.3f} s"
            rows.insert(0, ("Plain pass", plain, f"{_processor()}; {spread}"))
            shown = [
                (job, f"{seconds:.3g}", f"{seconds / plain:,.{2 * (seconds < 10 * plain)}f}", note)
                for job, seconds, note in rows
            ]
            publish(
                "performance.md",
                part.__name__,
                table(["Job", "Seconds", "Plain passes", "Note"], shown),
            )


if __name__ == "__main__":
    fire.Fire(benchmark)
