"""`export`."""

from pathlib import Path

from eosin_tf.network.startup import load_tensorflow
from eosin_tf.progress import log
from eosin_tf.storage import PathLike, staged, writable_folder, write_json


def export(model: PathLike, *, out: PathLike) -> Path:
    """Write the next version of a SavedModel for TF Serving.

    Args:
        model: default, paper, a run or a model folder.
        out: The folder that TF Serving watches. Versions go in numbered folders under it.

    Example:
        eosin export runs/mine --out served/eosin
    """
    from eosin_tf.model.loading import load_model

    loaded, folder = load_model(model), writable_folder(out)

    load_tensorflow()
    import tensorflow as tf

    from eosin_tf.serving.signatures import build_signatures
    from eosin_tf.serving.warmup import write_warmup

    versions = [int(path.name) for path in folder.iterdir() if path.name.isdecimal()]
    target = folder / str(max(versions, default=0) + 1)
    with staged(target) as draft:
        tf.saved_model.save(tf.Module(), str(draft), build_signatures(loaded))
        write_warmup(draft, loaded.mpp)
        facts = {"model_hash": loaded.hash, "mpp": loaded.mpp, "threshold": loaded.threshold}
        write_json(
            draft / "assets.extra/eosin.json",
            {"format_version": 1, **facts, "licence": loaded.licence},
        )
    log.info("Wrote %s", target)
    return target
