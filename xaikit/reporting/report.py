"""One self-contained page on a model and some of its predictions."""

import html
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import check_count
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import FrozenDict
from xaikit.core.randomness import resolve_seed
from xaikit.core.saving import write_atomically
from xaikit.core.workers import n_workers
from xaikit.local.counterfactuals.goal import read_target
from xaikit.reporting.analysis import Analysis
from xaikit.reporting.blocks import Section
from xaikit.reporting.outline import OUTLINE
from xaikit.reporting.page import render

#: The most rows × outputs, each of which has its own charts in the page.
MAX_PREDICTIONS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A page, with the results behind it."""

    title: str
    html: str
    #: By name, such as ``"shapley"`` or ``"importance"``.
    results: Mapping[str, Any]
    #: The parts that could not run, each with its reason.
    skipped: Mapping[str, str]
    seed: int

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, all or nothing."""
        write_atomically(path, self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        lines = [f"{self.title}: {len(self.results)} results, seed {self.seed}"]
        lines += [f"Not computed, {name}: {reason}" for name, reason in self.skipped.items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{html.escape(self.title)}" srcdoc="{html.escape(self.html)}" '
            'sandbox="allow-scripts" style="width:100%;height:700px;border:1px solid"></iframe>'
        )


def report(
    ex: Explainer,
    rows: Any = None,
    *,
    title: str | None = None,
    notes: Sequence[str] = (),
    target: Any = None,
    fixed: Any = None,
    max_features: int = 20,
    r: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
    on_section: Callable[[str], object] | None = None,
) -> Report:
    """Explain the model and some rows on one page, which works offline.

    A section that cannot run says why, and the others are still written. The page holds the
    chosen rows and summaries, but not the data.

    Parameters
    ----------
    ex, rows
        The explainer, and the rows to explain: by default those of the data with the highest, the
        median and the lowest prediction. Rows × outputs may be up to 60.
    title, notes
        The page's heading, and lines to show under it.
    target, fixed
        As in :func:`counterfactual`. The default target is another class, or for numbers the
        quartile of the predictions on the far side of their median.
    max_features
        How many of the most important features get curves.
    r
        Whether to confirm the numbers in R, if it is installed.
    random_state, n_jobs
        The seed of every method, and the number of joblib workers.
    on_section
        Called with each section's title as its work begins.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": range(20), "w": [0.0, 1.0] * 10})
    >>> made = xk.report(xk.Explainer(lambda d: d.u * d.w, X), X.iloc[[3]], r=False)
    >>> list(made.skipped)  # the first two need y
    ['importance', 'performance', 'r']
    """
    run = Evaluator(ex)
    table = ex.data.take(telling_rows(ex)) if rows is None else run.encode(rows)
    if len(table) * len(ex.outputs) > MAX_PREDICTIONS:
        raise ValueError(
            f"A report takes up to {MAX_PREDICTIONS} rows × outputs, not {len(table):,} × "
            f"{len(ex.outputs)}. Choose fewer rows, or one output with output=."
        )
    # A mistake in these would otherwise show only as a section that could not run.
    n_workers(n_jobs)
    if target is not None:
        read_target(ex, target)
    if fixed is not None and np.size(fixed):
        ex.schema.positions(fixed)
    seed, limit = resolve_seed(random_state), check_count("max_features", max_features)
    analysis = Analysis(ex, table, run.subject, seed, limit, n_jobs, target, fixed)
    analysis.predictions  # noqa: B018  (without these there is nothing to report)

    # The features are shown in order of importance or, without targets, of their Shapley values.
    first = ("importance", "shapley")
    blocks = {}
    for entry in sorted(OUTLINE, key=lambda entry: entry.key not in first):
        if entry.key == "r" and not r:
            blocks["r"] = analysis.skip("r", "It was left out of this report.")
            continue
        if on_section is not None:
            on_section(entry.title)
        blocks[entry.key] = analysis.attempt(entry.key, partial(entry.build, analysis))
    sections = [Section(e.key, e.title, e.guide, blocks[e.key]) for e in OUTLINE]
    heading = f"Report on {ex.label}" if title is None else str(title)
    page = render(analysis, heading, [notes] if isinstance(notes, str) else notes, sections)
    return Report(heading, page, FrozenDict(analysis.results), FrozenDict(analysis.skipped), seed)


def telling_rows(ex: Explainer) -> list[int]:
    """Where the data has its highest, median and lowest prediction; for classes, sureness."""
    several = ex.classes is not None and len(ex.outputs) > 1
    order = np.argsort(ex.predictions.max(axis=1) if several else ex.predictions[:, 0], stable=True)
    positions = list(dict.fromkeys(order[[-1, len(order) // 2, 0]].tolist()))
    return positions[: max(1, MAX_PREDICTIONS // len(ex.outputs))]
