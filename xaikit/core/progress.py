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
