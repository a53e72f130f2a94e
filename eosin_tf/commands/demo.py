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

    from eosin_tf.analysis.loading import REPORT_FILE
    from eosin_tf.analysis.settings import Settings, model_folder
    from eosin_tf.batches.producing import produce
    from eosin_tf.batches.slots import Slot, assign_folders
    from eosin_tf.images.synthetic import synthetic_tissue

    picture = writable_folder(out) / "synthetic.png"
    pixels, _ = synthetic_tissue(1152, cells=32)
    with staged(picture) as draft:
        Image.fromarray(pixels).save(draft, dpi=(_DPI, _DPI), compress_level=1)
    (slot,) = assign_folders([Slot(picture, picture.name)], picture.parent)
    summary = produce(slot, Settings(model_folder("default"), synthetic=True))
    log.info("%s\nOpen %s", summary.conclusion, slot.folder / REPORT_FILE)
    return dict(to_json(summary))
