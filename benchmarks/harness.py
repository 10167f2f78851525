"""Timing, memory and the table that every benchmark shares."""

import gc
import math
import os
import re
import signal
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

#: `BENCH_ONLY=pattern` keeps the survey's and the growth jobs whose name matches.
wanted = re.compile(os.environ.get("BENCH_ONLY", "")).search
clock = time.process_time if os.environ.get("BENCH_CPU_TIME") else time.perf_counter


@dataclass(frozen=True)
class Line:
    """One job. Lower figures are better, and ``target`` is the least ``theirs / ours`` wanted."""

    job: str
    ours: float
    theirs: float = math.nan
    peer: str = ""
    target: float | None = None
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.theirs / self.ours if self.ours else math.inf
        cells = [self.job, f"{self.ours:.3g} {self.unit}".strip(), "", "", ""]
        if not math.isnan(self.theirs):
            cells[2] = f"{self.peer}: {self.theirs:.3g} {self.unit}".strip()
            cells[3] = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
        if self.target is not None:
            cells[4] = f"{self.target:g}×, {'met' if ratio >= self.target else '**missed**'}"
        return f"| {' | '.join(cells)} |"


HEADER = "| Job | xaikit | Best peer | Ratio | Target |\n|---|---|---|---|---|"


def timed(job: Callable[[], Any], patience: float = 1.0) -> tuple[float, Any]:
    """The least time of up to five runs, and the answer. Runs stop after ``patience`` seconds.

    Compiling and importing count if a job runs only once, so warm each side up on a small input.
    """
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        gc.collect()
        start = clock()
        answer = job()
        times.append(clock() - start)
    return min(times), answer


def wall_time(job: Callable[[], Any]) -> tuple[float, Any]:
    """One run, for work in another process, which this one's CPU time would leave out."""
    start = time.perf_counter()
    answer = job()
    return time.perf_counter() - start, answer


class Stopped(BaseException):
    """Not an ``Exception``, so that a peer's own handlers let it through."""


@contextmanager
def stopped_after(seconds: float) -> Iterator[None]:
    """Raise ``Stopped`` in a job that is still running by then."""

    def stop(*_: Any) -> None:
        raise Stopped

    signal.signal(signal.SIGALRM, stop)
    # CPU time is for a busy machine, where a job gets only a share of the wall clock.
    signal.setitimer(signal.ITIMER_REAL, seconds * (3 if clock is time.process_time else 1))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def against(
    job: str, ours: float, peers: Mapping[str, float], target: float | None = None, unit: str = "s"
) -> Line:
    """A line beside whichever peer has the lowest figure."""
    best = min(peers, key=peers.__getitem__)
    return Line(job, ours, peers[best], best, target, unit)


def peak_megabytes(job: Callable[[], Any]) -> float:
    """The most memory that Python and NumPy hold during the job, beyond what they held before."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def longest_wait(job: Callable[[], Any]) -> float:
    """The most seconds that Ctrl-C could have waited: Python handles signals only between steps."""
    moments = [clock()]
    signal.signal(signal.SIGALRM, lambda *_: moments.append(clock()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return max(later - earlier for earlier, later in pairwise([*moments, clock()]))


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))
