"""Count many images, on this machine's cores or on a Dask cluster. A failure stops no other."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import partial

from eosin_tf.cohort.entries import read_entry
from eosin_tf.cohort.failures import note_outcome
from eosin_tf.cohort.folders import Task
from eosin_tf.cohort.index import warn_of_unused_reviews
from eosin_tf.cohort.predicting import Outcome, attempt, unchanged
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable
from eosin_tf.pipeline.settings import Settings
from eosin_tf.progress import log, progress_bar
from eosin_tf.threads import usable_cores

# Starting a process pays only from so many images each. Each may need 1 GB.
_IMAGES_A_PROCESS, _MOST_PROCESSES = 4, 32
Work = Callable[[Task], Outcome]


def run_all(
    tasks: Sequence[Task], settings: Settings, scheduler: str | None, has_index: bool
) -> list[Outcome]:
    """In the order of the tasks."""
    finished = {}
    for task in tasks:
        with suppress(UserError, OSError):  # The attempt will meet it again, and report it.
            if summary := unchanged(task, settings):
                finished[task.folder] = _noted(Outcome(task, summary))
    waiting = [task for task in tasks if task.folder not in finished]
    work = partial(attempt, settings=settings, has_index=has_index)
    processes = min(usable_cores(), len(waiting) // _IMAGES_A_PROCESS, _MOST_PROCESSES)
    outcomes: Iterator[Outcome] = map(work, waiting)
    if scheduler:
        outcomes = _on_cluster(work, waiting, scheduler)
    elif processes > 1 and settings.runtime == "onnx":
        outcomes = _in_processes(work, waiting, processes)
    for outcome in progress_bar(outcomes, "Counting", "image", total=len(waiting)):
        finished[outcome.task.folder] = _noted(outcome)
    if not has_index:  # Otherwise writing the index takes in each result's reviews.
        warn_of_unused_reviews([read_entry(task.folder) for task in tasks])
    return [finished[task.folder] for task in tasks]


def _noted(outcome: Outcome) -> Outcome:
    note_outcome(outcome)
    if outcome.summary:
        log.info("%s: %s", outcome.task.path, outcome.summary.conclusion)
    return outcome


def _anywhere(task: Task) -> Task:
    """For a process with another working directory."""
    return replace(task, image=task.image.absolute(), folder=task.folder.absolute())


def _failed(task: Task, cause: str) -> Outcome:
    return Outcome(task, error=printable(f"{task.image}: {cause}"))


def _in_processes(work: Work, tasks: Sequence[Task], processes: int) -> Iterator[Outcome]:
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
        futures = {pool.submit(work, _anywhere(task)): task for task in tasks}
        for future in as_completed(futures):
            try:
                yield replace(future.result(), task=futures[future])
            except BrokenExecutor:
                lost.append(futures[future])
        pool.shutdown()
    finally:
        pool.shutdown(kill_workers=True)
    # One crash takes all waiting images with it. Fewer at a time find the one that causes it.
    if len(lost) == 1 and len(tasks) == 1:
        yield _failed(lost[0], "its process died. It may be damaged, or need more memory.")
        return
    half = (len(lost) + 1) // 2
    for part in filter(None, (lost[:half], lost[half:])):
        yield from _in_processes(work, part, max(min(processes // 2, len(part)), 1))


def _on_cluster(work: Work, tasks: Sequence[Task], address: str) -> Iterator[Outcome]:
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
        futures = {client.submit(work, _anywhere(task), pure=False): task for task in tasks}
        for future in distributed.as_completed(futures, loop=client.loop):
            task = futures[future]
            try:
                yield replace(future.result(), task=task)
            except distributed.KilledWorker:
                yield _failed(
                    task, "its workers kept dying. They may need more memory; see their logs."
                )
            except ImportError:
                yield _failed(
                    task, "the cluster cannot import eosin_tf. Install this release on it."
                )
            except Exception:
                yield _failed(
                    task, "the cluster lost or cancelled its task. See the scheduler's log."
                )
