"""scikit-learn estimators and Pipelines, and anything with the same interface."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.adapters.boosters import (
    booster_features,
    booster_labels,
    check_wrapper_probabilities,
    is_catboost_classifier,
    wrapper_is_fitted,
    wrapper_margin,
    wrapper_response,
    xgboost_booster,
)
from xaikit.core.checks import Array, plain
from xaikit.core.model import Model, libraries_of, model_name, no_margin, not_fitted

Predict = Callable[[Any], Any]


def adapt_estimator(estimator: Any, scale: str, columns: Sequence[Hashable] | None) -> Model:
    model = describe_estimator(estimator, columns)
    classes = getattr(estimator, "classes_", None)
    if scale == "link":
        predict = _margin(estimator)
    elif model.task != "classification":
        predict = wrapper_response(estimator)
    elif hasattr(estimator, "predict_proba"):
        check_wrapper_probabilities(unwrap(estimator)[1])
        predict = estimator.predict_proba
    elif hasattr(estimator, "decision_function"):
        raise ValueError(
            f"{_final_name(estimator)} gives a margin but no probabilities. "
            "Pass scale='link' to explain the margin, or calibrate the model."
        )
    else:
        raise ValueError(
            f"{_final_name(estimator)} gives only class labels. Use a model with probabilities, "
            "or pass predict= with a function that returns a score."
        )
    if model.task == "classification" and _per_target(classes):
        return _several_targets(model, predict, classes)
    if model.task == "classification" and (n_labels := _n_labels(unwrap(estimator)[1])):
        outputs = tuple((target, 1) for target in range(n_labels))
        return replace(model, predict=predict, outputs=outputs)
    return replace(model, predict=predict)


def describe_estimator(estimator: Any, columns: Sequence[Hashable] | None = None) -> Model:
    """What a fitted estimator remembers of its inputs and classes."""
    _check_fitted(estimator)
    transforms, final = unwrap(estimator)
    first = transforms[0] if transforms else final
    classes = getattr(estimator, "classes_", None)
    is_classifier = hasattr(estimator, "predict_proba") or (classes is not None and len(classes))
    if "catboost" in libraries_of(final):
        is_classifier = is_catboost_classifier(final)
    if "sklearn" in libraries_of(final):
        from sklearn import base

        is_classifier = base.is_classifier(final) or (
            is_classifier and not base.is_regressor(final)
        )
    names, n_features = _inputs(first, columns)
    # Estimators drop names that are not text, so only text names prove an array was fitted.
    text_names = columns is not None and all(isinstance(name, str) for name in columns)
    remembers = type(first).__module__.startswith(
        ("sklearn.", "xgboost.", "lightgbm.", "catboost.")
    )
    known = is_classifier and classes is not None and not (_per_target(classes) or _n_labels(final))
    regressor = not is_classifier and bool(libraries_of(final) & {"sklearn", "catboost"})
    return Model(
        predict=estimator,
        task="classification" if is_classifier else "regression" if regressor else None,
        classes=tuple(plain(label) for label in classes) if known else None,  # type: ignore[union-attr]
        features=names,
        n_features=n_features,
        takes_array=remembers and text_names and names is None and n_features is not None,
        source=estimator,
    )


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers that run first, and the estimator that predicts from their output."""
    if "sklearn" not in libraries_of(estimator) and not hasattr(estimator, "steps"):
        return [], estimator
    if type(estimator).__name__ == "FrozenEstimator":
        return unwrap(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    if not hasattr(estimator, "steps"):
        return [], estimator
    *before, last = (step for _, step in estimator.steps)
    transforms, final = unwrap(last)
    # Steps without `transform` are placeholders, or resamplers that act only in fitting.
    return [step for step in before if hasattr(step, "transform")] + transforms, final


def rows_per_second(final: Any) -> int:
    """Roughly, for models that predict in one long call of compiled code; else very many."""
    libraries, nanoseconds = libraries_of(final), 1.0
    booster = xgboost_booster(final) if "xgboost" in libraries else final
    if "lightgbm" in libraries and hasattr(trees := getattr(final, "booster_", final), "num_trees"):
        nanoseconds += 40 * trees.num_trees()
    elif "xgboost" in libraries and hasattr(booster, "num_boosted_rounds"):
        nanoseconds += 20 * booster.num_boosted_rounds() * getattr(final, "n_classes_", 1)
    elif "sklearn" in libraries and getattr(final, "_fit_method", "brute") == "brute":
        # Each row is compared with all those kept, which some also hold in memory at once.
        for name in ("support_vectors_", "X_train_", "X_fit_", "_fit_X"):
            n_kept, *width = getattr(vars(final).get(name), "shape", (0,))
            nanoseconds += n_kept * (20 + min([*width, 200]))
    return max(256, int(1e9 / nanoseconds))


def _check_fitted(estimator: Any) -> None:
    fitted = wrapper_is_fitted(estimator)
    if fitted is None and type(estimator).__module__.startswith("sklearn."):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        final = unwrap(estimator)[1]
        if final is not estimator:
            return _check_fitted(final)
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            fitted = False
    if fitted is False:
        raise not_fitted(estimator)
    return None


def _inputs(
    first: Any, columns: Sequence[Hashable] | None
) -> tuple[tuple[Hashable, ...] | None, int | None]:
    if found := booster_features(first, columns):
        return found
    names = getattr(first, "feature_names_in_", None)
    return None if names is None else tuple(names), getattr(first, "n_features_in_", None)


def _margin(estimator: Any) -> Predict:
    transforms, final = unwrap(estimator)
    name, module = type(final).__name__, type(final).__module__
    margin = wrapper_margin(final)
    if margin is None and hasattr(final, "decision_function"):
        if getattr(final, "decision_function_shape", None) == "ovo" and len(final.classes_) > 2:
            raise ValueError(
                f"{name} gives one margin per pair of classes. "
                "Set its decision_function_shape to 'ovr' to get one per class."
            )
        margin = final.decision_function
    elif margin is None and module.startswith("sklearn.linear_model"):
        margin = getattr(final, "_linear_predictor", final.predict)
    elif name == "HistGradientBoostingRegressor":
        margin = final._raw_predict
    elif name in ("GradientBoostingRegressor", "LinearSVR", "SVR", "NuSVR"):
        margin = final.predict
    if margin is None:
        raise no_margin(final)
    return partial(_through, transforms, margin)


def _through(transforms: list[Any], predict: Predict, table: Any) -> Any:
    for step in transforms:
        table = step.transform(table)
    return predict(table)


def _per_target(classes: Any) -> bool:
    return isinstance(classes, list) and bool(classes) and np.ndim(classes[0]) == 1


def _n_labels(final: Any) -> int:
    """How many yes-or-no targets a classifier has that lists them as if they were classes."""
    binarizer = getattr(final, "label_binarizer_", getattr(final, "_label_binarizer", None))
    if getattr(binarizer, "y_type_", None) == "multilabel-indicator":
        return len(final.classes_)
    return booster_labels(final)


def _several_targets(model: Model, predict: Predict, classes: Any) -> Model:
    """Outputs are (target, class): each class of each target, or the second of two."""
    outputs = tuple(
        (target, plain(label))
        for target, labels in enumerate(classes)
        for label in (labels[1:] if len(labels) == 2 else labels)
    )
    return replace(model, predict=partial(_side_by_side, predict), outputs=outputs)


def _side_by_side(predict: Predict, table: Any) -> Array:
    scores = predict(table)
    if not isinstance(scores, list):
        return np.asarray(scores)
    return np.hstack([part[:, 1:] if part.shape[1] == 2 else part for part in scores])


def _final_name(estimator: Any) -> str:
    return model_name(unwrap(estimator)[1])
