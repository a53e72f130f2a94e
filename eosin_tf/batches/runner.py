"""Count many images, on this machine's cores or on a Dask cluster. A failure stops no other."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import partial

from eosin_tf.analysis.settings import Settings
from eosin_tf.batches.failures import note_outcome
from eosin_tf.batches.producing import Outcome, attempt, unchanged
from eosin_tf.batches.slots import Slot
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable
from eosin_tf.progress import log, progress_bar
from eosin_tf.threads import usable_cores

# Starting a process pays only from so many images each. Each may need 1 GB.
_IMAGES_A_PROCESS, _MOST_PROCESSES = 4, 32
Work = Callable[[Slot], Outcome]


def run_all(
    slots: Sequence[Slot], settings: Settings, scheduler: str | None, has_index: bool
) -> list[Outcome]:
    """In the order of the slots."""
    finished = {}
    for slot in slots:
        with suppress(UserError, OSError):  # The attempt will meet it again, and report it.
            if summary := unchanged(slot, settings):
                finished[slot.folder] = _noted(Outcome(slot, summary))
    waiting = [slot for slot in slots if slot.folder not in finished]
    work = partial(attempt, settings=settings, has_index=has_index)
    processes = min(usable_cores(), len(waiting) // _IMAGES_A_PROCESS, _MOST_PROCESSES)
    outcomes: Iterator[Outcome] = map(work, waiting)
    if scheduler:
        outcomes = _on_cluster(work, waiting, scheduler)
    elif processes > 1 and settings.runtime == "onnx":
        outcomes = _in_processes(work, waiting, processes)
    for outcome in progress_bar(outcomes, "Counting", "image", total=len(waiting)):
        finished[outcome.slot.folder] = _noted(outcome)
    return [finished[slot.folder] for slot in slots]


def _noted(outcome: Outcome) -> Outcome:
    note_outcome(outcome)
    if outcome.summary:
        log.info("%s: %s", outcome.slot.path, outcome.summary.conclusion)
    return outcome


def _anywhere(slot: Slot) -> Slot:
    """For a process with another working directory."""
    return replace(slot, image=slot.image.absolute(), folder=slot.folder.absolute())


def _failed(slot: Slot, cause: str) -> Outcome:
    return Outcome(slot, error=printable(f"{slot.image}: {cause}"))


def _in_processes(work: Work, slots: Sequence[Slot], processes: int) -> Iterator[Outcome]:
    # Unlike the standard library's processes, loky's do not run the caller's script again.
    from loky import ProcessPoolExecutor

    threads = str(max(usable_cores() // processes, 1))
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), threads
    )
    # It takes the memory that one slide needs for a leak, and harmlessly restarts that process.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    pool, lost = ProcessPoolExecutor(processes, env=limits), []
    try:
        tasks = {pool.submit(work, _anywhere(slot)): slot for slot in slots}
        for task in as_completed(tasks):
            try:
                yield replace(task.result(), slot=tasks[task])
            except BrokenExecutor:
                lost.append(tasks[task])
        pool.shutdown()
    finally:
        pool.shutdown(kill_workers=True)
    # One crash takes all waiting images with it. Fewer at a time find the one that causes it.
    if len(lost) == 1 and len(slots) == 1:
        yield _failed(lost[0], "its process died. It may be damaged, or need more memory.")
        return
    half = (len(lost) + 1) // 2
    for part in filter(None, (lost[:half], lost[half:])):
        yield from _in_processes(work, part, max(min(processes // 2, len(part)), 1))


def _on_cluster(work: Work, slots: Sequence[Slot], address: str) -> Iterator[Outcome]:
    try:
        import distributed

        client = distributed.Client(address, timeout=15, set_as_default=False)
    except ImportError:
        raise UserError(
            '--scheduler needs Dask: in the clone, run pip install ".[dask]".'
        ) from None
    except (OSError, ValueError) as error:
        raise UserError(f"{address}: no Dask scheduler answers. Check the address.") from error
    with client:
        tasks = {client.submit(work, _anywhere(slot), pure=False): slot for slot in slots}
        for task in distributed.as_completed(tasks, loop=client.loop):
            slot = tasks[task]
            try:
                yield replace(task.result(), slot=slot)
            except distributed.KilledWorker:
                yield _failed(
                    slot, "its workers kept dying. They may need more memory; see their logs."
                )
            except ImportError:
                yield _failed(
                    slot, "the cluster cannot import eosin_tf. Install this release on it."
                )
            except Exception:
                yield _failed(
                    slot, "the cluster lost or cancelled its task. See the scheduler's log."
                )
