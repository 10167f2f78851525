"""Which of the user's columns each output of a fitted transformer depends on.

Classes are known by name, so nothing is imported, and a subclass, which may override
anything, is unknown.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.model import UnreadableError

#: The owner of an output that depends on no column.
NOBODY = -1

_SCALERS = {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"}
_SELECTORS = {
    "GenericUnivariateSelect",
    "RFE",
    "RFECV",
    "SelectFdr",
    "SelectFpr",
    "SelectFromModel",
    "SelectFwe",
    "SelectKBest",
    "SelectPercentile",
    "SequentialFeatureSelector",
    "VarianceThreshold",
}
_ONE_TO_ONE = _SCALERS | {"OrdinalEncoder", "PowerTransformer", "QuantileTransformer"}
#: Steps that take only a few operations a cell.
_CHEAP = _SCALERS | _SELECTORS | {"SimpleImputer", "MissingIndicator", "FunctionTransformer"}
_SEARCHES = {"GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"}


def sklearn_name(step: Any) -> str | None:
    """The class's name if it is scikit-learn's own, and None for anything else."""
    kind = type(step)
    own = kind.__module__.startswith("sklearn.")
    if own or (kind.__module__, kind.__name__) == ("imblearn.pipeline", "Pipeline"):
        return kind.__name__
    return None


def take_apart(model: Any) -> tuple[list[Any], Any]:
    """The transformers and the last estimator, looking only inside wrappers that add nothing."""
    name = sklearn_name(model)
    if name == "FrozenEstimator":
        return take_apart(model.estimator)
    if name in _SEARCHES:
        return take_apart(model.best_estimator_)
    if name != "Pipeline":
        return [], model
    steps, final = take_apart(model.steps[-1][1])
    return _acting(model.steps[:-1]) + steps, final


def trace(step: Any, owner: Array, slow: set[int]) -> Array:
    """The owner of each output, given that of each input.

    ``slow`` collects the columns that pass through a step which takes time, such as an encoder.
    """
    if isinstance(step, str):
        return owner if step == "passthrough" else owner[:0]
    name = sklearn_name(step)
    if name == "FrozenEstimator":
        return trace(step.estimator, owner, slow)
    if name == "Pipeline":
        for part in _acting(step.steps):
            owner = trace(part, owner, slow)
        return owner
    if name in ("ColumnTransformer", "FeatureUnion"):
        parts = [trace(part, inputs, slow) for part, inputs in _branches(step, owner)]
        return np.concatenate([owner[:0], *parts])
    if name not in _CHEAP:
        slow.update(owner.tolist())
    return _trace_single(step, name, owner)


def _acting(steps: list[tuple[str, Any]]) -> list[Any]:
    # Steps without `transform` are placeholders, or resamplers that act only in fitting.
    return [step for _, step in steps if hasattr(step, "transform")]


def _branches(step: Any, owner: Array) -> Iterator[tuple[Any, Array]]:
    if type(step).__name__ == "FeatureUnion":
        yield from ((part, owner) for _, part in step.transformer_list)
        return
    for label, part, _ in step.transformers_:
        if len(inputs := step._transformer_to_input_indices[label]):
            yield part, owner[inputs]


def _trace_single(step: Any, name: str | None, owner: Array) -> Array:
    if name in _ONE_TO_ONE:
        return owner
    if name in _SELECTORS:
        return owner.compress(step.get_support())
    match name:
        case "FunctionTransformer":
            _check_element_wise(step)
            return owner
        case "SimpleImputer":
            # A column that had no values in fitting is dropped; its statistic is NaN.
            kept = owner[step.keep_empty_features | (step.statistics_ == step.statistics_)]
            return np.append(
                kept, owner[step.indicator_.features_] if step.add_indicator else kept[:0]
            )
        case "MissingIndicator":
            return np.asarray(owner[step.features_])
        case "OneHotEncoder":
            return owner.repeat(step._n_features_outs)
        case "KBinsDiscretizer":
            return owner if step.encode == "ordinal" else owner.repeat(step.n_bins_)
        case "TargetEncoder":
            return owner.repeat(len(step.encodings_) // len(owner))
        case "SplineTransformer":
            return owner.repeat(step.n_features_out_ // len(owner))
        case "PolynomialFeatures":
            return np.array([_sole(step, owner[powers > 0]) for powers in step.powers_])
        # The rest mix their inputs, which does no harm if all come from one column.
        case "CountVectorizer" | "TfidfVectorizer":
            return np.full(len(step.vocabulary_), _sole(step, owner))
        case "Normalizer" | "TfidfTransformer":
            return np.full(len(owner), _sole(step, owner))
        case "PCA" | "TruncatedSVD":
            return np.full(len(step.components_), _sole(step, owner))
    raise UnreadableError(
        f"The Pipeline's {type(step).__name__} step is not known to work column by column."
    )


def _sole(step: Any, inputs: Array) -> int:
    owners = set(inputs.tolist()) - {NOBODY}
    if len(owners) > 1:
        raise UnreadableError(f"The Pipeline's {type(step).__name__} step mixes columns.")
    return int(owners.pop()) if owners else NOBODY


def _check_element_wise(step: Any) -> None:
    function = step.func
    is_ufunc = isinstance(function, np.ufunc) and (function.nin, function.nout) == (1, 1)
    if function is not None and not (is_ufunc and function.signature is None and not step.kw_args):
        raise UnreadableError(
            "The Pipeline's FunctionTransformer step may mix columns: "
            f"{getattr(function, '__name__', 'its function')} is not a NumPy ufunc."
        )
