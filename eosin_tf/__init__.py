"""Count eosinophils in H&E images, with uncertainty.

`analyse` counts in an image and returns a `Result`. Each command of the `eosin` CLI is a function
here too. Every name loads its machinery on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eosin_tf.errors import BatchError, UserError
from eosin_tf.version import __version__ as __version__

if TYPE_CHECKING:
    from eosin_tf.api import Result, load_result
    from eosin_tf.commands.analyse import analyse
    from eosin_tf.commands.calibrate import calibrate
    from eosin_tf.commands.card import card
    from eosin_tf.commands.crossval import crossval
    from eosin_tf.commands.demo import demo
    from eosin_tf.commands.evaluate import evaluate
    from eosin_tf.commands.export import export
    from eosin_tf.commands.predict import predict
    from eosin_tf.commands.review import review
    from eosin_tf.commands.sample import sample
    from eosin_tf.commands.study import study
    from eosin_tf.commands.summary import summary
    from eosin_tf.commands.train import train

__all__ = [
    "BatchError",
    "Result",
    "UserError",
    "analyse",
    "calibrate",
    "card",
    "crossval",
    "demo",
    "evaluate",
    "export",
    "load_result",
    "predict",
    "review",
    "sample",
    "study",
    "summary",
    "train",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "api" if name in ("Result", "load_result") else f"commands.{name}"
    return getattr(import_module(f"eosin_tf.{module}"), name)
