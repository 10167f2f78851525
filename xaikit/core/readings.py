"""What has been read from each explainer's model, kept until either is gone or has changed."""

from typing import Any
from weakref import WeakKeyDictionary

_STORES: list[WeakKeyDictionary[Any, Any]] = []


def readings() -> WeakKeyDictionary[Any, Any]:
    """A new store, by explainer, for a module to keep one kind of reading in."""
    _STORES.append(store := WeakKeyDictionary[Any, Any]())
    return store


def forget(ex: object) -> None:
    for store in _STORES:
        store.pop(ex, None)
