"""Fit a model in R, or bring one in from a file or a live session; and R's tables."""

import os
import sys
import tempfile
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from r_bridge.models import RModel, Stored, named_frame
from r_bridge.session import call
from r_bridge.tables import r_label, read_table, table_parts, texts
from xaikit.core.checks import check_option, plain, unknown
from xaikit.core.randomness import resolve_seed


def fit(
    code: str,
    *,
    data: Any = None,
    seed: Any = None,
    predict: str | None = None,
    target: Hashable = None,
) -> RModel:
    """Run R code whose last value is a fitted model.

    Parameters
    ----------
    code
        R source, such as ``"ranger(price ~ ., data)"``. It may call ``rpart``, ``randomForest``
        and ``ranger`` without ``library``.
    data
        A table, which the code sees as ``data``. Text becomes factors; categories keep their
        levels and order; missing values become ``NA``.
    seed
        For ``set.seed``. Left out, a fresh one is drawn, and kept as the model's ``seed``.
    predict
        For any model but those of lm, glm, rpart, randomForest and ranger: R source that turns
        ``model`` and ``newdata`` into numbers, such as ``"predict(model, newdata, type = 'raw')"``.
    target
        With ``predict``, for a model that has no formula: the column of ``data`` that it predicts,
        which is then left out of ``newdata``.
    """
    if not isinstance(code, str):
        raise TypeError(f"code must be R source as a string, not a {type(code).__name__}.")
    seed = resolve_seed(seed)
    model = _model_from(
        "fit_model", data, predict, target, code=code, seed=seed % 2**31, folder=str(Path.cwd())
    )
    return replace(model, seed=seed)


def read_rds(
    path: str | os.PathLike[str],
    *,
    predict: str | None = None,
    data: Any = None,
    target: Hashable = None,
    packages: str | Iterable[str] = (),
) -> RModel:
    """Read a model, a DALEX explainer or an iml Predictor that ``saveRDS`` wrote.

    Like a pickle, an RDS file can run code. Read only files that you trust.

    Parameters
    ----------
    predict, target
        As in :func:`fit`.
    data
        With ``predict``: the table that the model was fitted on, or some of it with all its
        levels. It shows the column types, and what ``predict`` returns.
    packages
        R packages to attach first, such as the model's own, or ``"splines"`` for its formula.
    """
    return _read(_existing(path), predict, data, target, packages, ())


def from_rpy2(
    model: Any,
    *,
    predict: str | None = None,
    data: Any = None,
    target: Hashable = None,
    packages: str | Iterable[str] = (),
) -> RModel:
    """Copy a model from your own rpy2 session to the worker. Options are as in :func:`read_rds`.

    As with ``saveRDS``, functions in that session's global environment are not copied.
    """
    rinterface = sys.modules.get("rpy2.rinterface")
    if rinterface is None or not isinstance(model, rinterface.Sexp):
        raise TypeError(f"from_rpy2 takes an rpy2 object, not a {type(model).__name__}.")
    base = rinterface.baseenv
    with scratch_file() as path:
        base["saveRDS"](model, str(path), compress=False)
        return _read(str(path), predict, data, target, packages, list(base[".packages"]()))


def dataset(name: str, package: str = "datasets") -> pd.DataFrame:
    """A table that ships with an R package, such as ``dataset("titanic", "DALEX")``.

    Factors become categories, and R's row names the index.
    """
    found = call("package_table", name=name, package=package)
    if "known" in found:
        raise unknown(f"data set of {package}:", name, found["known"])
    return read_table(found)


def read_rds_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a data frame that ``saveRDS`` wrote, with its types kept as in :func:`dataset`."""
    return read_table(call("read_saved_table", path=_existing(path)))


def _read(
    path: str,
    predict: str | None,
    data: Any,
    target: Hashable,
    needed: str | Iterable[str],
    attached: Iterable[str],
) -> RModel:
    if data is not None and predict is None:
        raise ValueError("data= goes with predict=. Pass the data to Explainer(model, X, y).")
    packages = {"needed": texts(needed), "attached": texts(attached)}
    lists = {name: np.array(names, dtype=object) for name, names in packages.items()}
    return _model_from("read_model", data, predict, target, path=path, **lists)


def _model_from(
    function: str, data: Any, predict: str | None, target: Hashable, **arguments: Any
) -> RModel:
    if predict is not None and not isinstance(predict, str):
        raise TypeError('predict must be R source as a string, such as "predict(model, newdata)".')
    frame = None if data is None else named_frame(data, "data")
    if target is not None:
        if frame is None or predict is None:
            raise ValueError("target= names a column of data=, and goes with predict=.")
        check_option("target", target, frame.columns)
    arguments["target"] = None if target is None else r_label(target)
    parts = None if frame is None else table_parts(frame)
    with scratch_file() as path:
        key = uuid.uuid4().hex
        summary = call(function, data=parts, predict=predict, key=key, to=str(path), **arguments)
        model = RModel.of(Stored(key, path.read_bytes()), summary)
    return model if frame is None or model.X is not None else _in_terms_of(frame, model)


def _in_terms_of(frame: pd.DataFrame, model: RModel) -> RModel:
    """Names and classes as the user's table has them, where R made text of them."""
    names = {r_label(name): name for name in frame.columns}
    features = model.features and tuple(names.get(str(name), name) for name in model.features)
    response = tuple(names.get(str(name), name) for name in model.response)
    classes = model.classes
    if classes and len(response) == 1 and response[0] in frame:
        labels = {r_label(plain(value)): plain(value) for value in frame[response[0]].unique()}
        labels |= {str(int(v)): v for v in labels.values() if isinstance(v, bool)}
        classes = tuple(labels.get(r_label(label), label) for label in classes)
    return replace(model, features=features, response=response, classes=classes)


def _existing(path: str | os.PathLike[str]) -> str:
    file = Path(path).expanduser().absolute()
    file.open("rb").close()  # Python's own error says what is wrong with the path
    return str(file)


@contextmanager
def scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="xaikit-") as folder:
        yield Path(folder) / "model.rds"
