"""The progress bar of work that has no explainer."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Advance = Callable[[int], Any]


def ignore(count: int) -> None:
    """Advance no bar."""


@contextmanager
def progress_bar(total: int | None, wanted: bool | None) -> Iterator[Advance]:
    """By default it appears after two seconds, in terminals and notebooks."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else wanted):
        yield ignore
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=" inputs", delay=0 if wanted else 2, leave=False) as bar:
        yield bar.update
