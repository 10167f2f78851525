"""Break-down attributions against DALEX, each side choosing its own order."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from r_bridge.checks.case import Case, Check, Narrowed, Pair
from r_bridge.session import call
from xaikit.local.attribution import Attribution
from xaikit.local.break_down import break_down

BACKGROUND = 500


def _compare(line: str, kind: str, n_features: int, case: Case, output: int) -> Iterator[Pair]:
    for part in case.narrowed(output, n_features, BACKGROUND):
        if kind != "break_down" and len(part.columns) < 2:
            yield Pair(line, skipped="one feature forms no pair")
            continue
        (found,) = call("dalex_break_down", **part.for_r, type=kind)
        # Taken first, the held features add nothing, and form none of the pairs.
        held = [name for j, name in enumerate(case.ex.features) if j not in part.columns]
        options: dict[str, Any] = {"order": held or None, "interactions": kind != "break_down"}
        ours = break_down(case.ex, part.row, background=part.background, **options)
        steps = zip(found["steps"], found["values"], strict=True)
        theirs = [value for _, value in sorted((j, value) for step, value in steps for j in step)]
        yield Pair(
            line,
            np.append(ours.base_values[0, output], _by_column(ours, part, output)),
            np.append(found["base"], theirs),
            part.note,
        )


def _by_column(ours: Attribution, part: Narrowed, output: int) -> list[float]:
    """The contribution of the step that each column is in. Another order gives other numbers."""
    assert ours.steps is not None
    taken = np.flatnonzero(ours.steps[0, :, output] >= 0)
    of_step = {j: ours.phi[0, step, output] for step in taken for j in ours.members[step]}
    return [of_step[j] for j in part.columns]


CHECKS = tuple(
    Check({line: "DALEX::predict_parts"}, partial(_compare, line, kind, n_features))
    for line, kind, n_features in (
        ("break_down", "break_down", 30),
        ("break_down with interactions", "break_down_interactions", 8),
    )
)
