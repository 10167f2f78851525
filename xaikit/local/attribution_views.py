"""From an attribution to the plain tables that each kind of plot takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing
from xaikit.local.shares import Shares
from xaikit.plots import style
from xaikit.plots.contributions import plot_bars, plot_waterfall
from xaikit.plots.convergence import plot_convergence
from xaikit.plots.decision import plot_decision
from xaikit.plots.force import plot_force
from xaikit.plots.magnitudes import plot_magnitudes
from xaikit.plots.scatter import Variable, plot_beeswarm, plot_dependence


@dataclass(frozen=True)
class Options:
    others: Sequence[Any]
    row: Hashable | None
    feature: Hashable | None
    color: Any
    base: float | None
    probabilities: bool
    limit: int
    ax: Any


def draw(result: Any, kind: str, options: Options) -> Any:
    view, takes = KINDS[kind]
    style.check_limit(options.limit)
    given = {
        "others": bool(options.others),
        "row": options.row is not None,
        "feature": options.feature is not None,
        "color": options.color != "auto",
        "base": options.base is not None,
        "probabilities": options.probabilities,
    }
    for name in (name for name, is_given in given.items() if is_given and name not in takes):
        kinds = listing(kind for kind, (_, names) in KINDS.items() if name in names)
        what = "Other results go" if name == "others" else f"{name}= goes"
        raise ValueError(f"{what} with kind={kinds}, not with {kind!r}.")
    subject = result.subject
    if options.probabilities and (subject.scale, subject.task) != ("link", "classification"):
        raise ValueError("probabilities=True relabels a classifier's log-odds: use scale='link'.")
    if kind not in ("bar", "importance"):
        result._single(result.phi[:1], f"A {kind} plot")
    return view(result, options)


def labels(result: Shares, options: Options, row: Any = None) -> dict[str, Any]:
    """The title, axis and axes; ``row`` is the label of the one row shown."""
    method = result.provenance.method
    method = "" if options.others or method == result.provenance.function else f" ({method})"
    models = ", ".join(dict.fromkeys(r.subject.model for r in (result, *options.others)))
    rows = f"{len(result.phi):,} rows" if row is None and len(result.phi) > 1 else None
    rows = rows or style.row_name(result.table.labels[0] if row is None else row)
    quantities = " and ".join(dict.fromkeys(r.quantity for r in (result, *options.others)))
    title = f"{quantities}{method}\n{models}, {rows}"
    return {"title": title, "axis": result.subject.describe(), "ax": options.ax}


def variable(result: Shares, player: int) -> Variable:
    """A feature's values for plotting. A group's combinations count as its categories."""
    name, members = str(result.features[player]), list(result.members[player])
    column, codes = result.table.schema.columns[members[0]], result.table.values[:, members]
    if len(members) == 1 and not column.categorical:
        return Variable(name, codes[:, 0], shown=np.array(result.table.column(members[0]), object))
    _, first, inverse = np.unique(np.nan_to_num(codes, nan=np.inf), True, True, axis=0)
    levels = [style.value_text(value) for value in result.values(first)[:, player]]
    ordered = len(members) == 1 and (column.boolean or getattr(column, "ordered", False))
    numbers = codes[:, 0] if ordered else np.full(len(codes), np.nan)
    return Variable(name, numbers, inverse.ravel(), levels)


def _one_row(result: Any, label: Hashable) -> pd.DataFrame:
    i = result.table.position(label)
    names = list(map(style.feature_label, result.features, result.values([i])[0]))
    numbers = {"contribution": result.phi[i], "stderr": result.phi_stderr[i]}
    if result.steps is None:
        return result._tidy({"label": names}, numbers)
    table = result._tidy({"label": names}, {**numbers, "step": result.steps[i]})
    return table[table.step >= 0].sort_values("step", kind="stable")


def _label(result: Shares, options: Options) -> Any:
    return result.table.labels[0 if options.row is None else result.table.position(options.row)]


def _steps(plot: Callable[..., Any], result: Any, options: Options, **more: Any) -> Any:
    label = _label(result, options)
    i = result.table.position(label)
    return plot(
        _one_row(result, label),
        # The probability of the mean log-odds is not the mean probability.
        ("base value" if options.probabilities else "mean prediction", result.base_values[i, 0]),
        ("prediction", result.predictions[i, 0]),
        limit=options.limit,
        probabilities=options.probabilities,
        **labels(result, options, label),
        **more,
    )


def _waterfall(result: Any, options: Options) -> Any:
    return _steps(plot_waterfall, result, options, ordered=result.steps is not None)


def _force(result: Any, options: Options) -> Any:
    return _steps(plot_force, result, options)


def _series(results: Sequence[Shares]) -> list[dict[Hashable, str]]:
    """For each result and output, a name made of whatever tells them apart."""
    names = style.distinct_names([(r.subject.model, r.provenance.method) for r in results])
    several = len({output for r in results for output in r.outputs}) > 1
    return [
        {o: ", ".join([name] * (len(results) > 1) + [str(o)] * several) for o in result.outputs}
        for result, name in zip(results, names, strict=True)
    ]


def _bar(result: Any, options: Options) -> Any:
    label, results = _label(result, options), [result, *options.others]
    tables = [_one_row(r, label) for r in results]
    for table, names in zip(tables, _series(results), strict=True):
        table["series"] = [names[output] for output in table.output]
    table = pd.concat(tables, ignore_index=True)
    return plot_bars(table, limit=options.limit, **labels(result, options, label))


def _convergence(result: Any, options: Options) -> Any:
    label, other = _label(result, options), next(iter(options.others), None)
    return plot_convergence(
        result.convergence(label).rename(columns={"feature": "label"}),
        marks=other.contributions.iloc[other.table.position(label)] if other else None,
        marks_name=other.provenance.method if other and other.phi_stderr.any() else "exact",
        limit=options.limit,
        **labels(result, options, label),
    )


def _folded(result: Shares, limit: int) -> tuple[list[int], Array, list[str]]:
    """The most important features; and contributions and names, with the others as one more."""
    order = np.argsort(-np.abs(result.phi).mean(axis=0).sum(axis=1), kind="stable").tolist()
    kept = order[: limit + (len(order) == limit + 1)]
    phi, names = result.phi[:, kept], [str(result.features[j]) for j in kept]
    if rest := order[len(kept) :]:
        phi = np.concatenate([phi, result.phi[:, rest].sum(axis=1, keepdims=True)], axis=1)
        names.append(f"{len(rest)} others")
    return kept, phi, names


def _importance(result: Any, options: Options) -> Any:
    results = [result, *options.others]
    shown = {result.features[j] for j in _folded(result, options.limit)[0]}
    tables = []
    for r, series in zip(results, _series(results), strict=True):
        kept = np.array([feature in shown for feature in r.features])
        names = [str(feature) for feature in r.features if feature in shown]
        sizes = np.abs(r.phi[:, kept]).mean(axis=0)
        if not kept.all():
            names.append(f"{(~kept).sum()} others")
            sizes = np.vstack([sizes, np.abs(r.phi[:, ~kept].sum(axis=1)).mean(axis=0)])
        table = r._tidy(
            {"label": names, "last": np.arange(len(names)) >= kept.sum()}, {"magnitude": sizes}
        )
        tables.append(table.assign(series=[series[output] for output in table.output]))
    texts = labels(result, options)
    texts["axis"] = f"mean absolute contribution to {texts['axis']}"
    return plot_magnitudes(pd.concat(tables), stacked=not options.others, **texts)


def _beeswarm(result: Any, options: Options) -> Any:
    kept, phi, names = _folded(result, options.limit)
    variables = [variable(result, j) for j in kept]
    variables += [Variable(name, np.full(len(phi), np.nan)) for name in names[len(kept) :]]
    return plot_beeswarm(variables, phi[..., 0], **labels(result, options))


def _decision(result: Any, options: Options) -> Any:
    kept, phi, names = _folded(result, options.limit)
    at = np.arange(len(phi)) if options.row is None else [result.table.position(options.row)]
    if len(at) == 1:
        values = result.values(at)[0, kept]
        names[: len(kept)] = map(style.feature_label, names, values)
    paths = pd.DataFrame(phi[at, :, 0], result.table.labels[at], names)
    return plot_decision(
        paths,
        result.base_values[at, 0],
        origin=options.base,
        probabilities=options.probabilities,
        **labels(result, options, options.row),
    )


def _dependence(result: Any, options: Options) -> Any:
    player = (
        _folded(result, 1)[0][0] if options.feature is None else result.position(options.feature)
    )
    x, y, partner = variable(result, player), result.phi[:, player, 0], None
    if options.color == "auto" and "auto" not in result.features:
        others = [j for j in _folded(result, 50)[0] if j != player]
        partner = strongest_partner(x, y, [variable(result, j) for j in others])
    elif options.color is not None:
        partner = variable(result, result.position(options.color))
    return plot_dependence(x, y, partner, **labels(result, options))


def strongest_partner(x: Variable, y: Array, candidates: Sequence[Variable]) -> Variable | None:
    """The feature that best explains how contributions differ among rows with like values of x.

    That is the largest adjusted R² of splitting x's bins by the candidate, once x's own trend
    within each bin is taken out. A feature that interacts with none has no partner.
    """
    y = y / (np.abs(y).max() or 1)
    bins, left = x.bins(int(np.clip(len(y) // 25, 1, 20))), y.copy()
    for b in np.unique(bins):
        at = bins == b
        own = np.nan_to_num(x.numbers[at], posinf=0, neginf=0)
        trend = np.vander((own - own.mean()) / (np.ptp(own) or 1), 2)
        left[at] -= trend @ np.linalg.lstsq(trend, y[at])[0]
    total = (left**2).sum()
    if total <= 1e-12 * (y**2).sum():
        return None

    def explained(candidate: Variable) -> float:
        cell = np.unique(bins * (len(y) + 5) + candidate.bins(3), return_inverse=True)[1]
        missed = total - (np.bincount(cell, left) ** 2 / np.bincount(cell)).sum()
        spare = len(y) - cell.max() - 1
        return float(1 - missed / total * (len(y) - len(np.unique(bins))) / spare) if spare else 0

    scores = [explained(candidate) for candidate in candidates]
    return candidates[int(np.argmax(scores))] if max(scores, default=0) > 0 else None


#: Each kind of plot, and the options that it takes.
KINDS: dict[str, tuple[Callable[[Any, Options], Any], tuple[str, ...]]] = {
    "waterfall": (_waterfall, ("row", "probabilities")),
    "force": (_force, ("row", "probabilities")),
    "bar": (_bar, ("row", "others")),
    "convergence": (_convergence, ("row", "others")),
    "beeswarm": (_beeswarm, ()),
    "importance": (_importance, ("others",)),
    "decision": (_decision, ("row", "base", "probabilities")),
    "dependence": (_dependence, ("feature", "color")),
}
