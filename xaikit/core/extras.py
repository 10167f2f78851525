"""Libraries that only some users install."""

import importlib
from typing import Any


def require(module: str, needed_by: str, package: str | None = None) -> Any:
    """The imported module. ``package`` is its name for pip, where that differs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0] and error.name != module:
            raise  # it is installed, and lacks something itself
        package = package or module
        raise ModuleNotFoundError(
            f"{needed_by} needs {package}: pip install {package}", name=error.name
        ) from error
