"""What xaikit needs to know of a model, whichever library made it."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol, cast, runtime_checkable


@dataclass(frozen=True, eq=False)
class Response:
    """What a model predicts where that is made from a column, and is not the column itself."""

    #: As the user wrote it, such as "log(price)".
    text: str
    #: If the model kept them: its values in fitting, and those of each column that it is made from.
    fitted: Any = None
    raw: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Model:
    """A prediction function on one scale, and what the model says about itself."""

    #: Takes a table. Returns one value per row, or one column per output.
    predict: Callable[[Any], Any]
    #: "regression" or "classification"; None if the model does not say.
    task: str | None = None
    classes: tuple[Hashable, ...] | None = None
    #: Names of the outputs, where they are neither ``classes`` nor the columns of ``y``.
    outputs: tuple[Hashable, ...] | None = None
    #: Columns that it was fitted on, in order, if it remembers their names.
    features: tuple[Hashable, ...] | None = None
    n_features: int | None = None
    #: Columns of the data that are not inputs, such as a formula's response.
    ignored: tuple[Hashable, ...] = ()
    #: Whether it was fitted on an array, and so takes one.
    takes_array: bool = False
    #: The fitted object, for routes that read its structure. None for a black box.
    source: Any = None
    #: ``predict`` from a schema and encoded rows, for a model that needs no decoded table.
    predict_encoded: Callable[[Any, Any], Any] | None = None
    response: Response | None = None
    #: Whether nothing can change it, so that there is no need to watch for that.
    immutable: bool = False


@runtime_checkable
class ModelProvider(Protocol):
    """The way in for any other kind of model."""

    def as_xaikit_model(self, scale: str) -> Model: ...


def no_margin(model: Any) -> ValueError:
    return ValueError(
        f"scale='link' explains a model's own margin, and {model_name(model)} has none. "
        "Leave scale at 'response', or pass the margin function as predict=."
    )


def not_fitted(model: Any) -> ValueError:
    return ValueError(f"This {model_name(model)} is not fitted. Call its fit method first.")


def model_name(model: Any) -> str:
    name = getattr(model, "__name__", type(model).__name__)
    return "function" if name == "<lambda>" else str(name)


def libraries_of(model: Any) -> frozenset[str]:
    """Top-level packages of the model's class and its ancestors, found without importing any."""
    return _libraries(cast(Any, type(model)))


@functools.lru_cache(256)
def _libraries(kind: type) -> frozenset[str]:
    return frozenset(cls.__module__.partition(".")[0] for cls in kind.__mro__)


class UnreadableError(ValueError):
    """The model's structure cannot be read exactly. The message says why."""
