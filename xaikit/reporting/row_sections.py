"""The sections on each chosen row."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.schema import Table, same_cells
from xaikit.local.ceteris_paribus import ceteris_paribus
from xaikit.local.counterfactuals.counterfactual import counterfactual
from xaikit.local.fidelity import local_fidelity
from xaikit.local.profiles import Profiles
from xaikit.local.shapley import shapley
from xaikit.local.surrogates.lime import lime
from xaikit.plots.style import feature_label, row_name, value_text
from xaikit.reporting.analysis import BACKGROUND, Analysis, limits_of
from xaikit.reporting.blocks import Bar, Bars, Block, Facts, Grid, Group, Line, Text
from xaikit.reporting.digits import exact_text
from xaikit.reporting.fit_section import histogram

MAX_BARS, MAX_VALUES = 12, 100
NEIGHBORS, DRAWN_NEIGHBORS, ANSWERS = 50, 15, 3
#: The neighbours drawn over all rows and outputs. Their curves are most of a large page.
DRAWN_IN_ALL = 240


def chosen_row(a: Analysis) -> Sequence[Block]:
    names = list(dict.fromkeys([*a.features, *a.ex.features]))[:MAX_VALUES]
    columns = {name: a.table.column(a.table.schema.position(name)) for name in names}
    blocks: list[Block] = []
    for i, label in a.each_row():
        figures = [("row", value_text(label))]
        figures += [(a.axis(k), a.level(p, k)) for k, p in enumerate(a.predictions[i].tolist())]
        values = [(str(name), exact_text(column[i])) for name, column in columns.items()]
        blocks.append(Group([Facts(figures + _observed(a, i), large=True), Facts(values)], row=i))
    if len(names) < len(a.ex.features):
        blocks.append(Text(f"{len(names)} of the {len(a.ex.features):,} values are listed."))
    return blocks


def _observed(a: Analysis, i: int) -> list[tuple[str, str]]:
    """The row's targets, if it is a row of the data."""
    at = a.ex.data.labels.get_indexer(a.table.labels[i : i + 1])[0]
    if a.ex.y is None or at < 0 or not same_cells(a.ex.data.values[at], a.table.values[i]).all():
        return []
    return [("observed", ", ".join(exact_text(y.tolist()[at]) for _, y in a.ex.y.items()))]


def shapley_values(a: Analysis) -> Sequence[Block]:
    found = a.keep("shapley", shapley(a.ex, a.rows, background=BACKGROUND, **a.sampled))
    values, blocks = found.values(), []
    for i, k in np.ndindex(found.predictions.shape):
        phi, level = found.phi[i, :, k], float(found.base_values[i, k])
        order = np.argsort(-np.abs(phi), kind="stable")
        shown = order if len(order) <= MAX_BARS + 1 else order[:MAX_BARS]
        caption = (
            f"From the mean, {a.level(level, k)}, to this row's {a.axis(k)}, "
            f"{a.level(float(found.predictions[i, k]), k)}"
        )
        bars = []
        for j in shown:
            name, error = found.features[j], found.phi_stderr[i, j, k]
            bars.append(Bar(feature_label(name, values[i, j]), phi[j], error, level, a.place(name)))
            level += phi[j]
        if len(rest := order[len(shown) :]):
            bars.append(Bar(f"{len(rest):,} other features", phi[rest].sum(), start=level))
        blocks.append(Group([Bars(caption, bars, signed=True)], row=i, output=k))
    exact = found.provenance.method in ("exact", "tree", "linear")
    n, total = min(BACKGROUND, len(a.ex.data)), len(a.ex.data)
    against = f"a sample of {n:,} of the {total:,} rows" if n < total else f"all {n:,} rows"
    return [*blocks, Text(f"{'Exact' if exact else 'Estimated'} values, against {against}.")]


