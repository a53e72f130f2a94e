"""`demo`."""

from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, staged, to_json, writable_folder

_DPI = 50_800  # 0.5 µm per pixel.


def demo(*, out: PathLike = "eosin-demo") -> Json:
    """Count eosinophils in a generated picture. It shows the outputs, not the accuracy.

    Args:
        out: Gets the picture and its results.

    Example:
        eosin demo --out eosin-demo
    """
    from PIL import Image

    from eosin_tf.cohort.folders import Task, assign_folders
    from eosin_tf.cohort.predicting import predict_one
    from eosin_tf.images.synthetic import synthetic_tissue
    from eosin_tf.pipeline.settings import Settings, model_folder
    from eosin_tf.result_files.loading import REPORT_FILE

    picture = writable_folder(out) / "synthetic.png"
    pixels, _ = synthetic_tissue(1152, cells=32)
    with staged(picture) as draft:
        Image.fromarray(pixels).save(draft, dpi=(_DPI, _DPI), compress_level=1)
    (task,) = assign_folders([Task(picture, picture.name)], picture.parent)
    summary = predict_one(task, Settings(model_folder("default"), synthetic=True))
    log.info("%s\nOpen %s", summary.conclusion, task.folder / REPORT_FILE)
    return dict(to_json(summary))
