"""The progress bar of long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Advance = Callable[[float], Any]


def ignore(count: float) -> None:
    """Advance no bar."""


@contextmanager
def progress_bar(
    total: int | None, wanted: bool | None, unit: str = " inputs"
) -> Iterator[Advance]:
    """By default it appears after two seconds, in terminals and notebooks."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else wanted):
        yield ignore
        return
    from tqdm import tqdm

    look = {"unit": unit, "unit_scale": unit == " rows", "leave": False}
    with tqdm(total=total, delay=0 if wanted else 2, **look) as bar:
        yield bar.update


class Progress:
    """The bar of one job. Parts of it show none of their own, and copies of it have none."""

    def __init__(self, wanted: bool | None) -> None:
        self.wanted = wanted
        self.advance: Advance = ignore

    @contextmanager
    def showing(self, total: int | None, unit: str = " inputs") -> Iterator[Advance]:
        if self.advance is not ignore:
            yield ignore
            return
        try:
            with progress_bar(total, self.wanted, unit) as self.advance:
                yield self.advance
        finally:
            self.advance = ignore

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, (self.wanted,)
