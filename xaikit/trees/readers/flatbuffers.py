"""The part of FlatBuffers that CatBoost's model files use. Its JSON is far slower."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.checks import Array


@dataclass(frozen=True)
class Table:
    """A record whose fields go by their number in its schema. Any of them may be left out."""

    data: bytes
    at: int

    @classmethod
    def pointed_to(cls, data: bytes, at: int) -> Table:
        return cls(data, at + struct.unpack_from("<I", data, at)[0])

    def number(self, field: int, code: str, default: int) -> int:
        at = self._place(field)
        return struct.unpack_from("<" + code, self.data, at)[0] if at else default

    def table(self, field: int) -> Table:
        return self.pointed_to(self.data, self._place(field))

    def array(self, field: int, dtype: Any) -> Array:
        start, size = self._vector(field)
        return np.frombuffer(self.data, dtype, size, start)

    def tables(self, field: int) -> list[Table]:
        start, size = self._vector(field)
        return [self.pointed_to(self.data, start + 4 * k) for k in range(size)]

    def _vector(self, field: int) -> tuple[int, int]:
        """Where the items start, and how many they are."""
        if not (at := self._place(field)):
            return 0, 0
        at += struct.unpack_from("<I", self.data, at)[0]
        return at + 4, struct.unpack_from("<I", self.data, at)[0]

    def _place(self, field: int) -> int:
        """A table begins with the way back to its index: two sizes, then each field's offset."""
        index = self.at - struct.unpack_from("<i", self.data, self.at)[0]
        if 4 + 2 * field >= struct.unpack_from("<H", self.data, index)[0]:
            return 0
        offset: int = struct.unpack_from("<H", self.data, index + 4 + 2 * field)[0]
        return self.at + offset if offset else 0
