"""Load the runtimes without their start-up chatter."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

from eosin_tf.threads import limit_library_threads


@contextmanager
def quietly() -> Iterator[None]:
    """Some notices come from C++ before any log level applies, so stderr itself is diverted.

    If the block fails, all of it is shown.
    """
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as notices:
        os.dup2(notices.fileno(), 2)
        try:
            yield
        except Exception:
            notices.seek(0)
            os.write(stderr, notices.read())
            raise
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def load_tensorflow_for_training() -> None:
    """With oneDNN, which TensorFlow leaves off without AVX-512. It halves a step there."""
    if "tensorflow" not in sys.modules and platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    load_tensorflow()


@cache
def load_tensorflow() -> None:
    if "tensorflow" in sys.modules:
        return
    limit_library_threads()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # It logs even fallbacks as errors.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with quietly():
        import_module("tensorflow").config.list_physical_devices()


@cache
def load_onnx_runtime() -> ModuleType:
    """Import it only through here: left alone, it reports its use to its makers."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with quietly():
        runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()  # The caller's own program may have imported it before.
    return runtime
