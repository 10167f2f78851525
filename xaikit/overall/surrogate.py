"""A shallow decision tree that imitates the model, and how well it does so."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import Result, label_index
from xaikit.core.schema import Table
from xaikit.overall.alterations import predict_unaltered
from xaikit.overall.cart import Grower, SurrogateNode
from xaikit.overall.comparison import Comparison
from xaikit.overall.sampling import check_max_rows, population, rows_note
from xaikit.plots.style import number
from xaikit.plots.tree import Box, plot_tree

N_FOLDS = 5
MAX_DEPTH = 10
_LONG_SET = r"(\{(?:[^,{}]*, ){6})[^{}]*,[^{}]*"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurrogateTree(Result):
    """One regression tree for each output, fitted to the model's predictions."""

    trees: tuple[SurrogateNode, ...]
    #: For each output, R² on the rows fitted and by five-fold cross-validation.
    fidelity: tuple[tuple[float, float], ...]
    #: One row of each column's greatest value, which says how to read new rows.
    template: Table
    n_rows: int

    title = "Surrogate tree"

    @property
    def r2(self) -> float:
        """The share of the variance of the model's predictions that the tree reproduces."""
        return float(self._single(np.array(self.fidelity).T, "r2")[0])

    @property
    def held_out_r2(self) -> float:
        """The same for trees grown without the rows that they are scored on."""
        return float(self._single(np.array(self.fidelity).T, "held_out_r2")[1])

    def predict(self, rows: Any) -> Array:
        """The tree's predictions: one per row, or one column per output if several."""
        table = self.template.schema.encode(rows)
        found = np.empty((len(self.trees), len(table)))
        for tree, out in zip(self.trees, found, strict=True):
            tree.encoded(table.schema).predict(table.values.T, np.arange(len(table)), out)
        return found[0] if len(self.trees) == 1 else found.T

    def select(self, output: Hashable) -> Self:
        chosen = super().select(output)
        k = self.outputs.index(chosen.outputs[0])
        return replace(chosen, trees=self.trees[k : k + 1], fidelity=self.fidelity[k : k + 1])

    def to_frame(self) -> pd.DataFrame:
        """One line per leaf. ``spread`` is the standard deviation of the predictions in it."""
        lines = [
            (rule, leaf.count, leaf.value, leaf.spread, *fidelity)
            for tree, fidelity in zip(self.trees, self.fidelity, strict=True)
            for rule, leaf in tree.leaves()
        ]
        columns = ["rule", "count", "prediction", "spread", "r2", "held_out_r2"]
        outputs = label_index(self.outputs).repeat([len(list(t.leaves())) for t in self.trees])
        return pd.DataFrame(lines, columns=columns).assign(model=self.subject.model, output=outputs)

    def plot(self, *others: SurrogateTree, max_outputs: int = 4, ax: Any = None) -> Any:
        """The trees, one above the other for several outputs or models; returns the figure.

        Past ``max_outputs``, the outputs are those whose trees explain the most variance.
        """
        sizes = [
            tree.spread**2 * r2 for tree, (r2, _) in zip(self.trees, self.fidelity, strict=True)
        ]
        shown = Comparison(SurrogateTree, [self, *others], max_outputs, sizes)
        parts = [part for _, part in shown.series()]
        titles = [
            f"{self.title}: {p.subject.model}, {p.subject.describe()}\n{p._fit()}" for p in parts
        ]
        titles[0] += f" ({shown.note})" * bool(shown.note)
        return plot_tree([_box(p.trees[0], "") for p in parts], titles, ax=ax)

    def _fit(self) -> str:
        rows = rows_note(self.trees[0].count, self.n_rows)
        if len(self.outputs) > 1:
            return f"From {rows}"
        return f"R² = {self.r2:.3f} on {rows}; {self.held_out_r2:.3f} held out"

    def _heading(self) -> list[str]:
        return [*super()._heading(), self._fit()]

    def _display(self) -> pd.DataFrame:
        frame = super()._display().drop(columns=["r2", "held_out_r2"] * (len(self.outputs) == 1))
        # A set of a thousand levels would push the numbers out of sight.
        return frame.assign(rule=frame.rule.str.replace(_LONG_SET, r"\1…", regex=True))


