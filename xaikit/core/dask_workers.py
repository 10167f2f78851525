"""The cluster behind ``joblib.parallel_config("dask")``.

Tasks go to the backend's client directly. joblib's own dispatch scatters large arguments, which
die with their worker, and waits for ever on a task that Dask has given up.
"""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
from distributed import KilledWorker, WorkerPlugin, as_completed, get_worker


class Parcel(WorkerPlugin):  # type: ignore[misc]
    """A job, which the scheduler hands once to every worker, including those that join later."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._work: Any = None

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()

    def open(self) -> Any:
        with self._lock:
            if self._work is None:
                self._work, self._packed = pickle.loads(self._packed), b""
        return self._work


@contextmanager
def on_cluster(
    backend: Any, token: str, packed: bytes, tasks: Sequence[Any]
) -> Iterator[Callable[[Sequence[int]], Iterator[tuple[int, Any]]]]:
    client = backend.client

    def attempt(positions: Sequence[int]) -> Iterator[tuple[int, Any]]:
        # As bytes, since Dask would look into a task for keys and calls of its own.
        sent = [cloudpickle.dumps((token, i, tasks[i])) for i in positions]
        futures = client.map(_work, sent, key=token, pure=False, **backend.submit_kwargs)
        try:
            for future, answer in as_completed(
                futures, loop=client.loop, with_results=True, raise_errors=False
            ):
                if future.status not in ("error", "cancelled"):
                    future.release()  # or Dask would compute it again if its worker died
                    yield answer
                else:
                    with suppress(KilledWorker):
                        future.result()
        finally:
            client.cancel(futures)

    client.register_plugin(Parcel(packed), name=token)
    try:
        yield attempt
    finally:
        # A worker that has just died cannot be told, and one that has just joined may lack it.
        with suppress(OSError, KeyError):
            client.unregister_worker_plugin(token)


def _work(sent: bytes) -> tuple[int, Any]:
    token, i, task = pickle.loads(sent)
    return i, get_worker().plugins[token].open()(task)
