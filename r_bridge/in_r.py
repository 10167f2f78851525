"""The Python half of xaikit in R. ``xaikit.R`` calls these through reticulate.

Tables cross as the parts of :mod:`r_bridge.tables`, since reticulate's own conversion loses
missing integers and pandas' newer types.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import r_bridge
import xaikit
from r_bridge.dalex_objects import dalex_parts
from r_bridge.errors import RBridgeError
from r_bridge.models import RModel
from r_bridge.r_terms import in_r_terms
from r_bridge.tables import Parts, column_part, r_label, read_column, read_table, table_parts
from xaikit.core.checks import unknown
from xaikit.core.explainer import Explainer
from xaikit.core.result import Result


def r_script() -> str:
    """The file that an R session sources to use xaikit.

    In R: ``xk <- source(reticulate::import("r_bridge")$r_script())$value``.
    """
    return str(Path(__file__).with_name("xaikit.R"))


def attempt(function: Callable[..., Any], *arguments: Any) -> Parts:
    """The function's value, or its refusal; and its warnings. R's own errors pass through."""
    value = error = None
    with warnings.catch_warnings(record=True) as heard:
        try:
            value = function(*arguments)
        except (ValueError, TypeError, OSError, RBridgeError) as refusal:
            error = in_r_terms(str(refusal))
    return {"value": value, "error": error, "warnings": [in_r_terms(str(w.message)) for w in heard]}


@dataclass(frozen=True)
class InSession:
    """Predicts with a model that lives in the calling R session."""

    scorer: Callable[[Parts, str], Any]
    reader: Callable[[], Parts | None]

    def score(self, table: Parts, scale: str) -> Any:
        return self.scorer(_listed(table), scale)

    def structure(self) -> Parts | None:
        return self.reader()


def model(summary: Parts, scorer: Any, reader: Any) -> RModel:
    return RModel.of(InSession(scorer, reader), summary)


def explainer(model: RModel, X: Any, y: Any, options: Any) -> Explainer:
    options = _from_r(options) or {}
    if X is None:
        return model.explainer(**options)
    targets = None if y is None else read_column(y).to_numpy()
    return Explainer(model, read_table(X), targets, **options)


@dataclass(frozen=True)
class Refit:
    """An R function of a data frame and its targets, as xaikit's ``fit`` option."""

    fit: Callable[[Parts, Parts], RModel]

    def __call__(self, X: pd.DataFrame, y: Any) -> RModel:
        # R's classifiers tell labels from numbers by their being a factor.
        targets = pd.Series(y)
        if not pd.api.types.is_numeric_dtype(targets):
            targets = targets.astype("category")
        return self.fit(_listed(table_parts(X)), _listed(column_part("y", targets)))


def public_names(owner: Any) -> list[str]:
    """Without an owner, those of xaikit and r_bridge."""
    if owner is None:
        return [*dir(xaikit), *dir(r_bridge)]
    return [name for name in dir(owner) if not name.startswith("_")]


def is_function(owner: Any, name: str) -> bool:
    return callable(_member(owner, name))


def run(owner: Any, name: str, arguments: Any, options: Any) -> Parts:
    """Call or read ``owner.name``."""
    found, options = _member(owner, name), _from_r(options) or {}
    if "n_jobs" in options:  # R is not safe to call from another thread, either
        raise ValueError("n_jobs cannot be used from R, which predicts in one thread.")
    if isinstance(options.get("grid"), Mapping):  # R has no vector of one value
        grids = options["grid"].items()
        options["grid"] = {name: v if isinstance(v, list) else [v] for name, v in grids}
    return _for_r(found(*_from_r(arguments), **options) if callable(found) else found)


def save_plot(result: Any, path: str, *arguments: Any, **options: Any) -> None:
    figure = np.ravel(result.plot(*arguments, **options))[0].figure
    figure.savefig(path, dpi=150)
    plt.close(figure)


def for_dalex(result: Result, options: Any) -> Any:
    return _listed(dalex_parts(result, **(_from_r(options) or {})))


def _member(owner: Any, name: str) -> Any:
    if name not in public_names(owner):
        raise unknown("name", name, public_names(owner))
    if owner is None:
        owner = xaikit if name in dir(xaikit) else r_bridge
    return getattr(owner, name)


def _from_r(value: Any) -> Any:
    if isinstance(value, Mapping):
        if "xaikit_table" in value:
            return read_table(value["xaikit_table"])
        if "xaikit_column" in value:
            cells = read_column(value["xaikit_column"]).tolist()
            return cells[0] if len(cells) == 1 else cells
        return {key: _from_r(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_from_r(item) for item in value]
    # In R, 1 is a double.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _for_r(value: Any) -> Parts:
    if isinstance(value, Result):
        return {"table": _plain_table(value.to_frame()), "value": value}
    if isinstance(value, tuple) and any(isinstance(item, pd.DataFrame) for item in value):
        value = pd.concat(value, axis=1)  # a data set's X and y
    if isinstance(value, pd.DataFrame | pd.Series):
        labelled = any(name is not None for name in value.index.names)
        keep = labelled or isinstance(value, pd.Series)
        frame = value.reset_index(allow_duplicates=True) if keep else value
        return {"table": _plain_table(frame), "value": None}
    return {"table": None, "value": value}


def _plain_table(frame: pd.DataFrame) -> Any:
    """An R column has one type. One of several becomes text, with its numbers beside it."""
    columns = {}
    for name, series in frame.items():
        cells = series.dropna() if series.dtype == object else ()
        kinds = {_is_number(cell) or type(cell) for cell in cells}
        if len(kinds) > 1 or tuple in kinds:
            columns[name] = series.map(_text, na_action="ignore")
            if True in kinds:
                columns[f"{name}_number"] = series.where(series.map(_is_number)).astype(float)
        else:
            columns[name] = series
    return _listed(table_parts(pd.DataFrame(columns)))


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real) and not isinstance(cell, bool)


def _text(cell: Any) -> str:
    return ", ".join(map(_text, cell)) if isinstance(cell, tuple) else r_label(cell)


def _listed(value: Any) -> Any:
    """Arrays of text as lists, which reticulate converts without NumPy's help."""
    if isinstance(value, Mapping):
        return {key: _listed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_listed(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype == object else value
