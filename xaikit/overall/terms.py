"""What effect methods are asked for: features and pairs, and their grids."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.grids import SPACINGS, make_grids
from xaikit.core.schema import Schema

#: The column positions of one feature, or of a pair.
Term = tuple[int, ...]
#: The most points of an automatic grid; points × outputs of one effect, and of all together.
MAX_GRID, MAX_TERM_CELLS, MAX_CELLS = 10_000, 500_000, 30_000_000


def resolve_terms(schema: Schema, features: Any, grid: Any = None) -> list[Term]:
    """A name is a feature, a tuple of two is a pair, and a list holds any of these."""
    if features is None and isinstance(grid, Mapping):
        features = list(grid)
    if features is None:
        return [(j,) for j in range(len(schema.names))]
    one = isinstance(features, str) or not isinstance(features, Iterable)
    pair = isinstance(features, tuple) and len(features) == 2
    if (
        one
        or is_name(schema, features)
        or (pair and not any(_is_several(schema, f) for f in features))
    ):
        features = [features]
    terms = [
        resolve_pair(schema, item) if _is_several(schema, item) else (schema.position(item),)
        for item in features
    ]
    if not terms:
        raise ValueError("No features were named. Name at least one, or leave the list out.")
    return list(dict.fromkeys(terms))


def resolve_pair(schema: Schema, pair: Any) -> Term:
    term = tuple(map(schema.position, pair)) if _is_several(schema, pair) else ()
    if len(term) != 2 or term[0] == term[1]:
        raise ValueError(f"A pair is two different features, such as ('a', 'b'), not {pair!r}.")
    return term


def _is_several(schema: Schema, item: Any) -> bool:
    return isinstance(item, list | tuple) and item not in schema.names


def recorded_terms(schema: Schema, terms: list[Term]) -> list[Any]:
    names = [tuple(schema.names[j] for j in term) for term in terms]
    return [name if len(name) > 1 else name[0] for name in names]


def given_grids(
    run: Evaluator, grid: Any, spacing: str, default: int
) -> tuple[int, dict[int, Array]]:
    """The size of automatic grids, and the codes of those that ``grid`` spells out."""
    check_option("spacing", spacing, SPACINGS)
    if pd.api.types.is_list_like(grid):
        return default, make_grids(run, None, grid, spacing)
    if grid is not None and check_count("grid", grid, 2) > MAX_GRID:
        raise ValueError(f"grid={grid:,} is over the limit of {MAX_GRID:,} points. Lower grid.")
    return int(grid or default), {}


def tried_values(*grids: Mapping[Term, list[Array]]) -> dict[int, Array]:
    """Each column's codes in any of these grids."""
    tried: dict[int, Array] = {}
    for term, axes in (item for grid in grids for item in grid.items()):
        for j, codes in zip(term, axes, strict=True):
            tried[j] = pd.unique(np.append(tried[j], codes)) if j in tried else codes
    return tried


def check_points(run: Evaluator, sizes: Mapping[Term, list[int]], n_groups: int = 1) -> None:
    """Refuse effects that would not fit in memory; ``sizes`` are those of each term's grids."""
    cells = {term: math.prod(own) * len(run.ex.outputs) for term, own in sizes.items()}
    largest, total = max(cells, key=cells.__getitem__), n_groups * sum(cells.values())
    if cells[largest] > MAX_TERM_CELLS:
        raise ValueError(
            f"The effect of {recorded_terms(run.schema, [largest])[0]!r} has {cells[largest]:,} "
            f"points × outputs, over the limit of {MAX_TERM_CELLS:,}. Lower grid, name some levels "
            "with grid={feature: levels}, or leave it out of features."
        )
    if total > MAX_CELLS:
        raise ValueError(
            f"These effects have {total:,} points × outputs × groups, over the limit of "
            f"{MAX_CELLS:,}. Lower grid, or name fewer features."
        )


def is_name(schema: Schema, item: Any) -> bool:
    """Whether a tuple is one feature's name, as under a MultiIndex of columns."""
    return isinstance(item, tuple) and item in schema.names
