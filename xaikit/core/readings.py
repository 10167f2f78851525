"""What has been read from each explainer, kept until it is gone or its model has changed."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from xaikit.core.model import UnreadableError

Read = TypeVar("Read", bound=Callable[[Any], Any])
_STORES: list[WeakKeyDictionary[Any, Any]] = []


def read_once(read: Read) -> Read:
    """Keep what ``read(ex)`` returns, or the reason why it finds the model unreadable."""
    _STORES.append(store := WeakKeyDictionary[Any, Any]())

    @functools.wraps(read)
    def kept(ex: Any) -> Any:
        if ex not in store:
            try:
                store[ex] = read(ex), None
            except UnreadableError as error:  # only its text: a traceback would keep `ex` alive
                store[ex] = None, str(error)
        found, reason = store[ex]
        if reason is not None:
            raise UnreadableError(reason)
        return found

    return cast(Read, kept)


def forget(ex: object) -> None:
    for store in _STORES:
        store.pop(ex, None)
