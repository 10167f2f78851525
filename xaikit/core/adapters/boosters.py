"""XGBoost, LightGBM and CatBoost: their bare boosters, and where their wrappers differ."""

import json
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from xaikit.core.checks import Array
from xaikit.core.model import Model, libraries_of, not_fitted
from xaikit.core.schema import Schema

_LIGHTGBM_CLASSIFIERS = ("binary", "multiclass", "multiclassova")
_CATBOOST_MULTI_LABEL = ("MultiLogloss", "MultiCrossEntropy")
_CATBOOST_CLASSIFIERS = ("Logloss", "CrossEntropy", "MultiClass", "Focal", *_CATBOOST_MULTI_LABEL)


def adapt_bare_booster(model: Any, scale: str, columns: Sequence[Hashable] | None) -> Model | None:
    """The model for a booster without scikit-learn's interface, or None for anything else."""
    libraries, link = libraries_of(model), scale == "link"
    ancestors = {cls.__name__ for cls in type(model).__mro__}
    predict: Callable[[Any], Any]
    if "Booster" in ancestors and "xgboost" in libraries:
        learner = _xgboost_learner(model)
        objective = learner["objective"]["name"]
        if not link:
            _check_probabilities(objective, "multi:softmax")
        classifier = objective.startswith(("binary:", "multi:"))
        linear = learner["gradient_booster"]["name"] == "gblinear"
        predict = partial(_xgboost_linear if linear else _xgboost_trees, model, link)
    elif "Booster" in ancestors and "lightgbm" in libraries:
        # The header is the one place that names the objective for loaded boosters too.
        header = model.model_to_string(num_iteration=1).partition("\nobjective=")[2]
        classifier = header.startswith(_LIGHTGBM_CLASSIFIERS)
        predict = partial(model.predict, raw_score=link)
    elif type(model).__name__ == "CatBoost" and "catboost" in libraries:
        if not model.is_fitted():
            raise not_fitted(model)
        classifier = is_catboost_classifier(model)
        response = partial(model.predict, prediction_type="Probability")
        predict = (
            _catboost_margin(model) if link else response if classifier else wrapper_response(model)
        )
    else:
        return None
    features, n_features = booster_features(model, columns) or (None, None)
    classes = getattr(model, "classes_", None)
    n_labels = booster_labels(model) if classifier else 0
    return Model(
        predict,
        task="classification" if classifier else "regression",
        classes=tuple(classes.tolist())
        if classifier and classes is not None and not n_labels
        else None,
        outputs=tuple((target, 1) for target in range(n_labels)) or None,
        features=features,
        n_features=n_features,
        source=model,
    )


def booster_features(
    model: Any, columns: Sequence[Hashable] | None
) -> tuple[tuple[Hashable, ...] | None, int] | None:
    """A booster's column names, as the data spells them, and their number.

    Boosters store names as text, LightGBM with underscores for spaces, and LightGBM and CatBoost
    make names up for arrays.
    """
    libraries = libraries_of(model)
    if "xgboost" in libraries:
        booster = xgboost_booster(model)
        names, invented = booster.feature_names, None
        if names is None:
            return None, booster.num_features()
    elif "lightgbm" in libraries:
        names = getattr(model, "booster_", model).feature_name()
        invented = [f"Column_{j}" for j in range(len(names))]
    elif "catboost" in libraries:
        names = model.feature_names_
        invented = [str(j) for j in range(len(names))]
    else:
        return None
    spelt = {str(name).replace(" ", "_"): name for name in columns or () if "lightgbm" in libraries}
    spelt |= {str(name): name for name in columns or ()}
    if names == invented and not spelt.keys() >= set(names):
        return None, len(names)
    return tuple(spelt.get(name, name) for name in names), len(names)


def booster_labels(classifier: Any) -> int:
    """How many yes-or-no targets a multi-label booster has; zero for any other model."""
    libraries = libraries_of(classifier)
    if "xgboost" in libraries:
        n_targets = int(_xgboost_learner(classifier)["learner_model_param"]["num_target"])
        return n_targets if n_targets > 1 else 0
    if "catboost" in libraries:
        loss = catboost_loss(classifier)
        return len(classifier.classes_) if loss.startswith(_CATBOOST_MULTI_LABEL) else 0
    return 0


