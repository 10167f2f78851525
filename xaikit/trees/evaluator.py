"""The way from a method's evaluator to its model's trees."""

from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columnwise.parts import stack
from xaikit.core.evaluator import Evaluator
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema
from xaikit.trees.model import TreeModel
from xaikit.trees.reading import is_tree_model, odd_columns, read_trees


@dataclass(frozen=True)
class _Checked:
    """The trees, or None if they failed, and the levels and odd values that they have met."""

    trees: TreeModel | None
    schema: Schema
    odd: Array


_CHECKED: WeakKeyDictionary[Evaluator, _Checked] = WeakKeyDictionary()


def trees_for(
    run: Evaluator, *tables: Array, grids: Mapping[int, Array] | None = None
) -> TreeModel | None:
    """The model's trees, if they give its predictions for encoded rows such as these.

    They are checked once for each evaluator, and again whenever rows bring a kind of value that
    the model may refuse. ``grids`` has, by column, further values that the rows will be given.
    """
    last = _CHECKED.get(run)
    if (last and not last.trees) or not (last or is_tree_model(run.ex)):
        return None
    tables += (stack(tables[0][0], grids),) if grids else ()
    odd = np.any([*map(odd_columns, tables), *([last.odd] if last else [])], axis=0)
    if last is None or last.schema is not run.schema or (odd != last.odd).any():
        try:
            last = _Checked(read_trees(run.ex, run.schema, *tables), run.schema, odd)
        except UnreadableError:
            last = _Checked(None, run.schema, odd)
        _CHECKED[run] = last
    return last.trees
