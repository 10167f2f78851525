"""Friedman's H against iml's, at the rows that iml draws."""

from collections.abc import Iterator

import numpy as np

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.checks.subset import Subset
from r_bridge.errors import CannotCompareError
from r_bridge.session import call
from xaikit.core.checks import Array
from xaikit.overall.interactions import interaction_strength

N_ROWS, N_COLUMNS, N_POINTS = 100, 5, 20
REST, PAIRS = "interaction_strength", "interaction_strength pairs"


def _iml(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, N_ROWS, N_COLUMNS)
    if len(part.columns) < 2:
        raise CannotCompareError("an interaction needs two features that vary")
    request = {"model": part.model, "data": part.data, "size": N_POINTS, "seed": case.r_seed}
    note = part.noting(f"at iml's draws of up to {N_POINTS} rows")
    for line, other in [(REST, None), (PAIRS, 1)]:
        found = call("iml_interaction", **request, other=other)
        ours, theirs, noise = [], [], [0.0]
        for i, (h, draws) in enumerate(zip(found["h"], found["rows"], strict=True), other or 0):
            joint = part.columns if line == REST else [part.columns[i], part.columns[0]]
            if (own_noise := _noise(part, output, joint, draws)) > 1e-3:
                continue  # without any effect, iml's H is a ratio of two rounding errors
            name, pairs = part.names[i], False if line == REST else [(part.names[i], part.names[0])]
            result = interaction_strength(
                part.ex, features=None if pairs else [name], pairs=pairs, draws=draws
            )
            ours.append(result.estimates[0, 0, output])
            theirs.append(h)
            noise.append(own_noise)
        reason = "" if ours else "these features have no effect on the rows that were drawn"
        yield Pair(line, ours, theirs, note, float(f"{max(1e-9, *noise):.0e}"), reason)


def _noise(part: Subset, output: int, columns: list[int], draws: Array) -> float:
    """The model's rounding, as a share of the joint effect that H divides by."""
    ex, data = part.ex, part.ex.data.values
    rows = np.tile(data, (len(draws), 1))
    rows[:, columns] = data[draws][:, columns].repeat(len(data), axis=0)
    scores = ex.predict_encoded(ex.schema, rows)[:, output].reshape(len(draws), -1)
    spread = scores.mean(axis=1).std()
    return float(32 * ex.precision * np.abs(scores).max() / spread) if spread else np.inf


CHECKS = (Check(dict.fromkeys([REST, PAIRS], "iml::Interaction"), _iml),)
