"""What can go wrong on the way to R."""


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
