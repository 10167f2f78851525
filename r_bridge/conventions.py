"""How the defaults of iml and DALEX depart from xaikit's, and the arguments that undo each."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import xaikit
from r_bridge import dalex, iml
from xaikit.core.checks import listing
from xaikit.core.explainer import Explainer
from xaikit.core.schema import Table


@dataclass(frozen=True)
class Convention:
    text: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    #: The arguments as a reader would write them, where their values are too long to print.
    shown: str = ""
    #: For importances, the number to read from xaikit's result: "altered" or "median".
    reading: str = ""
    #: Features on which no argument of xaikit follows R, and which are compared no further.
    without: tuple[Hashable, ...] = ()

    def describe(self) -> str:
        return self.shown or ", ".join(f"{k}={value!r}" for k, value in self.arguments.items())


@dataclass(frozen=True)
class Counterpart:
    reference: str
    function: Callable[..., Any]
    #: Given the explainer and R's result, yields the conventions in the order to adopt them.
    conventions: Callable[[Explainer, Any], Iterator[Convention]]
    #: The column of R's result that the package itself reports, if not the usual one.
    reading: str = ""
    #: Relative to the largest number, where R itself stops short of full precision.
    precision: float = 0.0

    @property
    def package(self) -> str:
        return self.reference.partition("::")[0]


def _replayed(text: str, theirs: Any, what: str, **arguments: Any) -> Convention:
    shown = ", ".join([*(f"{k}={value!r}" for k, value in arguments.items()), f"draws=<{what}>"])
    return Convention(text, {**arguments, "draws": theirs.provenance.arguments["draws"]}, shown)


def _grid(text: str, theirs: Any) -> Convention:
    tables = [grid if isinstance(grid, Table) else grid[0] for grid in theirs.grids]
    grid = {table.schema.names[0]: table.column() for table in tables}
    return Convention(text, {"grid": grid}, "grid=<R's points>")


_DALEX_GRID = "takes every value of an integer column, and rounds no point to a column's type"
_IML_GRID = "rounds the points of integer columns only, and counts a missing level as a level"
_ALL_ROWS = Convention("uses every row, where xaikit takes a sample", {"max_rows": None})
_TWENTY = Convention("takes 20 points, where xaikit takes 101", {"grid": 20})


def _dalex_shapley(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    text = "averages break-downs over 25 random orders"
    yield _replayed(text, theirs, "R's orders", method="permutation")


def _iml_shapley(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    text = "draws 100 orders, and one row of the data for each"
    yield _replayed(text, theirs, "R's orders and rows", method="strumbelj")


def _dalex_break_down(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    """R's order is adopted only if it follows the rule, so that a wrong one stays unexplained."""
    order, run = np.argsort(theirs.steps[0, :, 0]), xaikit.Evaluator(ex)
    row, sizes = run.encode(theirs.table).values[0], []
    for j in order:
        altered = ex.data.values.copy()
        altered[:, j] = row[j]
        sizes.append(np.linalg.norm((run.predict(altered) - ex.predictions).mean(axis=0)))
    if np.diff(sizes).max(initial=0) <= 1e3 * ex.precision * np.abs(ex.predictions).max():
        shared = "gives all outputs one order, by the root mean square of a feature's effects"
        text = shared if len(ex.outputs) > 1 else "lets rounding order features of equal effect"
        yield Convention(text, {"order": [ex.features[j] for j in order]})


