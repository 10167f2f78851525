"""Run each package at its defaults, and adopt R's conventions until xaikit's numbers are R's."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import xaikit
from r_bridge.checks.case import Case
from r_bridge.conventions import METHODS, Convention, Counterpart
from r_bridge.differences import Differences
from r_bridge.errors import CannotCompareError, RError
from r_bridge.installation import find
from r_bridge.report import with_r_versions
from xaikit.core.checks import Array, check_option, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Omitted
from xaikit.core.randomness import resolve_seed
from xaikit.core.schema import Table
from xaikit.local.attribution import Attribution
from xaikit.local.profiles import Profiles
from xaikit.overall.effects import Effects
from xaikit.overall.importance import Importance
from xaikit.overall.losses import observed_targets
from xaikit.overall.sampling import check_max_rows

N_CURVES = 6
_WEIGHTS = Convention("ignores sample weights", shown="an Explainer without sample_weight")
#: By feature: its grid if it has one, and points × outputs.
Numbers = dict[Hashable, tuple[Table | None, Array]]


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
    wanted = list(
        METHODS if methods is None else [methods] if isinstance(methods, str) else methods
    )
    for method in wanted or [wanted]:
        check_option("method", method, METHODS)
    named = None if features is None else run.schema.positions(features)
    at = case.sample(check_max_rows(max_rows) or len(ex.data))
    find()  # without R, say so before any work

    varies = np.fmin.reduce(ex.data.values[at]) < np.fmax.reduce(ex.data.values[at])
    curves = named or [j for j in case.strongest(N_CURVES, 0) if varies[j]]
    setting = _Setting(case, case.explainer_on(at, weighted=True), case.explainer_on(at), curves)
    lines, values, replays = [], [], {}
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
        "features": named and [ex.features[j] for j in named],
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


@dataclass(frozen=True)
class _Setting:
    case: Case
    ex: Explainer
    unweighted: Explainer
    curves: list[int]

    def features(self, method: str) -> dict[str, Any]:
        if method not in ("ceteris_paribus", "partial_dependence", "accumulated_effects"):
            return {}
        # R cannot accumulate where values are missing, and says so if that leaves nothing.
        gaps = np.isnan(self.ex.data.values).any(axis=0) & (method == "accumulated_effects")
        at = [j for j in self.curves if not gaps[j]] or self.curves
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
    ours = setting.run(function, setting.ex, arguments)
    target, numbers = _numbers(theirs, counterpart.reading), _numbers(ours)

    size = max(np.abs(np.nan_to_num(y)).max() for _, y in target.values())
    relative = max(counterpart.precision, 1e-9, 32 * ex.precision)
    in_units = max(map(setting.case.tolerance, range(len(ex.outputs))))
    tolerance = float(f"{max(in_units, relative * size):.0e}")

    conventions = [_WEIGHTS] * (setting.ex.sample_weight is not None)
    steps, gap = [], _gap(numbers, target)
    for convention in [*conventions, *counterpart.conventions(ex, theirs)]:
        arguments, reading = arguments | dict(convention.arguments), convention.reading or reading
        before, numbers = numbers, _numbers(setting.run(function, ex, arguments), reading)
        if _gap(before, numbers, exactly=True) > in_units:
            text, left = f"{counterpart.package} {convention.text}", _gap(numbers, target)
            steps.append((text, convention.describe(), gap, left))
            gap = left
    gap = _gap(numbers, target, exactly=True)
    status = "unexplained" if gap > tolerance else "explained" if steps else "same"
    if status != "explained":
        steps.append(("", "", gap, gap))
    recorded = {k: Omitted(v.__name__) if callable(v) else v for k, v in arguments.items()}
    return _Trail(ours, theirs, [(*step, tolerance, status) for step in steps], recorded)


def _numbers(result: Any, reading: str = "") -> Numbers:
    if isinstance(result, Profiles | Effects):
        is_effects = isinstance(result, Effects)
        grids = [grid[0] if is_effects else grid for grid in result.grids]  # type: ignore[index]
        curves = (result.effect if isinstance(result, Effects) else result.curves)[0]
        parts = np.split(curves, np.cumsum([len(grid) for grid in grids]))
        return dict(zip(result.features, zip(grids, parts, strict=False), strict=True))  # type: ignore[arg-type]
    if isinstance(result, Importance):
        full, altered = result.full, result.altered
        each = altered / full if result.compare == "ratio" else altered - full
        by_reading = {"altered": altered.mean(1), "median": np.median(each, axis=1)}
        usual = np.divide if result.compare == "ratio" else np.subtract
        array = by_reading.get(reading, usual(altered.mean(1), full.mean(0)))
    else:
        array = (result.phi if isinstance(result, Attribution) else result.coefficients)[0]
    return {name: (None, y[None]) for name, y in zip(result.features, array, strict=True)}


def _gap(ours: Numbers, theirs: Numbers, *, exactly: bool = False) -> float:
    """The largest difference at ``theirs``' points, to which our curves are interpolated.

    Measured ``exactly``, curves on different points are infinitely far apart.
    """
    gaps = [0.0]
    for name, (grid, expected) in theirs.items():
        own_grid, found = ours[name]
        if grid is not None and own_grid is not None:
            order, own_order = np.argsort(grid.values[:, 0]), np.argsort(own_grid.values[:, 0])
            x, own = grid.values[order, 0], own_grid.values[own_order, 0]
            expected, found = expected[order], found[own_order]
            slack = 1e-12 * np.abs(np.nan_to_num(x)).max()
            if len(x) != len(own) or not np.allclose(x, own, 0, slack, equal_nan=True):
                if exactly:
                    return np.inf
                expected, x = expected[~np.isnan(x)], x[~np.isnan(x)]
                found, own = found[~np.isnan(own)], own[~np.isnan(own)]
                found = np.column_stack([np.interp(x, own, y) for y in found.T])
        apart = np.nan_to_num(np.abs(found - expected), nan=np.inf, posinf=np.inf)
        gaps.append(apart[~(np.isnan(found) & np.isnan(expected))].max(initial=0))
    return float(max(gaps))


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
