"""What a fitted model remembers of its columns: which are numbers, and the labels of the rest."""

import itertools
import json
import re
import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from r_bridge.models import RModel
from xaikit.core.adapters.boosters import xgboost_booster
from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import plain
from xaikit.core.model import libraries_of

_TAKE_NUMBERS = tuple(
    f"sklearn.{module}"
    for module in (
        "decomposition", "discriminant_analysis", "ensemble._forest", "ensemble._gb",
        "gaussian_process", "impute._iterative", "impute._knn", "linear_model", "naive_bayes",
        "neighbors", "neural_network", "preprocessing._data", "preprocessing._discretization",
        "preprocessing._polynomial", "svm", "tree",
    )
)  # fmt: skip
_R_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]\d+)?")


@dataclass(frozen=True)
class Expected:
    """``kind`` is "number", "text", or "any" where the cells must decide."""

    kind: str = "any"
    levels: tuple[Any, ...] = ()
    #: Whether the model needs labels in pandas' category dtype.
    category: bool = False
    #: Older XGBoost joins labels as bytes, and cuts them by characters. That cannot be read back
    #: unless they are ASCII, and it matches only the same labels in the same order.
    garbled: tuple[bytes, tuple[int, ...]] | None = None

    def matches(self, labels: Sequence[str]) -> bool:
        ends = (0, *itertools.accumulate(map(len, labels)))
        return self.garbled in (None, ("".join(labels).encode()[: ends[-1]], ends))

    @classmethod
    def of_levels(cls, levels: Iterable[Any], *, category: bool = False) -> "Expected":
        known = tuple(map(plain, levels))
        present = [level for level in known if not pd.isna(level)]
        if any(isinstance(level, str) for level in present):
            return cls("text", known, category)
        numbers = bool(present) and all(isinstance(level, int | float) for level in present)
        return cls("number" if numbers else "any", known, category)


NUMBER = Expected("number")
Found = dict[Hashable, Expected]
#: For each input of a step, the data's column that arrives there unchanged, or else None.
Origins = list[Hashable]


def expectations(model: Any, features: Sequence[Hashable]) -> Found:
    """An expectation for each of the model's columns."""
    found: Found = {}
    if (frame := formula_data(model)) is not None:
        for name, column in frame.items():
            if column.dtype.kind in "iufO":
                labels = column.dtype.kind == "O"
                found[name] = Expected.of_levels(column.unique()) if labels else NUMBER
    elif isinstance(model, RModel):
        # R matches numbers to its levels by value, however it wrote them.
        for name, levels in model.levels.items():
            if not all(map(_R_NUMBER.fullmatch, levels)):
                found[name] = Expected.of_levels(levels)
    else:
        _follow(model, list(features), found)
    return {name: found.get(name, Expected()) for name in features}


def formula_data(model: Any) -> pd.DataFrame | None:
    """The columns on the right of a statsmodels formula, as they were in fitting."""
    inner = getattr(model, "model", None) if "statsmodels" in libraries_of(model) else None
    frame = getattr(getattr(inner, "data", None), "frame", None)
    if inner is None or not isinstance(frame, pd.DataFrame):
        return None
    right = str(inner.formula).partition("~")[2]
    quoted = [a or b for a, b in re.findall(r"""Q\(["'](.+?)["']\)|`(.+?)`""", right)]
    bare = re.findall(r"\b(?<!\.)\w+\b(?!\()", re.sub(r"""(["'`]).*?\1""", "", right))
    return frame[[name for name in frame.columns if name in quoted + bare]]


