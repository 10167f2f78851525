"""Run each package at its defaults, and adopt R's conventions until xaikit's numbers are R's."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import xaikit
from r_bridge.checks.case import Case
from r_bridge.conventions import METHODS, Convention, Counterpart
from r_bridge.differences import Differences
from r_bridge.errors import CannotCompareError, RError
from r_bridge.gaps import Numbers, gaps, numbers_of
from r_bridge.installation import find
from r_bridge.python_model import varies
from r_bridge.report import with_r_versions
from xaikit.core.checks import Array, check_option, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Omitted
from xaikit.core.randomness import resolve_seed
from xaikit.overall.importance import Importance
from xaikit.overall.losses import observed_targets
from xaikit.overall.sampling import check_max_rows

N_CURVES = 6
_WEIGHTS = Convention("ignores sample weights", shown="an Explainer without sample_weight")


def explain_differences(
    ex: Explainer,
    row: Any,
    *,
    methods: Any = None,
    features: Any = None,
    max_rows: int | None = 2000,
    random_state: Any = None,
) -> Differences:
    """Run xaikit, DALEX and iml at their own defaults, and say why their numbers differ.

    xaikit then adopts R's conventions one at a time, and the difference is measured after each.
    If some is left at the end, the cause is no known convention, and one side has a fault.

    Parameters
    ----------
    ex, row
        The explainer, and one row to explain.
    methods
        Some of ``"shapley"``, ``"break_down"``, ``"permutation_importance"``,
        ``"ceteris_paribus"``, ``"partial_dependence"``, ``"accumulated_effects"`` and ``"lime"``.
    features
        Those whose curves are compared; by default the six that move this prediction most.
    max_rows
        All three packages get the same sample of this many rows as their data; None gives all.
    random_state
        The seed for that sample, and for each package's draws.
    """
    run = Evaluator(ex)
    case = Case(run, run.encode(row), resolve_seed(random_state))
    if len(case.rows) > 1:
        raise ValueError(f"explain_differences takes one row, not {len(case.rows):,}.")
    wanted = chosen_methods(methods, METHODS)
    named = None if features is None else run.schema.positions(features)
    at = case.sample(check_max_rows(max_rows) or len(ex.data))
    find()  # without R, say so before any work

    curves = named or sorted(case.ranked(0, varies(ex.data.values[at]))[:N_CURVES])
    setting = _Setting(case, case.explainer_on(at, weighted=True), case.explainer_on(at), curves)
    lines, replays = [], {}
    values: list[tuple[Any, ...]] = []
    for method in (method for method in METHODS if method in wanted):
        for counterpart in METHODS[method]:
            try:
                trail = _follow(setting, method, counterpart)
            except (RError, CannotCompareError) as error:
                reason = " ".join(str(error).split())
                lines.append((method, counterpart.reference, reason, "", *[np.nan] * 3, "skipped"))
                continue
            lines += [(method, counterpart.reference, *step) for step in trail.steps]
            replays[method, counterpart.package] = trail.arguments
            if not any(line[0] == method for line in values):
                values += _plotted(method, "xaikit", trail.ours)
            values += _plotted(method, counterpart.package, trail.theirs)

    notes = [f"row {case.rows.labels[0]}"]
    notes += [f"{len(at):,} of {len(ex.data):,} rows as the data"] * (len(at) < len(ex.data))
    if len(curves) < len(ex.features):
        notes.append(f"curves of {listing(ex.features[j] for j in curves)}")
    arguments = {
        "row": case.rows,
        "methods": None if methods is None else wanted,
        "features": None if named is None else [ex.features[j] for j in named],
        "max_rows": max_rows,
    }
    provenance = run.provenance("explain_differences", "differences", arguments, seed=case.seed)
    return Differences(
        subject=run.subject,
        provenance=with_r_versions(provenance),
        lines=tuple(lines),
        values=tuple(values),
        replays=replays,
        positions=at,
        note="; ".join(notes),
    )


def chosen_methods(methods: Any, known: Collection[str]) -> list[str]:
    """The argument as a list of known names; None means all."""
    wanted = list(known if methods is None else [methods] if isinstance(methods, str) else methods)
    for method in wanted or [wanted]:
        check_option("method", method, known)
    return wanted


@dataclass(frozen=True)
class _Setting:
    case: Case
    ex: Explainer
    unweighted: Explainer
    curves: list[int]
    defaults: dict[str, Any] = field(default_factory=dict)

    def default(self, method: str) -> Any:
        """xaikit's result at its defaults, which both packages are set beside."""
        if method not in self.defaults:
            self.defaults[method] = self.run(
                getattr(xaikit, method), self.ex, self.features(method)
            )
        return self.defaults[method]

    def features(self, method: str) -> dict[str, Any]:
        if method not in ("ceteris_paribus", "partial_dependence", "accumulated_effects"):
            return {}
        # R cannot accumulate where values are missing, and says so if that leaves nothing.
        complete = [j for j in self.curves if not np.isnan(self.ex.data.values[:, j]).any()]
        at = complete if complete and method == "accumulated_effects" else self.curves
        if not at:
            raise CannotCompareError("no feature varies in the data")
        return {"features": [self.ex.features[j] for j in at]}

    def run(self, function: Callable[..., Any], ex: Explainer, arguments: Mapping[str, Any]) -> Any:
        offered = {"rows": self.case.rows, "random_state": self.case.seed}
        takes = inspect.signature(function).parameters
        return function(ex, **{k: v for k, v in offered.items() if k in takes}, **arguments)