def profiles(a: Analysis) -> Sequence[Block]:
    found = a.keep("profiles", ceteris_paribus(a.ex, a.rows, **a.curves, n_jobs=a.n_jobs))
    blocks: list[Block] = []
    for i, k in np.ndindex(found.predictions.shape):
        own = float(found.predictions[i, k])
        limits = limits_of(found.curves[i, :, k], np.array(own))
        bars = []
        for grid, name, curves in zip(found.grids, found.features, found.by_feature(), strict=True):
            points, heights, at = _with_own_point(a, i, grid, curves[i, :, k], own)
            lines = [Line(a.axis(k), heights)]
            caption = f"What if {name} were different?"
            chart = a.chart(caption, points, lines, k, limits=limits, own=at, reference=own)
            blocks.append(Group([chart], i, a.place(name), k))
            bars.append(Bar(str(name), np.abs(curves[i, :, k] - own).mean(), feature=a.place(name)))
        strongest = sorted(bars, key=lambda bar: -bar.value)[:8]
        caption = "Profiles that move most (mean absolute change)"
        blocks.append(Group([Bars(caption, strongest)], row=i, output=k))
    return blocks


def _with_own_point(
    a: Analysis, i: int, grid: Table, heights: Array, own: float
) -> tuple[Table, Array, int | None]:
    """A profile that passes through the row itself, and where it does."""
    name, codes = grid.schema.names[0], grid.values[:, 0]
    j = a.table.schema.position(name)
    column, code = a.table.schema.columns[j], a.table.values[i, j]
    if len(same := np.flatnonzero((codes == code) | (np.isnan(codes) & np.isnan(code)))):
        return grid, heights, int(same[0])
    if not column.categorical and not np.isfinite(code):
        return grid, heights, None
    at = int(np.searchsorted(codes, code))
    return Table.of_column(column, np.insert(codes, at, code)), np.insert(heights, at, own), at


def fidelity(a: Analysis) -> Sequence[Block]:
    return [
        Group(a.attempt(f"fidelity, {row_name(label)}", partial(_fidelity, a, i, label)), row=i)
        for i, label in a.each_row()
    ]


