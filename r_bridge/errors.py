"""What can go wrong on the way to R."""

import itertools
import sys
import traceback


class RBridgeError(RuntimeError):
    """The base of the errors below."""


class RNotInstalledError(RBridgeError):
    """There is no R to run."""


class RInstallError(RBridgeError):
    """R could not be installed."""


class RError(RBridgeError):
    """R code stopped with an error."""


class RPackageError(RError):
    """R lacks a package. The message names it, and says how to add it."""


class WorkerDiedError(RBridgeError):
    """The process that runs R ended. The next call starts a new one."""


class CannotCompareError(ValueError):
    """R has no counterpart for this input. The message says why."""


class RWarning(UserWarning):
    """R code gave a warning."""


def users_level() -> int:
    """The ``stacklevel`` at which the caller's warning names the user's own line."""
    start = sys._getframe(1)
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(start))
    ours = itertools.takewhile(lambda name: name.split(".")[0] in ("xaikit", "r_bridge"), callers)
    return len(list(ours)) + 1
