"""The sections on the whole model: importance, effects and interactions."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from xaikit.overall.accumulated import accumulated_effects
from xaikit.overall.dependence import partial_dependence
from xaikit.overall.effects import KINDS, Effects
from xaikit.overall.interactions import interaction_strength
from xaikit.overall.permutation import permutation_importance
from xaikit.overall.sampling import rows_note
from xaikit.plots.style import Z95
from xaikit.reporting.analysis import Analysis, limits_of
from xaikit.reporting.blocks import Bar, Bars, Block, Group, Line, Text
from xaikit.reporting.fit_section import NO_TARGET

#: H is measured for this many of the most important features, and for their pairs.
INTERACTING, PAIRED = 10, 5
_LOSSES = {"one_minus_auc": "1 − AUC", "rmse": "RMSE", "log_loss": "log loss"}


def importance(a: Analysis) -> Sequence[Block]:
    if a.ex.y is None:
        return a.skip("importance", NO_TARGET)
    found = a.keep("importance", permutation_importance(a.ex, **a.sampled))

    def one(k: int, output: Hashable) -> Sequence[Block]:
        frame = found.select(output).to_frame()[: a.max_features]
        bars = [
            Bar(
                str(f.feature),
                f.importance,
                feature=a.place(f.feature),
                reach=f.upper - f.importance,
            )
            for f in frame.itertuples()
        ]
        loss = _LOSSES.get(frame.loss[0], frame.loss[0])
        return [Bars(f"Rise in {loss} when the feature is shuffled", bars)]

    note = f"From {found.note}." if found.note else ""
    if (n := len(a.ex.features)) > a.max_features:
        note += f" The page follows the {a.max_features} most important of {n:,} features."
    return [*a.by_output(one), Text(note)]


def effects(a: Analysis) -> Sequence[Block]:
    def averaged() -> Sequence[Block]:
        found = partial_dependence(a.ex, **a.curves, max_curves=0, **a.sampled)
        return _curves(a, a.keep("partial_dependence", found))

    def accumulated() -> Sequence[Block]:
        features = [name for name in a.features if name not in a.thinned]
        found = accumulated_effects(a.ex, features=features, **a.sampled)
        return _curves(a, a.keep("accumulated_effects", found))

    notes = [
        Group([Text("This feature has many levels. Only its commonest are shown.")], feature=at)
        for at in map(a.place, a.thinned)
    ]
    parts = {"partial_dependence": averaged, "accumulated_effects": accumulated}
    return [*(block for name, part in parts.items() for block in a.attempt(name, part)), *notes]


def _curves(a: Analysis, found: Effects) -> Sequence[Block]:
    title, axis = KINDS[found.kind]
    caption = f"{title}, from {rows_note(found.n_used, found.n_rows)}"
    cuts = np.cumsum([0, *(len(grid) for (grid,) in found.grids)])
    blocks: list[Block] = []
    for k in range(len(found.outputs)):
        effect, reach = found.effect[0, :, k], Z95 * np.nan_to_num(found.stderr[0, :, k])
        name, limits = axis.format(a.axis(k)), limits_of(effect - reach, effect + reach)
        for (grid,), feature, at in zip(
            found.grids, found.features, map(slice, cuts, cuts[1:]), strict=False
        ):
            line = Line(name, effect[at], reach=reach[at] if reach[at].any() else None)
            counts = found.counts[0, at]
            chart = a.chart(caption, grid, [line], k, y_name=name, limits=limits, counts=counts)
            blocks.append(Group([chart], feature=a.place(feature), output=k))
    return blocks


def interactions(a: Analysis) -> Sequence[Block]:
    if len(a.ex.features) < 2:
        return a.skip("interactions", "A model of one feature has no interactions.")
    measure = partial(interaction_strength, a.ex, **a.sampled)
    alone = a.keep("interactions", measure(features=a.features[:INTERACTING]))
    found = {"Friedman's H with all other features": alone}
    if len(top := a.features[:PAIRED]) > 1:
        pairs = a.keep("interaction_pairs", measure(features=top, pairs=True))
        found[f"Friedman's H of pairs among the top {len(top)} features"] = pairs

    def one(k: int, output: Hashable) -> Sequence[Block]:
        return [
            Bars(name, _h_bars(a, own.select(output).to_frame())) for name, own in found.items()
        ]

    return [*a.by_output(one), Text(f"From {rows_note(alone.n_used, alone.n_rows)}.")]


def _h_bars(a: Analysis, frame: pd.DataFrame) -> list[Bar]:
    return [
        Bar(str(f.feature), f.h, f.stderr, feature=a.place(f.feature))
        if f.other is None
        else Bar(f"{f.feature} × {f.other}", f.h, f.stderr)
        for f in frame.sort_values("h", ascending=False, kind="stable").itertuples()
    ]