def _box(node: SurrogateNode, condition: str) -> Box:
    if not node.children:
        return Box(
            condition,
            f"{number(node.value)} ± {number(node.spread, digits=2)}\n{node.count:,} rows",
            node.value,
        )
    children = [_box(*pair) for pair in zip(node.children, node.conditions(), strict=True)]
    return Box(condition, str(node.feature), node.value, children)


def surrogate_tree(
    ex: Explainer,
    *,
    max_depth: int = 3,
    min_leaf: int = 5,
    features: Any = None,
    max_rows: int | None = 20_000,
    random_state: Any = None,
) -> SurrogateTree:
    """A CART tree (Breiman et al. 1984) fitted to the model's predictions, with its fidelity.

    Categories split into any two sets of levels, and missing values go to the better side.

    Parameters
    ----------
    ex
        The explainer. Its sample weights weigh the rows.
    max_depth, min_leaf
        The most splits above a leaf (up to 10), and the fewest rows in one.
    features
        The features that the tree may use; by default all.
    max_rows, random_state
        Use a sample of this many rows, or all for None. The seed also sets the held-out folds.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"area": ["east", "north", "west"] * 10, "rooms": range(30)})
    >>> tree = xk.surrogate_tree(xk.Explainer(lambda d: 5.0 * (d.area == "north"), X))
    >>> tree.to_frame().rule.tolist(), tree.r2
    (['area in {east, west}', 'area = north'], 1.0)
    """
    run = Evaluator(ex)
    depth, min_leaf = check_count("max_depth", max_depth), check_count("min_leaf", min_leaf)
    if depth > MAX_DEPTH:
        raise ValueError(f"max_depth is at most {MAX_DEPTH}, since a deeper tree explains nothing.")
    columns = run.schema.positions(features)
    max_rows, seed = check_max_rows(max_rows), resolve_seed(random_state)
    everything = population(ex)
    rows = everything.draw(max_rows, generator(seed))
    schema = replace(run.schema, columns=tuple(run.schema.columns[j] for j in columns))
    table = ex.data.values[rows.positions]
    grower = Grower(schema.columns, table.T[columns], rows.weights, min_leaf)
    # A row drawn twice must not be on both sides of a fold.
    which, distinct = pd.factorize(rows.positions)
    folds = generator(seed, 1).permutation(len(distinct))[which] % N_FOLDS
    predictions = predict_unaltered(run, rows.positions).T.copy()
    trees, fidelity = zip(*(_fitted(grower, y, folds, depth) for y in predictions), strict=True)
    arguments = {
        "max_depth": depth,
        "min_leaf": min_leaf,
        "features": list(schema.names),
        "max_rows": max_rows,
    }
    return SurrogateTree(
        subject=run.subject,
        provenance=run.provenance("surrogate_tree", "global surrogate tree", arguments, seed=seed),
        trees=tuple(tree.decoded(schema) for tree in trees),
        fidelity=fidelity,
        template=Table(run.schema, np.fmax.reduce(table, keepdims=True), pd.RangeIndex(1)),
        n_rows=len(everything),
    )


def _fitted(
    grower: Grower, y: Array, folds: Array, depth: int
) -> tuple[SurrogateNode, tuple[float, float]]:
    """The tree for all the rows, with its R² on them and that of trees grown without each fold."""
    tree, fitted = grower.grow(y, folds >= 0, depth), np.full((2, len(y)), np.nan)
    if not tree.spread:
        return tree, (1.0, 1.0)
    tree.predict(grower.values, np.arange(len(y)), fitted[0])
    for fold in range(folds.max() + 1):
        without = grower.grow(y, folds != fold, depth)
        without.predict(grower.values, np.flatnonzero(folds == fold), fitted[1])
    r2, held_out = 1 - np.average(((y - fitted) / tree.spread) ** 2, 1, grower.weights)
    return tree, (float(r2), float(held_out))