def check_wrapper_probabilities(classifier: Any) -> None:
    """XGBoost's ``predict_proba`` returns margins or labels under some objectives."""
    if "xgboost" in libraries_of(classifier):
        _check_probabilities(_xgboost_learner(classifier)["objective"]["name"])


def wrapper_is_fitted(model: Any) -> bool | None:
    """None for a model from another library."""
    libraries = libraries_of(model)
    if "catboost" in libraries:
        return bool(model.is_fitted())
    if libraries & {"xgboost", "lightgbm"}:
        return bool(model.__sklearn_is_fitted__())
    return None


def wrapper_margin(model: Any) -> Callable[[Any], Any] | None:
    libraries = libraries_of(model)
    if "xgboost" in libraries:
        return partial(model.predict, output_margin=True)
    if "lightgbm" in libraries:
        return partial(model.predict, raw_score=True)
    return _catboost_margin(model) if "catboost" in libraries else None


def wrapper_response(regressor: Any) -> Callable[[Any], Any]:
    """A regressor's prediction. Bare CatBoost would return the logarithm for counts."""
    if type(regressor).__name__ == "CatBoost" and "catboost" in libraries_of(regressor):
        counts = catboost_loss(regressor).startswith(("Poisson", "Tweedie"))
        return partial(regressor.predict, prediction_type="Exponent" if counts else "RawFormulaVal")
    return partial(regressor.predict)


def catboost_loss(model: Any) -> str:
    """Empty for a model that was not trained as one, such as a sum of models."""
    params = json.loads(model.get_metadata().get("params", "{}"))
    return str(params.get("loss_function", {}).get("type", ""))


def is_catboost_classifier(model: Any) -> bool:
    return catboost_loss(model).startswith(_CATBOOST_CLASSIFIERS)


def skipping_frames(model: Model) -> Model:
    """XGBoost and CatBoost take a millisecond per 30 columns to read a frame; none for an array."""
    source, library = model.source, type(model.source).__module__.partition(".")[0]
    if library == "xgboost":
        booster = xgboost_booster(source)
        linear = _xgboost_learner(booster)["gradient_booster"]["name"] == "gblinear"
        takes_numbers = not linear and "c" not in (booster.feature_types or ())
    else:
        kinds = ("cat", "text", "embedding") if library == "catboost" else ()
        others = (getattr(source, f"get_{kind}_feature_indices")() for kind in kinds)
        takes_numbers = library == "catboost" and not any(others)
    if not takes_numbers:
        return model
    return replace(model, predict_encoded=partial(_on_numbers, model.predict))


def _on_numbers(predict: Callable[[Any], Any], schema: Schema, values: Array) -> Any:
    plain = schema.plain_numbers and schema.container.kind == "pandas"
    return predict(values.view() if plain else schema.decode(values))  # CatBoost locks its input


def _catboost_margin(model: Any) -> Callable[[Any], Any]:
    if type(model).__name__ == "CatBoostRanker":
        return partial(model.predict)
    return partial(model.predict, prediction_type="RawFormulaVal")


def _check_probabilities(objective: str, *also_without: str) -> None:
    if objective in ("binary:logitraw", "binary:hinge", *also_without):
        raise ValueError(
            f"A booster with objective {objective} gives no probabilities. "
            "Pass scale='link' to explain its margin."
        )


def xgboost_booster(model: Any) -> Any:
    """The booster inside a wrapper, or a bare one itself."""
    return model.get_booster() if hasattr(model, "get_booster") else model


def _xgboost_learner(model: Any) -> Any:
    return json.loads(xgboost_booster(model).save_config())["learner"]


def _xgboost_trees(booster: Any, link: bool, table: Any) -> Any:
    return booster.inplace_predict(table, predict_type="margin" if link else "value")


def _xgboost_linear(booster: Any, link: bool, table: Any) -> Any:
    matrix = sys.modules["xgboost"].DMatrix(table, enable_categorical=True)
    return booster.predict(matrix, output_margin=link)