@dataclass(frozen=True)
class _Trail:
    """Both results at their defaults, the lines of the table, and xaikit's final arguments."""

    ours: Any
    theirs: Any
    steps: list[tuple[Any, ...]]
    arguments: dict[str, Any]


def _follow(setting: _Setting, method: str, counterpart: Counterpart) -> _Trail:
    ex, function = setting.unweighted, getattr(xaikit, method)
    if method == "permutation_importance":
        try:
            observed_targets(ex, "Importance", ranks=True)
        except ValueError as error:
            raise CannotCompareError(error) from None
    arguments, reading = setting.features(method), ""
    theirs = setting.run(counterpart.function, ex, arguments)
    result = ours = setting.default(method)
    target, numbers = numbers_of(theirs, counterpart.reading), numbers_of(ours)
    rounding, tolerance = _tolerances(setting.case, target, counterpart.precision)

    conventions = [_WEIGHTS] * (setting.ex.sample_weight is not None)
    steps, before = [], gaps(numbers, target).max()
    for convention in [*conventions, *counterpart.conventions(ex, theirs)]:
        arguments, reading = arguments | dict(convention.arguments), convention.reading or reading
        if convention.arguments or convention is _WEIGHTS:
            result = setting.run(function, ex, arguments)
        earlier, numbers = numbers, numbers_of(result, reading)
        target = {name: own for name, own in target.items() if name not in convention.without}
        if convention.without or (gaps(earlier, numbers, exactly=True) > rounding).any():
            text, after = f"{counterpart.package} {convention.text}", gaps(numbers, target).max()
            steps.append((text, convention.describe(), float(before), float(after)))
            before = after
    left = gaps(numbers, target, exactly=True)
    status = "unexplained" if (left > tolerance).any() else "explained" if steps else "same"
    if status != "explained":
        steps.append(("", "", float(left.max()), float(left.max())))
    lines = [(*step, float(f"{tolerance.max():.0e}"), status) for step in steps]
    recorded = {k: Omitted(v.__name__) if callable(v) else v for k, v in arguments.items()}
    return _Trail(ours, theirs, lines, recorded)


def _tolerances(case: Case, target: Numbers, precision: float) -> tuple[Array, Array]:
    """By output: what rounding can do, and what may be left of the difference from R."""
    sizes = np.abs(np.nan_to_num(np.vstack([y for _, y in target.values()]))).max(axis=0)
    rounding = np.array([case.tolerance(k) for k in range(len(case.ex.outputs))])
    rounding = rounding if len(rounding) == len(sizes) else rounding.max()  # one loss for all
    rounding = np.maximum(rounding, max(1e-11, 32 * case.ex.precision) * sizes)
    return rounding, np.maximum(rounding, precision * sizes)


def _plotted(method: str, package: str, result: Any) -> list[tuple[Any, ...]]:
    """Lines of ``Differences.numbers``."""
    frame = result.to_frame()
    if isinstance(result, Importance):
        frame = frame.assign(number=frame.altered - frame.baseline, value=frame.loss)
    else:
        name = next(c for c in ("contribution", "prediction", "effect", "weight") if c in frame)
        frame = frame.assign(number=frame[name])
    columns: pd.DataFrame = frame[["feature", "value", "number", "output"]]
    return [(method, package, *line) for line in columns.itertuples(index=False, name=None)]