def _dalex_profiles(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    yield _grid(_DALEX_GRID, theirs)


def _iml_profiles(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    yield _TWENTY
    yield _grid(_IML_GRID, theirs)


def _dalex_dependence(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    yield _replayed("averages over 100 random rows", theirs, "R's rows")
    yield Convention("puts its points at quantiles", {"spacing": "quantile"})
    yield _grid(_DALEX_GRID, theirs)


def _iml_dependence(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    yield _ALL_ROWS
    yield from _iml_profiles(ex, theirs)


def _dalex_accumulated(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    text = "smooths with a wide kernel in place of bins, and shifts to the mean prediction"
    yield Convention(text, {"method": "kernel", "span": dalex.SPAN})
    yield _replayed("averages over 100 random rows", theirs, "R's rows")
    yield _grid(f"takes its points from all rows and not only those 100, {_DALEX_GRID}", theirs)
    drawn = ex.data.values[theirs.provenance.arguments["draws"]]
    lacking = tuple(
        name
        for name, (grid,) in zip(theirs.features, theirs.grids, strict=True)
        if grid.schema.columns[0].categorical
        and not np.isin(grid.values, drawn[:, ex.schema.position(name)]).all()
    )
    text = "gives a level that its rows lack the effect of the one before, where xaikit gives none"
    yield Convention(
        text, shown=f"no argument; compared without {listing(lacking)}", without=lacking
    )


def _iml_accumulated(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    yield _ALL_ROWS
    yield _grid("steps through a category's levels in an order of its own", theirs)


def _dalex_importance(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    text = "reports the loss itself, where xaikit reports its increase"
    yield Convention(text, shown="read the column 'altered'", reading="altered")
    if theirs.measures[0][0] == "cross_entropy":
        text = "sums the log loss over rows, with probabilities of at least 1e-4"
        yield Convention(text, {"loss": dalex.cross_entropy}, "loss=r_bridge.dalex.cross_entropy")
    yield _replayed("draws its own shuffles, of at most 1,000 rows", theirs, "R's shuffles")
    yield from _auc(ex, theirs)


def _auc(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    if theirs.measures[0][0] == "one_minus_auc" and len(ex.outputs) == 1:
        text = "counts scores that agree to 15 digits as tied"
        yield Convention(text, {"loss": dalex.one_minus_auc}, "loss=r_bridge.dalex.one_minus_auc")


def _iml_importance(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    if theirs.measures[0][0] == "error_rate":
        yield Convention("judges only the most probable class", {"loss": "error_rate"})
    yield Convention("reports the ratio of the losses", {"compare": theirs.compare})
    yield _replayed("draws 5 shuffles of every row", theirs, "R's shuffles")
    yield from _auc(ex, theirs)
    text = "reports the median of the repeats, where xaikit reports the mean"
    yield Convention(text, shown="take the median of .repeats().importance", reading="median")


def _iml_local_model(ex: Explainer, theirs: Any) -> Iterator[Convention]:
    yield Convention(
        "does not bin numbers, and gives their weights per unit",
        {"discretizer": None, "standardize": False},
    )
    yield Convention(
        "perturbs nothing: it weighs all rows of the data by 1 − Gower distance",
        {"neighborhood": "nearest", "k": len(ex.data), "kernel": "triangular", "width": 1},
    )
    terms = theirs.provenance.arguments["k"]
    yield Convention(f"fits a lasso of {terms} terms", {"surrogate": "lasso", "n_features": terms})


#: By the name of xaikit's function.
METHODS = {
    "shapley": (
        Counterpart("DALEX::predict_parts", dalex.shapley, _dalex_shapley),
        Counterpart("iml::Shapley", iml.shapley, _iml_shapley),
    ),
    "break_down": (Counterpart("DALEX::predict_parts", dalex.break_down, _dalex_break_down),),
    "permutation_importance": (
        Counterpart(
            "DALEX::model_parts", dalex.permutation_importance, _dalex_importance, "altered"
        ),
        Counterpart("iml::FeatureImp", iml.permutation_importance, _iml_importance),
    ),
    "ceteris_paribus": (
        Counterpart("DALEX::predict_profile", dalex.ceteris_paribus, _dalex_profiles),
        Counterpart("iml::FeatureEffect", iml.ceteris_paribus, _iml_profiles),
    ),
    "partial_dependence": (
        Counterpart("DALEX::model_profile", dalex.partial_dependence, _dalex_dependence),
        Counterpart("iml::FeatureEffect", iml.partial_dependence, _iml_dependence),
    ),
    "accumulated_effects": (
        Counterpart("DALEX::model_profile", dalex.accumulated_effects, _dalex_accumulated),
        Counterpart("iml::FeatureEffect", iml.accumulated_effects, _iml_accumulated),
    ),
    "lime": (Counterpart("iml::LocalModel", iml.local_model, _iml_local_model, precision=1e-2),),
}
