"""Saved models. Only a file that is named as a pickle or an RDS file can run code."""

import importlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import joblib

import r_bridge

PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
COMPRESSED = (".gz", ".bz2", ".xz", ".lzma", ".z")
#: Plain data that skops does not know, and that nearly every Pipeline holds.
HARMLESS = ("numpy.dtype", "sklearn.compose._column_transformer.make_column_selector")
KINDS = "skops, joblib, pickle (.pkl), XGBoost (.json, .ubj), LightGBM (.txt), CatBoost (.cbm), RDS"


def read_model(path: Path, *, trust: Collection[str] = ()) -> Any:
    """``trust`` names types that a skops file may hold."""
    suffix = path.suffix.lower()
    if suffix == ".rds":
        return r_bridge.read_rds(path)
    if suffix in COMPRESSED:
        suffix = path.with_suffix("").suffix.lower()
    try:
        if suffix == ".skops":
            return _skops(path, trust)
        return joblib.load(path) if suffix in PICKLES else _booster(path)
    except _RefusedError:
        raise
    except ModuleNotFoundError as error:
        raise ValueError(
            f"{path} needs the module {error.name!r}. Install it, or if it is your own, put its "
            "folder on PYTHONPATH."
        ) from error
    except Exception as error:  # each format fails in its own ways
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        if "__main__" in cause:
            raise ValueError(
                f"{path} needs code from the script that saved it ({cause}). Move that code to a "
                "module, or save the model with cloudpickle."
            ) from error
        raise ValueError(
            f"{path} is damaged, is not a model, or needs other library versions ({cause})."
        ) from error


class _RefusedError(ValueError):
    """The file may be sound, but is not opened."""


def _skops(path: Path, trust: Collection[str]) -> Any:
    import skops.io  # slow to load

    types = skops.io.get_untrusted_types(file=path)
    if strangers := [name for name in types if name not in (*HARMLESS, *trust)]:
        raise _RefusedError(
            f"{path} holds types that skops cannot vouch for. If you trust the file, add: "
            + " ".join(f"--trust {name}" for name in strangers)
        )
    return skops.io.load(path, trusted=types)


def _booster(path: Path) -> Any:
    """Boosters' files are often named .model or .bin, so their first bytes tell them apart."""
    content = path.read_bytes()
    if content.startswith(b"tree"):
        return importlib.import_module("lightgbm").Booster(model_str=path.read_text("utf-8"))
    if content.startswith(b"CBM1"):
        return importlib.import_module("catboost").CatBoost().load_model(blob=content)
    if content.startswith(b"{") and b'"model_info"' in content:
        return importlib.import_module("catboost").CatBoost().load_model(str(path), "json")
    if content.startswith(b"{") and b"learner" in content:
        return _xgboost(bytearray(content))
    raise _RefusedError(
        f"{path} is not a model file that xaikit reads. The model comes first, then the data. "
        f"Models can be: {KINDS}."
    )


def _xgboost(content: bytearray) -> Any:
    """The class that saved the model: after early stopping, a wrapper uses fewer trees."""
    xgboost = importlib.import_module("xgboost")
    booster = xgboost.Booster(model_file=content)
    saved_by = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if saved_by not in ("classifier", "regressor"):
        return booster
    wrapper = getattr(xgboost, f"XGB{saved_by.title()}")()
    wrapper.load_model(content)
    return wrapper
