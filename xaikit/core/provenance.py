"""The record of how a result was made."""

import functools
import importlib.metadata
import platform
from collections.abc import Iterable, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit._version import __version__
from xaikit.core.checks import plain, read_only

_MODEL_LIBRARIES = {
    "sklearn": ("scikit-learn",),
    "xgboost": ("xgboost", "xgboost-cpu"),
    "lightgbm": ("lightgbm",),
    "catboost": ("catboost",),
    "statsmodels": ("statsmodels",),
    "torch": ("torch",),
}
_ATOMS = {type(None), bool, int, float, str}


def _refuse(*args: Any, **kwargs: Any) -> Any:
    raise TypeError("Results are immutable. Copy this with dict() or list() to change it.")


class FrozenList(list[Any]):
    """A list that refuses changes. A tuple would not do: to some arguments it means a pair."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)


class FrozenDict(dict[Any, Any]):
    """A dict that refuses changes and, unlike a mapping proxy, can be pickled."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


@dataclass(frozen=True)
class Omitted:
    """Stands in for an argument that JSON cannot hold, such as a function."""

    name: str


@dataclass(frozen=True)
class Provenance:
    """What was estimated and how, in enough detail to run it again."""

    #: The public function, and the algorithm that it used.
    function: str
    method: str
    quantity: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    #: "general" (by calling the model), or the structure that was read instead.
    route: str = "general"
    #: Altered rows that the model predicted; for a game, coalitions played.
    model_rows: int = 0
    versions: Mapping[str, str] = field(default_factory=dict)
    fingerprint: str | None = None
    probes: tuple[tuple[float, ...], ...] = ()

    def __post_init__(self) -> None:
        arguments = {name: _recorded(value) for name, value in self.arguments.items()}
        object.__setattr__(self, "arguments", FrozenDict(arguments))
        object.__setattr__(self, "versions", FrozenDict(self.versions or library_versions()))


def library_versions(modules: Iterable[str] = ()) -> dict[str, str]:
    """Versions of xaikit, Python, NumPy, pandas, and any model libraries among ``modules``."""
    versions = {"xaikit": __version__, "python": platform.python_version()}
    for module in ("numpy", "pandas", *sorted(set(modules) & _MODEL_LIBRARIES.keys())):
        names = _MODEL_LIBRARIES.get(module, (module,))
        versions[names[0]] = next(filter(None, map(_installed, names)), "unknown")
    return versions


@functools.cache
def _installed(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _recorded(value: Any) -> Any:
    """An immutable copy, so that later changes to the caller's lists do not alter the record."""
    if type(value) in _ATOMS:
        return value
    if isinstance(value, Mapping):
        return FrozenDict({key: _recorded(item) for key, item in value.items()})
    if isinstance(value, tuple):
        return tuple(map(_recorded, value))
    if isinstance(value, list | range | pd.Index | KeysView | ValuesView):
        return FrozenList(value if set(map(type, value)) <= _ATOMS else map(_recorded, value))
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, np.ndarray):
        return read_only(value.copy())
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.copy()
    if callable(value):
        return Omitted(getattr(value, "__name__", type(value).__name__))
    return plain(value)
