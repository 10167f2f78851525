"""The part of Universal Binary JSON that XGBoost writes. Its text JSON is 20 times slower."""

import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

#: By marker, the big-endian type of a number.
NUMBERS = {
    ord(marker): np.dtype(f">{code}")
    for marker, code in zip("iUIulmLMdD", "bBhHiIqQfd", strict=True)
}
_SCALARS = {
    marker: struct.Struct(">" + code) for marker, code in zip(NUMBERS, "bBhHiIqQfd", strict=True)
}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}

#: Takes the data and a position. Returns the value there, and the position after it.
Parser = Callable[[bytes, int], tuple[Any, int]]


def parse(data: bytes, at: int, special: Mapping[str, Parser]) -> tuple[Any, int]:
    """One value and the position after it. ``special`` has other parsers for some keys."""
    marker = data[at]
    if marker in _SCALARS:
        number = _SCALARS[marker]
        return number.unpack_from(data, at + 1)[0], at + 1 + number.size
    if marker == ord("S"):
        return _text(data, at + 1)
    if marker == ord("{"):
        fields, at = {}, at + 1
        while data[at] != ord("}"):
            key, at = _text(data, at)
            fields[key], at = special[key](data, at) if key in special else parse(data, at, special)
        return fields, at + 1
    if data.startswith(b"[$", at):
        size, start = parse(data, at + 4, special)
        array = np.frombuffer(data, NUMBERS[data[at + 2]], size, start)
        return array, start + array.nbytes
    if data.startswith(b"[#", at):
        size, at = parse(data, at + 2, special)
        items = [None] * size
        for i in range(size):
            items[i], at = parse(data, at, special)
        return items, at
    return _CONSTANTS[marker], at + 1


def _text(data: bytes, at: int) -> tuple[str, int]:
    number = _SCALARS[data[at]]
    start = at + 1 + number.size
    stop = start + number.unpack_from(data, at + 1)[0]
    return data[start:stop].decode(), stop
