"""Python values as the worker's messages carry them, and back. Nothing is pasted into R source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_STORAGE = {"double": np.float64, "integer": np.int32, "logical": np.int32}


@dataclass(frozen=True)
class Vector:
    """An R vector with a class, such as a factor or a data frame."""

    kind: str
    data: Any
    attributes: Mapping[str, Any] = field(default_factory=dict)


def pack(value: Any, callbacks: list[Callable[[Any], Any]]) -> Any:
    """Dicts become named lists and arrays keep their shape. Functions join ``callbacks``."""
    if value is None:
        return None
    if callable(value):
        callbacks.append(value)
        return "callback", len(callbacks) - 1, {}
    vector = value if isinstance(value, Vector) else _as_vector(value)
    data = vector.data
    if vector.kind in _STORAGE:
        data = np.asarray(data, _STORAGE[vector.kind]).tobytes(order="F")
    elif vector.kind == "list":
        data = [pack(item, callbacks) for item in data]
    return vector.kind, data, {name: pack(a, callbacks) for name, a in vector.attributes.items()}


def unpack(value: Any) -> Any:
    """Named lists become dicts, numbers arrays, text lists; what has a class stays a Vector."""
    if value is None:
        return None
    kind, data, packed = value
    attributes = {name: unpack(attribute) for name, attribute in packed.items()}
    if kind in _STORAGE:
        data = np.frombuffer(data, _STORAGE[kind]).reshape(attributes.get("dim", -1), order="F")
    elif kind == "list":
        data = [unpack(item) for item in data]
    if "class" in attributes:
        return Vector(kind, data, attributes)
    if kind == "list" and "names" in attributes:
        return dict(zip(attributes["names"], data, strict=True))
    return data


def _as_vector(value: Any) -> Vector:
    if isinstance(value, Mapping):
        return Vector("list", list(value.values()), {"names": Vector("character", list(value))})
    if isinstance(value, list | tuple):
        return Vector("list", value)
    array = np.atleast_1d(value)
    shape = {"dim": np.array(array.shape)} if array.ndim > 1 else {}
    if array.dtype.kind in "UO":
        return Vector("character", array.ravel(order="F").tolist(), shape)
    small = array.dtype.kind in "iu" and ((array > -(2**31)) & (array < 2**31)).all()
    kind = "logical" if array.dtype.kind == "b" else "integer" if small else "double"
    return Vector(kind, array, shape)