def _fidelity(a: Analysis, i: int, label: Hashable) -> Sequence[Block]:
    n = max(1, min(NEIGHBORS, len(a.ex.data) // 2))
    found = local_fidelity(a.ex, a.rows.iloc[[i]], k=n, **a.curves, n_jobs=a.n_jobs)
    a.keep(f"fidelity, {row_name(label)}", found)

    def one(k: int, output: Hashable) -> Sequence[Block]:
        own = found.select(output)
        least_stable = own.instability[own.instability > 10.0 ** -a.decimals[k]].nlargest(3)
        stability = ", ".join(f"{name} ({a.level(size, k)})" for name, size in least_stable.items())
        summary = Text(f"Profiles that differ most from the neighbours': {stability or 'none'}.")
        curves = _among_neighbors(a, own.profile, own.profiles, k)
        if own.residuals is None or own.bin_counts is None or own.bin_edges is None:
            return [*curves, summary]
        figures = [
            ("mean residual of the neighbours", a.level(own.residuals.mean(), k)),
            ("Kolmogorov–Smirnov D", f"{own.ks_statistic:.3f}"),
            ("p-value", f"{own.p_value:.2g}"),
        ]
        sets = dict(zip((f"{n} neighbours", "other rows"), own.bin_counts[..., 0], strict=True))
        residuals = histogram("Residuals near this row, and elsewhere", own.bin_edges[:, 0], sets)
        return [Facts(figures, large=True), *curves, residuals, summary]

    return a.by_output(one)


def _among_neighbors(a: Analysis, row: Profiles, near: Profiles, k: int) -> list[Block]:
    near = near.take(slice(min(DRAWN_NEIGHBORS, DRAWN_IN_ALL // a.predictions.size)))
    limits, blocks = limits_of(row.curves, near.curves), list[Block]()
    for grid, own, others in zip(row.grids, row.by_feature(), near.by_feature(), strict=True):
        lines = [Line("neighbours", curve[:, 0], "faint") for curve in others]
        lines.append(Line("this row", own[0, :, 0]))
        caption = f"Profiles of this row and its {len(others)} nearest neighbours"
        chart = a.chart(caption, grid, lines, k, limits=limits)
        blocks.append(Group([chart], feature=a.place(grid.schema.names[0])))
    return blocks


def surrogate(a: Analysis) -> Sequence[Block]:
    found = a.keep("lime", lime(a.ex, a.rows, **a.sampled))

    def one(k: int, output: Hashable) -> Sequence[Block]:
        own = found.select(output)
        weights, blocks = own.to_frame(), []
        owners = a.table.labels.get_indexer(weights.row)
        for i, fit in enumerate(own.diagnostics().itertuples()):
            figures = [
                ("the model's prediction", a.level(fit.prediction, k)),
                ("the surrogate's", a.level(fit.local_prediction, k)),
                ("R² of the surrogate", f"{fit.r2:.2f}"),
            ]
            bars = [
                Bar(term.condition, term.weight, term.stderr, feature=a.place(term.feature))
                for term in weights[owners == i].itertuples()
            ]
            parts: list[Block] = [Facts(figures, large=True)]
            parts += [Text(f"Caution: {fit.cautions}.", "caution")] * bool(fit.cautions)
            parts.append(Bars(f"Weight on the {a.axis(k)}", bars, signed=True))
            blocks.append(Group(parts, row=i))
        return blocks

    return a.by_output(one)


def counterfactuals(a: Analysis) -> Sequence[Block]:
    return [
        Group(
            a.attempt(f"counterfactual, {row_name(label)}", partial(_changes, a, i, label)), row=i
        )
        for i, label in a.each_row()
    ]


def _changes(a: Analysis, i: int, label: Hashable) -> Sequence[Block]:
    target, meaning = (a.target, "") if a.target is not None else _default_target(a, i)
    found = counterfactual(
        a.ex, a.rows.iloc[[i]], target=target, fixed=a.fixed, n=ANSWERS, **a.sampled
    )
    a.keep(f"counterfactual, {row_name(label)}", found)
    held = found.provenance.arguments.get("fixed")
    goal = f"Target: {found.goal}{meaning}."
    blocks: list[Block] = [
        Text(goal + (f" Held fixed: {', '.join(map(str, held))}." if held else ""))
    ]
    if found.statuses[0] != "found":
        blocks.append(Text(f"{found.statuses[0][0].upper()}{found.statuses[0][1:]}.", "caution"))
    changes = found.select(found.outputs[0]).to_frame()
    for answer, own in changes.groupby("answer"):
        k = int(found.predictions[answer - 1].argmax())
        caption = (
            f"Option {answer}: {a.axis(k)} goes from {a.level(found.originals[0, k], k)} "
            f"to {a.level(found.predictions[answer - 1, k], k)}"
        )
        rows = [
            [str(change.feature), exact_text(change.value), exact_text(change.new_value)]
            for change in own.itertuples()
        ]
        blocks.append(Grid(caption, ["feature", "is", "would be"], rows))
    return blocks


def _default_target(a: Analysis, i: int) -> tuple[Any, str]:
    """For a classifier, another class. For numbers, the quartile on the far side of the median."""
    if a.ex.classes is not None and len(a.ex.classes) > max(2, len(a.ex.outputs)):
        return ((None, 0.5) if a.predictions[i, 0] > 0.5 else (0.5, None)), ""
    if a.ex.classes is not None:
        return None, ""
    low, middle, high = np.quantile(a.ex.predictions[:, 0], [0.25, 0.5, 0.75]).round(a.decimals[0])
    if a.predictions[i, 0] < middle:
        return (high, None), ", the upper quartile of the predictions"
    return (None, low), ", the lower quartile of the predictions"
