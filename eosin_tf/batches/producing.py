"""One image, from its file to its result folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from eosin_tf import __version__
from eosin_tf.analysis.jobs import open_job
from eosin_tf.analysis.loading import read_summary
from eosin_tf.analysis.maps import MAPS_FILE
from eosin_tf.analysis.pipeline import run_job
from eosin_tf.analysis.settings import Settings
from eosin_tf.analysis.summary import SUMMARY, Summary
from eosin_tf.batches.slots import Slot
from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import describe_failure
from eosin_tf.images.files import companion_files, printable
from eosin_tf.model.loading import load_model
from eosin_tf.origins import read_origin, write_origin
from eosin_tf.outputs.folder import save_result
from eosin_tf.reviewing.files import LOCK
from eosin_tf.storage import json_hash, to_json, write_json


@dataclass(frozen=True)
class Outcome:
    """A summary, or the cause of a failure."""

    slot: Slot
    summary: Summary | None = None
    error: str = ""


def attempt(slot: Slot, settings: Settings, has_index: bool) -> Outcome:
    try:
        return Outcome(slot, produce(slot, settings, has_index))
    except Exception as error:
        return Outcome(slot, error=printable(describe_failure(slot.image, error)))


def unchanged(slot: Slot, settings: Settings) -> Summary | None:
    """The folder's result, if no file or setting has changed since. It reads no image."""
    origin, earlier = read_origin(slot.folder), _whole_result(slot, settings)
    if (
        origin
        and earlier
        and (origin.stamp, origin.result_id) == (_stamp(slot, settings), earlier.result_id)
    ):
        return earlier if _named(earlier, slot) == earlier else None
    return None


def produce(slot: Slot, settings: Settings, has_index: bool = False) -> Summary:
    """Write the image's result, unless its folder has it already."""
    stamp, own_settings = _stamp(slot, settings), settings
    if settings.mpp is None and slot.metadata.get("mpp"):
        own_settings = replace(settings, mpp=float(slot.metadata["mpp"]))
    with open_job(slot.image, own_settings, slot.roi) as job:
        earlier = _whole_result(slot, settings)
        is_same = earlier is not None and earlier.result_id == job.provenance.result_id
        result = None if is_same else run_job(job)
    if result:
        result.summary = to_json(_named(result.findings, slot))
        save_result(result, slot.folder, settings.maps, has_index)
    with FileLock(slot.folder / LOCK):
        summary = result.findings if result else _renamed(slot)
        made = replace(
            slot.origin(), model=str(settings.model), stamp=stamp, result_id=summary.result_id
        )
        write_origin(slot.folder, made)
    return summary


def _whole_result(slot: Slot, settings: Settings) -> Summary | None:
    summary = read_summary(slot.folder)
    if summary is None or (settings.maps and MAPS_FILE not in summary.files):
        return None
    return summary if all((slot.folder / name).exists() for name in summary.files) else None


def _named(summary: Summary, slot: Slot) -> Summary:
    image = replace(summary.input, name=printable(slot.image.name), path=slot.path)
    return replace(summary, input=image, metadata=slot.metadata)


def _renamed(slot: Slot) -> Summary:
    """The stored result, with the path and columns that its image has now."""
    stored = read_summary(slot.folder)
    assert stored is not None
    summary = _named(stored, slot)
    if summary != stored:
        write_json(slot.folder / SUMMARY, summary)
    return summary


def _stamp(slot: Slot, settings: Settings) -> str:
    files = [slot.image, *(companion_files(slot.image) or [])]
    if isinstance(slot.roi, Path):
        files.append(slot.roi)
    stats = [
        (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for stat in (path.stat() for path in files)
    ]
    sampling = Sampling(settings.sampling.samples, settings.sampling.seed)  # Whatever the tile.
    options = replace(settings, model=Path(), maps=False, sampling=sampling)
    model_hash = load_model(settings.model).hash
    return json_hash(
        [__version__, model_hash, repr(options), repr(slot.roi), slot.metadata.get("mpp"), stats]
    )
