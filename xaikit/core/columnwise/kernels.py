"""Compiled loops of the memo: find each cell's entry, and put entries together into rows.

The hash table has open addressing. A slot holds a code's bits and a tag, which packs the number
of the entry with that of its column; a free slot's tag is negative.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel

COLUMN_BITS = 24
_COLUMN_MASK = (1 << COLUMN_BITS) - 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def find(
    bits: Array, columns: Array, slots: Array, keys: Array, n: int, entries: Array, start: int
) -> tuple[int, int]:
    """Write each cell's entry from row ``start`` on, adding a key (bits, column) for a new one.

    Returns the number of entries and of rows done, which is short if ``keys`` ran out of room.
    """
    mask = np.uint64(len(slots) - 1)
    for i in range(start, len(bits)):
        if n + len(columns) > len(keys):
            return n, i
        for k in range(len(columns)):
            j = columns[k]
            code = bits[i, j]
            # Whole numbers differ only in a float's high bits, so fold those down first.
            at = ((np.uint64((code ^ (code >> 32)) + j) * _GOLDEN) >> np.uint64(32)) & mask
            while True:
                tag = slots[at, 1]
                if slots[at, 0] == code and tag & _COLUMN_MASK == j:
                    break
                if tag < 0:
                    tag = n << COLUMN_BITS | j
                    slots[at, 0], slots[at, 1] = code, tag
                    keys[n, 0], keys[n, 1] = code, j
                    n += 1
                    break
                at = (at + np.uint64(1)) & mask
            entries[i, k] = tag >> COLUMN_BITS
    return n, len(bits)


@kernel
def rehash(keys: Array, slots: Array) -> None:
    """Put known keys into an empty table, where :func:`find` will look for them."""
    mask = np.uint64(len(slots) - 1)
    for n in range(len(keys)):
        code, j = keys[n, 0], keys[n, 1]
        at = ((np.uint64((code ^ (code >> 32)) + j) * _GOLDEN) >> np.uint64(32)) & mask
        while slots[at, 1] >= 0:
            at = (at + np.uint64(1)) & mask
        slots[at, 0], slots[at, 1] = code, n << COLUMN_BITS | j


@kernel
def add_up(entries: Array, terms: Array, intercept: Array, out: Array) -> None:
    for i in range(len(entries)):
        for m in range(len(intercept)):
            total = 0.0
            for k in range(entries.shape[1]):
                total += terms[entries[i, k], m]
            out[i, m] = total + intercept[m]


@kernel
def spread_dense(entries: Array, starts: Array, outputs: Array, data: Array, out: Array) -> None:
    for i in range(len(entries)):
        for m in range(out.shape[1]):
            out[i, m] = 0
        for k in range(entries.shape[1]):
            entry = entries[i, k]
            for at in range(starts[entry], starts[entry + 1]):
                out[i, outputs[at]] = data[at]


@kernel
def spread_sparse(
    entries: Array, starts: Array, outputs: Array, data: Array
) -> tuple[Array, Array, Array]:
    """The rows in compressed sparse row form."""
    indptr = np.zeros(len(entries) + 1, np.int32)
    n = 0
    for i in range(len(entries)):
        for entry in entries[i]:
            n += starts[entry + 1] - starts[entry]
        indptr[i + 1] = n
    indices, values = np.empty(n, np.int32), np.empty(n)
    n = 0
    for entry in entries.ravel():
        for at in range(starts[entry], starts[entry + 1]):
            indices[n], values[n] = outputs[at], data[at]
            n += 1
    return values, indices, indptr
