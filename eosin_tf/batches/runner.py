"""Count many images, here or on a Dask cluster. One that fails does not stop the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from eosin_tf.analysis.jobs import open_job
from eosin_tf.analysis.loading import read_summary
from eosin_tf.analysis.maps import MAPS_FILE
from eosin_tf.analysis.pipeline import run_job
from eosin_tf.analysis.settings import Settings
from eosin_tf.analysis.summary import Summary
from eosin_tf.batches.slots import Slot
from eosin_tf.errors import UserError, describe_failure
from eosin_tf.progress import log, progress_bar


@dataclass(frozen=True)
class Outcome:
    """A summary, or the cause of a failure."""

    slot: Slot
    summary: Summary | None = None
    error: str = ""


def produce(slot: Slot, settings: Settings) -> Summary:
    """Write the image's result, unless its folder has it already."""
    with open_job(slot.image, settings) as job:
        earlier = read_summary(slot.folder)
        is_same = earlier is not None and earlier.result_id == job.provenance.result_id
        if earlier and is_same and _has_its_files(slot, earlier, settings):
            return earlier
        result = run_job(job)
    result.save(slot.folder)
    return result.findings


def _has_its_files(slot: Slot, summary: Summary, settings: Settings) -> bool:
    if settings.maps and MAPS_FILE not in summary.files:
        return False
    return all((slot.folder / name).exists() for name in summary.files)


def attempt(slot: Slot, settings: Settings) -> Outcome:
    try:
        return Outcome(slot, produce(slot, settings))
    except Exception as error:
        return Outcome(slot, error=describe_failure(slot.image, error))


def run_all(slots: Sequence[Slot], settings: Settings, scheduler: str | None) -> list[Outcome]:
    """In the order of the slots."""
    outcomes: Iterator[Outcome]
    if scheduler is None:
        outcomes = (attempt(slot, settings) for slot in slots)
    else:
        outcomes = _on_cluster(slots, settings, scheduler)
    finished = {}
    for outcome in progress_bar(outcomes, "Counting", "image", total=len(slots)):
        finished[outcome.slot] = outcome
        if outcome.summary:
            log.info("%s: %s", outcome.summary.input.name, outcome.summary.conclusion)
    return [finished[slot] for slot in slots]


def _on_cluster(slots: Sequence[Slot], settings: Settings, address: str) -> Iterator[Outcome]:
    try:
        from distributed import Client, KilledWorker, as_completed

        client = Client(address, timeout=15, set_as_default=False)
    except ImportError:
        raise UserError(
            '--scheduler needs Dask: in the clone, run pip install ".[dask]".'
        ) from None
    except (OSError, ValueError) as error:
        raise UserError(f"{address}: no Dask scheduler answers. Check the address.") from error
    with client:
        tasks = {}
        for slot in slots:
            anywhere = replace(slot, image=slot.image.absolute(), folder=slot.folder.absolute())
            tasks[client.submit(attempt, anywhere, settings, pure=False)] = slot
        for task in as_completed(tasks, loop=client.loop):
            slot = tasks[task]
            try:
                yield replace(task.result(), slot=slot)
            except KilledWorker:
                cause = "its workers kept dying. They may need more memory; see their logs."
                yield Outcome(slot, error=f"{slot.image}: {cause}")
            except ImportError:
                cause = "the cluster cannot import eosin_tf. Install this release on it."
                yield Outcome(slot, error=f"{slot.image}: {cause}")
            except Exception:
                cause = "the cluster lost or cancelled its task. See the scheduler's log."
                yield Outcome(slot, error=f"{slot.image}: {cause}")
