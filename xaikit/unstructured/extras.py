"""Libraries that only some users install."""

from importlib.util import find_spec


def require(module: str, extra: str, needed_by: str) -> None:
    if find_spec(module) is None:
        raise ImportError(
            f"{needed_by} needs {module}, which comes with xaikit's {extra!r} extra. "
            f'In the xaikit folder, run: pip install ".[{extra}]"'
        )
