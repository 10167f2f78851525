"""This process's one R worker: started on first use, and replaced if it ends."""

import atexit
import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import tempfile
import threading
import warnings
from pathlib import Path
from typing import Any

from r_bridge.errors import RError, RPackageError, RWarning, WorkerDiedError, users_level
from r_bridge.installation import find
from r_bridge.wire import Callbacks, pack, unpack

# Run by path, the script would put this package's modules ahead of the worker's own.
_LAUNCH = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


class Worker:
    def __init__(self) -> None:
        self.installation = find()
        self.folder = Path(tempfile.mkdtemp(prefix="xaikit-r-"))
        self.callbacks: Callbacks = []
        self.stopped = False
        script = Path(__file__).with_name("worker.py")
        with (self.folder / "log").open("wb") as log:
            # In a session of its own, so that Ctrl-C reaches only us and we end the whole group.
            self.process = subprocess.Popen(
                [self.installation.python, "-c", _LAUNCH, script, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env={**self.installation.environment, "TMPDIR": str(self.folder)},
                start_new_session=True,
            )

    def call(self, function: str, arguments: Any) -> tuple[Any, Exception | None]:
        """R's outcome, and the first exception that a callback raised."""
        failure = None
        self._send("call", function, arguments)
        while (message := self._receive())[0] == "callback":
            answer = None
            try:
                if failure is None:
                    answer = pack(self.callbacks[message[1]](unpack(message[2])), self.callbacks)
            except Exception as error:
                failure = error
            self._send("answer", answer)
        return unpack(message[1]), failure

    @property
    def usable(self) -> bool:
        """False once it has ended, or a new installation has replaced its own."""
        return self.process.poll() is None and Path(self.installation.python).exists()

    def stop(self) -> None:
        if self.stopped:
            return
        self.stopped = True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)  # R's own children may outlive a crash
        self.process.wait()
        self.close_pipes()
        shutil.rmtree(self.folder, ignore_errors=True)

    def close_pipes(self) -> None:
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()  # type: ignore[union-attr]

    def _send(self, *message: Any) -> None:
        assert self.process.stdin is not None
        try:
            pickle.dump(message, self.process.stdin, protocol=4)
            self.process.stdin.flush()
        except (OSError, ValueError):
            raise self._died() from None

    def _receive(self) -> Any:
        assert self.process.stdout is not None
        try:
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._died() from None

    def _died(self) -> WorkerDiedError:
        log = self.folder / "log"
        last = log.read_text(errors="replace").strip().splitlines()[-3:] if log.exists() else []
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        code = self.process.returncode
        self.stop()
        how = f"signal {-code}" if code and code < 0 else f"exit status {code}"
        said = f" Its last words: {' | '.join(last)}" if last else ""
        remedy = (
            "The next call starts a new one; if this repeats, run: xaikit r install --force."
            if self.installation.managed
            else "Check that the Python in XAIKIT_R_PYTHON has rpy2 and finds R."
        )
        return WorkerDiedError(f"The R worker ended ({how}). {remedy}{said}")


_lock = threading.RLock()
_worker: Worker | None = None


def call(function: str, /, **arguments: Any) -> Any:
    """Run a function from the ``R`` folder. Python functions among the arguments can be called.

    Threads take turns. An exception in a Python function is raised here as itself.
    """
    global _worker
    with _lock:
        if _worker is None or not _worker.usable:
            shutdown()
            _worker = Worker()
        worker, n_callbacks = _worker, len(_worker.callbacks)
        try:
            outcome, failure = worker.call(function, pack(arguments, worker.callbacks))
        except BaseException as error:  # mid-conversation, so this worker cannot be used again
            shutdown()
            if isinstance(error, KeyboardInterrupt):
                error.add_note("R was stopped. The next call starts it again.")
            raise
        finally:
            del worker.callbacks[n_callbacks:]
    if failure is not None:
        raise failure
    for message in outcome["warnings"]:
        warnings.warn(f"R: {message}", RWarning, stacklevel=users_level())
    for package in outcome["package"][:1]:
        raise RPackageError(f"R lacks the package {package!r}. {worker.installation.add(package)}")
    if outcome["error"]:
        raise RError(f"R stopped: {outcome['error'][0]}")
    return outcome["value"]


@atexit.register
def shutdown() -> None:
    """End the R worker, if one is running. The next call starts another."""
    global _worker
    worker, _worker = _worker, None
    if worker is not None:
        worker.stop()


def _forget_in_child() -> None:
    """A forked child must neither talk to its parent's worker nor keep it alive."""
    global _lock, _worker
    if _worker is not None:
        null = os.open(os.devnull, os.O_RDWR)
        for pipe in (_worker.process.stdin, _worker.process.stdout):
            if pipe is not None and not pipe.closed:
                os.dup2(null, pipe.fileno())
        os.close(null)
    _lock, _worker = threading.RLock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_child)
