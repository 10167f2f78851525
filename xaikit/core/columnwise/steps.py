"""Which of the user's columns each output of a fitted transformer depends on, and how.

Classes are known by name, so nothing is imported, and a subclass, which may override
anything, is unknown.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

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


#: Takes rows × columns of numbers, and a constant for each column.
Operation = Callable[[Array, Array], Array]


class Output(NamedTuple):
    """A column on its way through the steps."""

    owner: int
    #: The operations and constants that make it from its owner's number; None if others do.
    arithmetic: tuple[tuple[Operation, float], ...] | None


def impute(x: Array, fill: Array) -> Array:
    return np.where(np.isnan(x), fill, x)


def _indicate(x: Array, _: Array) -> Array:
    return np.isnan(x).astype(float)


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


def trace(step: Any, inputs: list[Output], slow: set[int]) -> list[Output]:
    """The step's outputs, given its inputs.

    ``slow`` collects the columns that pass through a step which takes time, such as an encoder.
    """
    if isinstance(step, str):
        return inputs if step == "passthrough" else []
    name = sklearn_name(step)
    if name == "FrozenEstimator":
        return trace(step.estimator, inputs, slow)
    if name == "Pipeline":
        for part in _acting(step.steps):
            inputs = trace(part, inputs, slow)
        return inputs
    if name in ("ColumnTransformer", "FeatureUnion"):
        outputs = []
        for label, part, own in _branches(step, inputs):
            weight = (step.transformer_weights or {}).get(label)
            made = trace(part, own, slow)
            outputs += made if weight is None else _then(made, np.multiply, weight)
        return outputs
    if name not in _CHEAP:
        slow.update(column.owner for column in inputs)
    if (computed := _arithmetic(step, name, inputs)) is not None:
        return computed
    owner = _owners(step, name, np.array([column.owner for column in inputs], int))
    shared = {j: Output(j, None) for j in set(owner.tolist())}
    return [shared[j] for j in owner.tolist()]


def _acting(steps: list[tuple[str, Any]]) -> list[Any]:
    # Steps without `transform` are placeholders, or resamplers that act only in fitting.
    return [step for _, step in steps if hasattr(step, "transform")]


def _branches(step: Any, inputs: list[Output]) -> Iterator[tuple[str, Any, list[Output]]]:
    if type(step).__name__ == "FeatureUnion":
        yield from ((label, part, inputs) for label, part in step.transformer_list)
        return
    for label, part, _ in step.transformers_:
        if len(at := step._transformer_to_input_indices[label]):
            yield label, part, [inputs[k] for k in at]


def _arithmetic(step: Any, name: str | None, x: list[Output]) -> list[Output] | None:
    """The outputs of a step that only selects, imputes or scales; None for any other."""
    if name in _SELECTORS:
        return [x[k] for k in step.get_support(indices=True)]
    match name:
        case "FunctionTransformer" if step.func is None and not step.validate:
            return x
        case "StandardScaler":
            x = _then(x, np.subtract, step.mean_) if step.with_mean else x
            return _then(x, np.divide, step.scale_) if step.with_std else x
        case "RobustScaler":
            x = _then(x, np.subtract, step.center_) if step.with_centering else x
            return _then(x, np.divide, step.scale_) if step.with_scaling else x
        case "MinMaxScaler" if not step.clip:
            return _then(_then(x, np.multiply, step.scale_), np.add, step.min_)
        case "MaxAbsScaler" if not getattr(step, "clip", False):
            return _then(x, np.divide, step.scale_)
        case "SimpleImputer":
            filled, flags = _then(x, impute, step.statistics_), _then(x, _indicate, 0)
            # A column that had no values in fitting is dropped; its statistic is NaN.
            kept = np.flatnonzero(step.keep_empty_features | (step.statistics_ == step.statistics_))
            flagged = step.indicator_.features_ if step.add_indicator else ()
            outputs = [filled[k] for k in kept] + [flags[k] for k in flagged]
            return (
                outputs if step.missing_values is np.nan else [Output(j, None) for j, _ in outputs]
            )
    return None


def _then(inputs: list[Output], operation: Operation, constants: Any) -> list[Output]:
    each = np.broadcast_to(constants, len(inputs)).tolist()
    return [
        Output(owner, None if before is None else (*before, (operation, constant)))
        for (owner, before), constant in zip(inputs, each, strict=True)
    ]


def _owners(step: Any, name: str | None, owner: Array) -> Array:
    if name in _ONE_TO_ONE:
        return owner
    match name:
        case "FunctionTransformer":
            _check_element_wise(step)
            return owner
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
