"""A hash of how a method is defined, so that a checkpoint notices an edited one."""

import dis
import inspect
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd
import xxhash

_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic)
_DATA = (np.ndarray, pd.DataFrame, pd.Series)


def definition(function: Any) -> str:
    """It covers the code, that of its module's helpers, and the numbers and text that they read.

    Lists, other objects and names that the code assigns to are state, such as a count of calls.
    """
    return xxhash.xxh3_64(repr(list(_parts(function, set()))).encode()).hexdigest()


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, _DATA):
        # By value, since a pickle of equal tables depends on their history.
        frame = pd.DataFrame(value.ravel() if isinstance(value, np.ndarray) else value)
        cells = pd.util.hash_pandas_object(frame, categorize=False).to_numpy()
        yield frame.columns.tolist(), xxhash.xxh3_64_hexdigest(cells.tobytes())
    elif isinstance(value, tuple):
        yield [list(_parts(item, seen)) for item in value]
    elif not callable(value) or id(value) in seen:
        return
    elif isinstance(value, partial):
        yield from _parts(value.func, seen)
        for name, item in [*enumerate(value.args), *sorted(value.keywords.items())]:
            yield name, list(_argument(item, seen))
    elif isinstance(value, FunctionType):
        yield from _function(value, None, seen | {id(value)})
    elif isinstance(getattr(value, "__func__", None), FunctionType):
        yield from _function(value.__func__, value.__self__, seen | {id(value)})
    elif isinstance(call := type(value).__call__, FunctionType):
        yield from _function(call, value, seen | {id(value)})
    else:
        yield getattr(value, "__qualname__", type(value).__qualname__)


def _argument(value: Any, seen: set[int]) -> Iterator[Any]:
    """A fixed argument is a setting even if it is a list, an estimator or a ``Background``."""
    if isinstance(value, dict):
        yield [(key, list(_argument(item, seen))) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        yield [list(_argument(item, seen)) for item in value]
    elif hasattr(value, "__dict__") and not callable(value) and not isinstance(value, _DATA):
        public = {name: item for name, item in vars(value).items() if name[0] != "_"}
        yield type(value).__qualname__, [(k, list(_parts(v, seen))) for k, v in public.items()]
    else:
        yield from _parts(value, seen)


def _function(function: FunctionType, owner: Any, seen: set[int]) -> Iterator[Any]:
    steps = list(_instructions(function.__code__))
    yield [(step.opname, _operand(step.argval)) for step in steps]
    yield list(_parts((function.__defaults__, *(function.__kwdefaults__ or {}).values()), seen))
    names = {step.argval for step in steps if isinstance(step.argval, str)}
    assigned = {
        s.argval for s in steps if s.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    }
    known = {
        **function.__globals__,
        **inspect.getclosurevars(function).nonlocals,
        **getattr(owner, "__dict__", {}),
    }
    read = {s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_DEREF")}
    read |= names & set(getattr(owner, "__dict__", ()))
    for name in sorted((read - assigned) & set(known)):
        value = known[name]
        # A library's functions go by name, since its version is recorded.
        foreign = isinstance(value, FunctionType) and value.__module__ != function.__module__
        yield name, value.__qualname__ if foreign else list(_parts(value, seen))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        else:
            yield step


def _operand(value: Any) -> Any:
    """A set's order changes from one process to the next."""
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
