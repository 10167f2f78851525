"""Tasks spread over joblib's workers, each of which gets the model and the data once."""

import pickle
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle
import joblib
import numpy as np
from joblib.externals.loky.process_executor import TerminatedWorkerError

from xaikit.core.checks import Array

#: Runs the tasks at some positions. It leaves out those that a dying worker took with it.
Attempt = Callable[[Sequence[int]], Iterator[tuple[int, Any]]]

#: joblib hands local workers an array of more bytes than this as one memory-mapped file.
_MAPPED = 2**20
#: In a worker, the latest job by its token.
_OPENED: dict[str, Callable[[Any], Any]] = {}


class WorkerDiedError(RuntimeError):
    """A task ended its worker's process, and did so again when it ran alone."""


def n_workers(n_jobs: int | None) -> int:
    """How many workers joblib will use, given any ``joblib.parallel_config`` in force."""
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    return int(joblib.effective_n_jobs(n_jobs))


def spread(
    work: Callable[[Any], Any], tasks: Sequence[Any], n_jobs: int | None
) -> Generator[tuple[int, Any]]:
    """Each task's position and ``work(task)``, as soon as it is finished.

    Whatever is large belongs in ``work``. Tasks lost with a worker run again, and the answer to
    one that keeps ending its worker is a :class:`WorkerDiedError`.
    """
    if n_workers(n_jobs) == 1 or len(tasks) <= 1:
        yield from enumerate(map(work, tasks))
        return
    with _attempts(work, tasks, n_jobs) as (attempt, under_way):
        pending = dict.fromkeys(range(len(tasks)))
        while pending:
            for i, answer in attempt(list(pending)):
                del pending[i]
                yield i, answer
            # If a task is to blame, it is among those that were under way.
            for i in list(pending)[:under_way]:
                del pending[i]
                died = WorkerDiedError("The worker's process died: a crash, or too little memory.")
                yield from list(attempt([i])) or [(i, died)]


def in_order(work: Callable[[Any], Any], tasks: Sequence[Any], n_jobs: int | None) -> Iterator[Any]:
    """As :func:`spread`, but only the answers, in the order of the tasks."""
    early, due = {}, 0
    with closing(spread(work, tasks, n_jobs)) as answers:
        for i, answer in answers:
            if isinstance(answer, WorkerDiedError):
                raise answer
            early[i] = answer
            while due in early:
                yield early.pop(due)
                due += 1


@contextmanager
def _attempts(
    work: Callable[[Any], Any], tasks: Sequence[Any], n_jobs: int | None
) -> Iterator[tuple[Attempt, int]]:
    """The way to run tasks, and how many of those that it leaves out may have been running."""
    backend = joblib.parallel.get_active_backend()[0]
    token = f"xaikit-{secrets.token_hex(8)}"
    if type(backend).__name__ == "DaskDistributedBackend":
        from xaikit.core.dask_workers import on_cluster  # Dask is optional

        with on_cluster(backend, token, _packed(work), tasks) as attempt:
            yield attempt, len(tasks)
        return
    if not getattr(backend, "supports_sharedmem", False):
        # Unpickling ignores the padding, which keeps a small job from travelling with each task.
        parcel = np.frombuffer(_packed(work).ljust(_MAPPED + 1), np.uint8)
        work = partial(_open_and_work, token, parcel)
    form = "generator_unordered" if backend.supports_return_generator else "list"

    def through_joblib(positions: Sequence[int]) -> Iterator[tuple[int, Any]]:
        jobs = (joblib.delayed(_numbered)(work, i, tasks[i]) for i in positions)
        with suppress(TerminatedWorkerError):
            yield from joblib.Parallel(n_jobs=n_jobs, return_as=form, batch_size=1)(jobs)

    yield through_joblib, 2 * n_workers(n_jobs)


def _packed(work: Callable[[Any], Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(work))
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"The model or a method cannot be sent to another process ({error}). "
            "Leave n_jobs out, or use threads: with joblib.parallel_config('threading')."
        ) from error


def _open_and_work(token: str, parcel: Array, task: Any) -> Any:
    if (work := _OPENED.get(token)) is None:
        _OPENED.clear()
        work = _OPENED[token] = pickle.loads(parcel.data)
    return work(task)


def _numbered(work: Callable[[Any], Any], i: int, task: Any) -> tuple[int, Any]:
    return i, work(task)
