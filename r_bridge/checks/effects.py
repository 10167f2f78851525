"""Partial dependence and accumulated effects against iml's and DALEX's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.checks.subset import Subset
from r_bridge.dalex import SPAN
from r_bridge.session import call
from xaikit.core.checks import Array
from xaikit.overall.accumulated import accumulated_effects
from xaikit.overall.dependence import partial_dependence
from xaikit.overall.effects import Effects

N_ROWS, N_COLUMNS = 200, 20
#: The strongest numbers get a curve each, and so do as many categories.
N_CURVES = 3
GRID_SIZE, PAIR_SIZE = 12, 3
#: The rows that DALEX is asked to draw for its profiles.
N_PROFILED = 40


def _chosen(part: Subset) -> tuple[list[int], list[int], str]:
    """The numbers and categories to check, as places among R's columns."""
    categorical = np.array([part.ex.schema.columns[j].categorical for j in part.columns])
    numbers, labels = (
        np.flatnonzero(kind)[:N_CURVES].tolist() for kind in (~categorical, categorical)
    )
    n, total = len(numbers + labels), len(part.ex.features)
    return numbers, labels, part.noting(f"the effects of {n} of {total} features" * (n < total))


def _codes(effects: Effects) -> list[Array]:
    return [grid.values[:, 0] for grid in effects.grids[0]]


def _having(part: Subset, feature: int) -> Array:
    """R's methods cannot leave out the rows that lack a feature, so neither side gets them."""
    return np.flatnonzero(np.isfinite(part.data[:, feature]))


def _in_iml(part: Subset, rows: Any, features: list[int], method: str, ours: Effects) -> Any:
    request = {"features": np.array(features) + 1, "grids": _codes(ours), "method": method}
    return call("iml_effect", model=part.model, data=part.data[rows], **request)


def _iml_dependence(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, N_ROWS, N_COLUMNS)
    numbers, labels, note = _chosen(part)
    for i in numbers + labels:
        ours = partial_dependence(part.ex, features=[part.names[i]], grid=GRID_SIZE, max_rows=None)
        theirs = _in_iml(part, slice(None), [i], "pdp+ice", ours)
        assert ours.individual is not None
        yield Pair("partial_dependence", ours.effect[0, :, output], theirs["effect"], note)
        yield Pair(
            "partial_dependence ICE", ours.individual.curves[..., output], theirs["ice"], note
        )
    if len(numbers) > 1:
        pair = tuple(part.names[i] for i in numbers[:2])
        ours = partial_dependence(part.ex, features=[pair], grid=PAIR_SIZE, max_rows=None)
        theirs = _in_iml(part, slice(None), numbers[:2], "pdp", ours)
        yield Pair("partial_dependence", ours.effect[0, :, output], theirs["effect"], note)


def _iml_accumulated(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, N_ROWS, N_COLUMNS)
    numbers, labels, note = _chosen(part)
    for i in numbers + labels:  # for a pair, iml needs a package that it does not install
        rows = _having(part, i)
        ours = accumulated_effects(part.ex, features=[part.names[i]], draws=rows)
        theirs = _in_iml(part, rows, [i], "ale", ours)["effect"]
        yield Pair("accumulated_effects binned", ours.effect[0, :, output], theirs, note)


def _dalex(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, N_ROWS, N_COLUMNS)
    numbers, labels, note = _chosen(part)
    note = "; ".join(filter(None, [note, f"on DALEX's draw of up to {N_PROFILED} rows"]))
    for i in numbers[:2] + labels[:2]:
        name, having = part.names[i], _having(part, i)
        column = part.ex.schema.columns[part.columns[i]]
        automatic = partial_dependence(part.ex, features=[name], grid=GRID_SIZE, draws=[0])
        grid = _codes(automatic)[0]
        request = {"feature": i + 1, "grid": grid, "size": N_PROFILED, "seed": case.r_seed}
        found = call("dalex_aggregates", model=part.model, data=part.data[having], **request)
        options: dict[str, Any] = {
            "grid": {name: column.values(found["grid"])},
            "draws": having[found["rows"]],
        }
        ours = partial_dependence(part.ex, **options).effect[0, :, output]
        yield Pair("partial_dependence sampled", ours, found["partial"], note)
        for method, theirs in [("kernel", "accumulated"), ("conditional", "conditional")]:
            smooth = accumulated_effects(part.ex, method=method, span=SPAN, **options)
            yield Pair(
                f"accumulated_effects {method}", smooth.effect[0, :, output], found[theirs], note
            )


CHECKS = (
    Check(
        dict.fromkeys(["partial_dependence", "partial_dependence ICE"], "iml::FeatureEffect"),
        _iml_dependence,
    ),
    Check({"accumulated_effects binned": "iml::FeatureEffect"}, _iml_accumulated),
    Check(
        dict.fromkeys(
            [
                "partial_dependence sampled",
                "accumulated_effects kernel",
                "accumulated_effects conditional",
            ],
            "DALEX::model_profile",
        ),
        _dalex,
    ),
)
