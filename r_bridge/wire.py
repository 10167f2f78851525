"""Python values as the worker's messages carry them, and back. Nothing is pasted into R source.

Values go to R in its own serialization format (R Internals, section 1.8), which it reads in one
step however many parts they have. They come back as ``(type, data, attributes)``.
"""

from collections.abc import Callable, Iterator, Mapping
from struct import Struct
from typing import Any

import numpy as np

Callbacks = list[Callable[[Any], Any]]

_STORAGE = {"double": np.float64, "integer": np.int32, "logical": np.int32}
_TYPES = {"logical": 10, "integer": 13, "double": 14, "character": 16, "list": 19}
_ONE, _TWO = Struct("i").pack, Struct("ii").pack
#: Native byte order, format 2, and the versions of R that wrote it and that can read it.
_HEADER = b"B\n" + _ONE(2) + _TWO(0x40000, 0x20300)
_NULL, _ATTRIBUTE, _SYMBOL, _UTF8_TEXT, _HAS_CLASS, _HAS_ATTRIBUTES = 254, 1026, 1, 32777, 256, 512


def pack(value: Any, callbacks: Callbacks) -> bytes:
    """Dicts become named lists and arrays keep their shape. Functions join ``callbacks``."""
    return b"".join([_HEADER, *_pieces(value, callbacks)])


def unpack(value: Any) -> Any:
    """Named lists become dicts, numbers arrays, and text lists."""
    if value is None:
        return None
    kind, data, attributes = value
    if kind in _STORAGE:
        shape = unpack(attributes["dim"]) if "dim" in attributes else -1
        return np.frombuffer(data, _STORAGE[kind]).reshape(shape, order="F")
    if kind == "character":
        return data
    items = [unpack(item) for item in data]
    named = "names" in attributes
    return dict(zip(unpack(attributes["names"]), items, strict=True)) if named else items


def _pieces(value: Any, callbacks: Callbacks) -> Iterator[Any]:
    if value is None:
        yield _ONE(_NULL)
        return
    kind, data, attributes = _as_vector(value, callbacks)
    flags = _HAS_ATTRIBUTES * bool(attributes) | _HAS_CLASS * ("class" in attributes)
    yield _TWO(_TYPES[kind] | flags, len(data))
    if kind == "character":
        yield b"".join(map(_text, data))
    elif kind == "list":
        for item in data:
            yield from _pieces(item, callbacks)
    else:
        yield np.ascontiguousarray(data, _STORAGE[kind])
    for name, attribute in attributes.items():
        yield _TWO(_ATTRIBUTE, _SYMBOL) + _text(name)
        yield from _pieces(attribute, callbacks)
    if attributes:
        yield _ONE(_NULL)


def _as_vector(value: Any, callbacks: Callbacks) -> tuple[str, Any, dict[str, Any]]:
    if isinstance(value, str):
        return "character", [value], {}
    if callable(value):
        callbacks.append(value)
        return "integer", [len(callbacks) - 1], {"class": "python_function"}
    if isinstance(value, Mapping):
        return "list", value.values(), {"names": np.array(list(value), dtype=object)}
    if isinstance(value, list | tuple):
        return "list", value, {}
    array = np.atleast_1d(value)
    shape = {"dim": np.array(array.shape)} if array.ndim > 1 else {}
    cells = array.ravel(order="F")
    if array.dtype.kind in "UO":
        return "character", cells.tolist(), shape
    small = array.dtype.kind in "iu" and ((cells > -(2**31)) & (cells < 2**31)).all()
    return "logical" if array.dtype.kind == "b" else "integer" if small else "double", cells, shape


def _text(text: str | None) -> bytes:
    if text is None:
        return _TWO(_UTF8_TEXT, -1)
    encoded = text.encode()
    return _TWO(_UTF8_TEXT, len(encoded)) + encoded
