"""One image, from its file to its result folder."""

from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from filelock import FileLock

from eosin_tf.cohort.folders import Task
from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import describe_failure
from eosin_tf.images.files import companion_files, dated_hash, printable
from eosin_tf.model.loading import load_model
from eosin_tf.origins import read_origin, write_origin
from eosin_tf.pipeline.jobs import Job, open_job
from eosin_tf.pipeline.run import run_job
from eosin_tf.pipeline.settings import Settings
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.loading import SCAN_FILE, SUMMARY, read_summary
from eosin_tf.result_files.maps import MAPS_FILE
from eosin_tf.result_files.reviews import LOCK
from eosin_tf.result_files.saving import save_result
from eosin_tf.storage import json_hash, write_json
from eosin_tf.version import __version__


@dataclass(frozen=True)
class Outcome:
    """A summary, or the cause of a failure."""

    task: Task
    summary: Summary | None = None
    error: str = ""


def attempt(task: Task, settings: Settings, has_index: bool) -> Outcome:
    try:
        return Outcome(task, predict_one(task, settings, has_index))
    except Exception as error:
        return Outcome(task, error=printable(describe_failure(task.image, error)))


def unchanged(task: Task, settings: Settings) -> Summary | None:
    """The folder's result, if no file or setting has changed since. It reads no image."""
    origin, earlier = read_origin(task.folder), _whole_result(task, settings)
    if not origin or not earlier or origin.result_id != earlier.result_id:
        return None
    is_same = origin.stamp == _stamp(task, settings) and _named(earlier, task) == earlier
    return earlier if is_same else None


def predict_one(task: Task, settings: Settings, has_index: bool = False) -> Summary:
    """Write the image's result, unless its folder has it already."""
    stamp, own_settings = _stamp(task, settings), settings
    if settings.mpp is None and task.metadata.get("mpp"):
        own_settings = replace(settings, mpp=float(task.metadata["mpp"]))
    with open_job(task.image, own_settings, task.roi) as job:
        earlier = _whole_result(task, settings)
        is_same = earlier is not None and earlier.result_id == job.provenance.result_id
        result = None if is_same else run_job(job, _earlier_scan(task, job))
    if result:
        findings = replace(result.findings, earlier_hashes=_earlier_hashes(task, result.findings))
        named = replace(result, findings=_named(findings, task))
        summary = save_result(named, task.folder, settings.maps, has_index)
    with FileLock(task.folder / LOCK):
        if not result:
            summary = _renamed(task)
        made = replace(
            task.origin(), model=str(settings.model), stamp=stamp, result_id=summary.result_id
        )
        write_origin(task.folder, made)
    return summary


def _earlier_scan(task: Task, job: Job) -> bytes | None:
    """What the networks saw for the folder's result, if they would see the same now."""
    path = task.folder / SCAN_FILE
    stored = read_summary(task.folder) if path.exists() else None
    return path.read_bytes() if stored and stored.scan_id == job.provenance.scan_id else None


def _earlier_hashes(task: Task, new: Summary) -> list[str]:
    """The other hashes by which the folder's reviews may name this very scan."""
    stored = read_summary(task.folder)
    if stored and stored.input_hash == new.input_hash:
        return stored.earlier_hashes
    return [stored.input_hash] if stored and stored.input_hash == dated_hash(task.image) else []


def _whole_result(task: Task, settings: Settings) -> Summary | None:
    summary = read_summary(task.folder)
    if summary is None or (settings.maps and MAPS_FILE not in summary.files):
        return None
    return summary if all((task.folder / name).exists() for name in summary.files) else None


def _named(summary: Summary, task: Task) -> Summary:
    image = replace(summary.input, name=printable(task.image.name), path=task.path)
    return replace(summary, input=image, metadata=task.metadata)


def _renamed(task: Task) -> Summary:
    """The stored result, with the path and columns that its image has now."""
    stored = read_summary(task.folder)
    assert stored is not None
    summary = _named(stored, task)
    if summary != stored:
        write_json(task.folder / SUMMARY, summary)
    return summary


def _stamp(task: Task, settings: Settings) -> str:
    files = [task.image, *(companion_files(task.image) or [])]
    if isinstance(task.roi, Path):
        files.append(task.roi)
    stats = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)]
    sampling = Sampling(settings.sampling.samples, settings.sampling.seed)  # Whatever the tile.
    options = replace(settings, model=Path(), maps=False, sampling=sampling)
    roi = task.roi.wkt if isinstance(task.roi, shapely.Geometry) else repr(task.roi)
    model_hash = load_model(settings.model).hash
    return json_hash([__version__, model_hash, repr(options), roi, task.metadata.get("mpp"), stats])
