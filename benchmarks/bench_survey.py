"""Every public method on untuned shapes beside its fastest peer, worst ratio first.

Times run from the fitted model to the result, so they include making an explainer on both sides.
Where no peer does the job, the yardstick is the model's own time for the rows that the job needs.
"""

import contextlib
import gc
import io
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial, wraps
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np

import xaikit as xk
from benchmarks.harness import Line, Stopped, against, clock, stopped_after, timed, wanted
from benchmarks.survey_cases import SHAPES, cases
from benchmarks.survey_jobs import JOBS, not_timed

#: A peer is stopped once it has taken this many times as long, which makes the ratio a floor.
ENOUGH = 4


def run(quick: bool) -> Iterator[Line]:
    assert not not_timed(), f"Add to the survey: {not_timed()}"
    warnings.simplefilter("ignore")
    raced, alone, shown = [], [], []
    for shape in ["tiny"] if quick else SHAPES:
        for case in cases(shape):
            for job in JOBS:
                if (job.needs_trees and not case.trees) or not wanted(f"{job.name}: {case.name}"):
                    continue
                try:
                    line, result = _race(job, job.case(case))
                except ValueError as error:  # a stated limit
                    print(f"| {job.name}: {case.name} | Refused: {error} |")
                    continue
                (alone if line.target is None else raced).append(line)
                print(line, file=sys.stderr)
                if case.trees and isinstance(result, xk.Result):
                    shown += _showing(line.job, result)
    for lines in (raced, alone):
        yield from sorted(lines, key=lambda line: line.theirs / line.ours)
    yield from sorted(shown, key=lambda line: -line.ours)[:20]


def _race(job, c):
    name = f"{job.name}: {c.name}"
    gc.collect()
    gc.freeze()  # or the collection before each timing takes longer than most jobs
    ours, result = _warm(job.ready(c))
    times = {}
    for library, peer in job.peers.items():
        if found := _peer(peer, c, ENOUGH * ours):
            seconds, answer = found
            times[library + _mark(job, result, answer)] = seconds
    if times:
        return against(name, ours, times, 1), result
    return Line(name, ours, _own_time(job, c), "the model alone"), result


def _warm(call):
    """A first run may load code, so it only counts if it is too long for that to matter."""
    seconds, answer = timed(call, 1e-9)
    return (seconds, answer) if seconds > 5 else timed(call, 0.1)


def _peer(peer, c, limit):
    """Seconds and answer, or None for a case that it cannot take."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        try:
            if peer not in _LOADED:
                _LOADED.add(peer)
                with contextlib.suppress(Exception):
                    peer(next(cases("tiny")))
            first = timed(stopped_after(limit := max(limit, 0.3))(lambda: peer(c)), 1e-9)
        except Stopped:
            return limit, Stopped
        except Exception as error:
            print(f"{peer.__name__} fails on {c.name}: {error!r:.120}", file=sys.__stderr__)
            return None
        return first if first[0] > 0.1 else timed(lambda: peer(c), 0.1)


_LOADED = set()


def _mark(job, result, answer):
    if answer is Stopped:
        return ", stopped unfinished"
    if answer is None:
        return ""
    ours = job.numbers(result)
    if np.size(answer) == 2 * ours.size:  # both of two classes
        answer = answer[..., 1]
    same = np.size(answer) == ours.size and np.allclose(np.ravel(answer), ours.ravel(), atol=1e-4)
    return "" if same else ", with other values"


def _own_time(job, c):
    """One call of the model, its rate on the rows that the job counts, and the job's refits."""
    ex, fit, fitting = job.explainer(c), type(c.model).fit, []

    def timed_fit(*arguments, **options):
        start = clock()
        model = fit(*arguments, **options)
        if len(arguments) > 1 and hasattr(model, "predict_proba"):  # not a Pipeline's inner one
            fitting.append(clock() - start)
        return model

    with patch.object(type(c.model), "fit", wraps(fit)(timed_fit)):
        result = job.ready(c)(lambda: ex)
    needed = getattr(getattr(result, "provenance", None), "model_rows", 0)
    needed += len(c.X) * ("predictions" in vars(ex))
    many = c.X.sample(20_000 // (1 + c.X.shape[1] // 100), replace=True, random_state=0)
    once, rate = (timed(partial(c.model.predict_proba, t), 0.05)[0] for t in (c.row, many))
    return once + needed * rate / len(many) + sum(fitting)


def _showing(job, result) -> Iterator[Line]:
    def plot():
        try:
            drawn = result.plot()
        except ValueError:  # some plots show one output
            drawn = result.select(result.outputs[0]).plot()
        drawn.figure.canvas.draw()
        plt.close("all")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "result.json"
        steps = {
            "plot": plot,
            "repr": lambda: repr(result),
            "save": lambda: result.save(path),
            "load": lambda: xk.load(path),
        }
        if len(result.to_frame()) <= 50_000:  # the time is linear in the lines
            steps["to_excel"] = lambda: xk.to_excel(result, path.with_suffix(".xlsx"))
        for step, call in steps.items():
            yield Line(f"{step} of {job}", timed(call, 1e-9)[0])