def _follow(step: Any, origins: Origins, found: Found) -> Origins:
    """Note what the step takes. Returns its outputs' origins, or nothing if it changes them."""
    name, libraries = type(step).__name__, libraries_of(step)
    takes: Sequence[Expected] = ()
    if step is None or isinstance(step, str) or getattr(step, "func", True) is None:
        return origins
    transforms, final = unwrap(step)
    if final is not step:
        for part in (*transforms, final):
            origins = origins and _follow(part, origins, found)
        return origins
    if hasattr(step, "transformers_") and hasattr(step, "output_indices_"):
        return _follow_columns(step, origins, found)
    if name == "SimpleImputer" and step.strategy not in ("mean", "median"):
        return origins if len(step.get_feature_names_out()) == len(origins) else []
    if hasattr(step, "categories_"):
        takes = [Expected.of_levels(levels) for levels in step.categories_]
    elif _takes_numbers(step):
        takes = [NUMBER] * len(origins)
    elif "xgboost" in libraries:
        takes = _xgboost(xgboost_booster(step))
    elif "lightgbm" in libraries:
        takes = _lightgbm(getattr(step, "booster_", step))
    elif "catboost" in libraries:
        text = {*step.get_cat_feature_indices(), *step.get_text_feature_indices()}
        takes = [Expected("text") if j in text else NUMBER for j in range(len(origins))]
    else:
        for inner in _members(step):
            _follow(inner, origins, found)
    for origin, expected in zip(origins, takes, strict=False):
        if expected.levels or origin not in found:
            found[origin] = expected
    return []


def _takes_numbers(step: Any) -> bool:
    kind = type(step)
    if kind.__name__.startswith("HistGradientBoosting"):
        return step.is_categorical_ is None
    return kind.__name__ == "SimpleImputer" or kind.__module__.startswith(_TAKE_NUMBERS)


def _follow_columns(step: Any, origins: Origins, found: Found) -> Origins:
    inputs = pd.Series(origins, getattr(step, "feature_names_in_", None), dtype=object)
    outputs: Origins = []
    for name, part, columns in step.transformers_:
        if width := step.output_indices_[name].stop - step.output_indices_[name].start:
            keys = [columns.start, columns.stop] if isinstance(columns, slice) else columns
            by_name = any(isinstance(key, str) for key in np.ravel(keys).tolist())
            chosen = (inputs.loc if by_name else inputs.iloc)[columns]
            kept = _follow(part, np.ravel(chosen).tolist(), found)
            outputs += kept if len(kept) == width else [None] * width
    return outputs


def _members(step: Any) -> list[Any]:
    """The fitted models inside a wrapper that hands them its rows as they are."""
    if hasattr(step, "calibrated_classifiers_"):
        return [step.calibrated_classifiers_[0].estimator]
    if type(step).__name__.startswith(("Voting", "Stacking", "OneVs", "MultiOutput")):
        return list(step.estimators_)
    inner = (getattr(step, name, None) for name in ("regressor_", "estimator_", "_preprocessor"))
    return [] if hasattr(step, "estimators_") else [one for one in inner if one is not None]


def _xgboost(booster: Any) -> list[Expected]:
    """Without remembered categories, a booster knows only their codes."""
    takes = [NUMBER] * booster.num_features()
    if "c" in (booster.feature_types or ()):
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
        stored = model.get("gbtree", model)["model"].get("cats", {}).get("enc", ())
        for j, column in enumerate(stored):
            if column.get("offsets"):
                takes[j] = _xgboost_labels(column)
            elif column.get("values"):
                takes[j] = Expected.of_levels(column["values"], category=True)
    return takes


def _xgboost_labels(stored: dict[str, list[int]]) -> Expected:
    text = bytes(value % 256 for value in stored.get("utf8_bytes") or stored["values"])
    levels = [text[a:b].decode(errors="replace") for a, b in itertools.pairwise(stored["offsets"])]
    # Release 3.4 cuts by bytes, but a model from an older one keeps its broken characters.
    release = tuple(map(int, sys.modules["xgboost"].__version__.split(".")[:2]))
    if not text.isascii() and (release < (3, 4) or "\ufffd" in "".join(levels)):
        return Expected("text", category=True, garbled=(text, tuple(stored["offsets"])))
    return Expected.of_levels(levels, category=True)


def _lightgbm(booster: Any) -> list[Expected]:
    takes, remembered = [NUMBER] * booster.num_feature(), booster.pandas_categorical or []
    listed = re.search(r"\[categorical_feature: (.*)\]", booster.model_to_string(num_iteration=1))
    columns = sorted(map(int, re.findall(r"\d+", listed[1]))) if listed else []
    if len(columns) != len(remembered):  # ordered categories are remembered, but not listed
        return [Expected(category=True)] * len(takes) if remembered else takes
    for j, levels in zip(columns, remembered, strict=True):
        takes[j] = Expected.of_levels(levels, category=True)
    return takes
