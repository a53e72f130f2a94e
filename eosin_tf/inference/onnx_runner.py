"""A `Runner` on ONNX Runtime, which starts at once."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from eosin_tf.inference.logistic import entropy
from eosin_tf.inference.runner import Arrays
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.startup import load_onnx_runtime
from eosin_tf.threads import usable_cores

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_ERRORS_ONLY = 3
_WHOLE_DRAW = "draw_everywhere"


def converted_steps(architecture: Architecture) -> tuple[str, ...]:
    """The last is the one that draws."""
    if architecture.samples_by_position:
        return ("prepare", "find_doubt", "sample_sites")
    if "foreground" in architecture.outputs:
        return (_WHOLE_DRAW,)
    return ("prepare", "trunk", "draw")


class OnnxRunner:
    """`files` has the content of each converted step.

    A run uses only its caller's thread, but for whole draws, which are slow even on one tile.
    """

    def __init__(self, architecture: Architecture, files: Mapping[str, bytes]) -> None:
        self.architecture = architecture
        self._files = files
        self._sessions: dict[str, InferenceSession] = {}
        self._opening = threading.Lock()
        sampling = self._session(converted_steps(architecture)[-1])
        shapes = {one.name: one.shape for one in sampling.get_inputs()}
        self.mask_width: int = shapes["kept"][-1]

    def run(self, step: str, **inputs: np.ndarray) -> Arrays:
        if step == "sample_everywhere":
            return self._mix_whole_draws(inputs["image"], inputs["kept"])
        session = self._session(step)
        names = [one.name for one in session.get_outputs()]
        return dict(zip(names, session.run(names, inputs), strict=True))

    def _mix_whole_draws(self, image: np.ndarray, masks: np.ndarray) -> Arrays:
        """The loop of `distribution.mix`, which does not convert."""
        sums, scores = defaultdict[str, Any](float), list[np.ndarray]()
        for mask in masks:
            drawn = self.run(_WHOLE_DRAW, image=image, kept=mask)
            for name, values in drawn.items():
                sums[name] += values
            if len(scores) < KEPT_DRAWS:
                scores.append(drawn["score"])
        score = sums.pop("score") / len(masks)
        grid = score.shape if self.architecture.has_centres else image.shape[:3]
        maps = {name: total.reshape(*grid, -1) / len(masks) for name, total in sums.items()}
        maps["entropy"] = entropy(maps["mean_probability"])
        maps["aleatoric"] = np.minimum(maps["aleatoric"], maps["entropy"])
        return maps | {"score": score, "score_draws": np.stack(scores)}

    def free_memory(self) -> None:
        with self._opening:
            self._sessions.clear()

    def _session(self, step: str) -> "InferenceSession":
        with self._opening:
            if step not in self._sessions:
                threads = usable_cores() if step == _WHOLE_DRAW else 1
                self._sessions[step] = open_session(self._files[step], threads)
            return self._sessions[step]


def open_session(content: bytes, threads: int = 1) -> "InferenceSession":
    runtime = load_onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # It plans anew for each shape, and tiles have many.
    options.log_severity_level = _ERRORS_ONLY
    return runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
