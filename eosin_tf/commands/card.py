"""`card`."""

from pathlib import Path

from eosin_tf.progress import log
from eosin_tf.storage import PathLike, writable_folder


def card(model: PathLike, *, out: PathLike, evaluation: PathLike | None = None) -> Path:
    """Write a model card as Markdown, HTML and Model Card Toolkit JSON.

    Args:
        model: default, paper, a run or a model folder.
        out: Gets MODEL_CARD.md, model_card.html, model_card.json and figures/.
        evaluation: What evaluate wrote, or a folder of several. Shipped models bring their own.

    Example:
        eosin card runs/mine --evaluation scores --out card
    """
    from eosin_tf.cards.writing import read_evaluations, write_card
    from eosin_tf.model.loading import load_model

    loaded = load_model(model)
    evaluations, folder = read_evaluations(loaded, evaluation), writable_folder(out)
    write_card(loaded, evaluations, folder)
    log.info("Open %s", folder / "model_card.html")
    return folder
