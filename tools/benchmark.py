"""Time every interface, in seconds and in plain passes. Run it on an idle Linux machine.

python -m tools.benchmark DATA [--only network,training,slides,commands]
"""

import contextlib
import io
import json
import os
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
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.network.presets import PRESETS
from eosin_tf.network.recipe import recipe_for
from eosin_tf.network.startup import load_tensorflow
from tools.benchmark_inputs import plain_pass, repeated_slide, small_pictures
from tools.experiments import subset
from tools.rebuild import SAVED_MODELS
from tools.tables import publish, table

Rows = Iterator[tuple[str, float, str]]
_DENSEST = (9676, 4374)  # The EoE slide's peak field, at 0.5 µm per pixel.


def median_seconds(work: Callable[[], object], repeats: int = 15) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def network(data: Path, work: Path) -> Rows:
    import tensorflow as tf

    from eosin_tf.network.unet import build_unet
    from eosin_tf.predictive.sampler import Sampler

    with open_source(data / "slides/eoe-biopsy.svs") as source:
        large = View(source, 0.2528, 0.5).read(Box(*_DENSEST, *_DENSEST).grown(1024))
    tiles = [
        tf.constant(large[None, y : y + 512, x : x + 512]) for y in (512, 1024) for x in (512, 1024)
    ]
    paper, default = (
        tf.saved_model.load(str(SAVED_MODELS[name] / "1")) for name in ("paper", "default")
    )
    for name, model, repeats in (("default", default, 15), ("paper", paper, 2)):
        serve = model.signatures["serving_default"]
        yield (
            f"`{name}`: `serving_default`, densest 512² tiles",
            float(np.mean([median_seconds(partial(serve, image=tile), repeats) for tile in tiles])),
            "",
        )
    for image in (large[960:1088, 960:1088], large):
        calls: dict[str, dict[str, object]] = {
            "serving_default": {"image": image[None]},
            "with_draws": {"image": image[None], "samples": [20], "seed": [0]},
            "from_bytes": {"image_bytes": [tf.io.encode_jpeg(image).numpy()], "mpp": [0.5]},
        }
        for name, inputs in calls.items():
            call = partial(
                default.signatures[name],
                **{key: tf.constant(value) for key, value in inputs.items()},
            )
            yield f"`default`: `{name}`, {len(image)}²", median_seconds(call, 5), ""
    for preset, architecture in PRESETS.items():
        sampler = Sampler(architecture, build_unet(architecture))
        if not architecture.strided:
            yield (
                f"`{preset}` at full size: one folded draw, 512²",
                median_seconds(partial(sampler.run, tiles[0], 1, 0), 3),
                "",
            )


def training(data: Path, work: Path) -> Rows:
    from eosin_tf.labels.datasets import Reading, find_examples
    from eosin_tf.training.learner import Learner
    from eosin_tf.training.pipeline import Crops
    from eosin_tf.training.store import store_patches

    patches = store_patches(find_examples([data / "lizard/train"], Reading())[:30], 0.5, work)
    for preset in ("default", "paper"):
        recipe = recipe_for(preset, False)
        learner, pixels = (
            Learner(PRESETS[preset], recipe, 1e8, None),
            recipe.batch * recipe.crop**2 / 1e6,
        )
        batches = iter(Crops(patches, recipe).dataset(0, 100, np.empty((0, 3))))
        fed = median_seconds(lambda: learner.step(next(batches), 101, 1e-3), 40)  # noqa: B023
        alone = median_seconds(partial(learner.step, next(batches), 101, 1e-3), 40)
        yield (
            f"`{preset}`: training, per million pixels",
            fed / pixels,
            f"{alone / pixels:.2f} s without the data pipeline",
        )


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


def slides(data: Path, work: Path) -> Rows:
    eoe = data / "slides/eoe-biopsy.svs"
    for name, slide in (
        ("EoE slide", eoe),
        ("Ten copies of it in one slide", repeated_slide(eoe, work / "ten.svs", 10)),
    ):
        seconds, memory = _command("predict", slide, "--out", work / "slides")
        summary = json.loads((work / "slides" / slide.stem / "summary.json").read_text())
        stages = summary["seconds"]
        worked = sum(stages.values()) - stages["load_model"]
        yield (
            f"{name}, first read to last file",
            worked,
            f"{summary['tissue_mm2']:.1f} mm², {memory:.2f} GB",
        )
        for stage in [stage for stage in stages if stage != "load_model"]:
            yield f"… {stage}", stages[stage], ""
        yield "… start-up beside it", seconds - worked, "imports, model, tracing"
    yield (
        "EoE slide with `--maps`, whole command",
        _command("predict", eoe, "--maps", "--out", work / "maps")[0],
        "",
    )


def commands(data: Path, work: Path) -> Rows:
    pictures = small_pictures(data / "lizard/train/images", work / "pictures", 500)
    few = subset(data / "lizard/train", work / "few", lambda name, _: name.startswith("consep"))
    jobs: list[tuple[str, str, list[object], dict[str, object]]] = [
        ("", "demo", [], {}),
        ("one small picture", "predict", [pictures / "0.jpg"], {"mpp": 0.5}),
        ("skin slide, 1.6 mm²", "predict", [data / "slides/cmu-1-small-region.svs"], {}),
        ("500 small pictures", "predict", [pictures], {"mpp": 0.5}),
        ("12 small images", "evaluate", [few], {}),
        ("112 images, 73 million pixels", "evaluate", [data / "lizard/train"], {}),
        ("100 steps on 12 images", "train", [few], {"steps": 100}),
        ("3 folds of 10 steps", "crossval", [few], {"steps": 10, "folds": 3}),
        ("", "export", ["default"], {}),
        ("", "card", ["default"], {}),
    ]
    yield "`eosin predict --help`", _command("predict", "--help")[0], ""
    yield "`eosin summary`", _command("summary")[0], ""
    for number, (note, name, paths, options) in enumerate(jobs):
        flags = [f"--{key}={value}" for key, value in options.items()]
        seconds, memory = _command(name, *paths, *flags, "--out", work / f"cli{number}")
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            getattr(eosin_tf, name)(*paths, **options, out=work / f"api{number}")
        yield (
            f"`eosin {name}` {note}".strip(),
            seconds,
            f"{memory:.2f} GB; {time.perf_counter() - start:.2f} s from Python",
        )


def benchmark(data: str, only: str | tuple[str, ...] = ()) -> None:
    load_tensorflow()
    yardstick = plain_pass()
    for part in (network, training, slides, commands):
        if not only or part.__name__ in only:
            plain = median_seconds(yardstick, 30)
            with tempfile.TemporaryDirectory() as work:
                rows = [
                    ("Plain pass", plain, f"{os.cpu_count()} cores"),
                    *part(Path(data), Path(work)),
                ]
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
