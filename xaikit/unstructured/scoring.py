"""A model of texts or images: what it is, what it explains, and checked calls of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xaikit.core.adapters import adapt
from xaikit.core.adapters.estimators import unwrap
from xaikit.core.adapters.torch_modules import is_torch, to_numpy
from xaikit.core.checks import Array, check_option, listing
from xaikit.core.model import Model, libraries_of, model_name
from xaikit.core.outputs import Outputs, resolve_outputs
from xaikit.core.provenance import library_versions
from xaikit.core.result import Subject
from xaikit.unstructured.choosing import chosen_outputs, class_names
from xaikit.unstructured.hugging_face import adapt_pipeline


@dataclass(frozen=True, eq=False)
class Scorer:
    model: Model
    outputs: Outputs
    subject: Subject
    #: The explained outputs for the unaltered text or image.
    prediction: Array
    versions: dict[str, str]

    @classmethod
    def of(
        cls,
        predict: Any,
        whole: Any,
        *,
        classes: Any,
        output: Any,
        top: int | None,
        scale: str,
        label: str | None,
    ) -> Scorer:
        """``whole`` is a batch of one: the unaltered text or image."""
        check_option("scale", scale, ("response", "link"))
        if getattr(predict, "__name__", "") == "predict_proba":
            owner = getattr(predict, "__self__", None)
            predict = owner if hasattr(owner, "classes_") else predict
        model = _adapt(predict, scale)
        scores = _checked(model.predict, whole, None)
        shares = scores.size > 1 and (scores >= 0).all() and abs(scores.sum() - 1) < 1e-3
        task = "classification" if model.task is None and shares and scale == "response" else None
        outputs = resolve_outputs(
            model, scores, None, task=task, classes=class_names(classes), output=None, scale=scale
        )
        every = replace(outputs, chosen=tuple(range(len(outputs.names)))).pick(scores)
        if (chosen := chosen_outputs(outputs.names, every, output, top)) is not None:
            outputs = replace(outputs, chosen=tuple(chosen[0].tolist()))
        final = unwrap(predict)[1]
        network = getattr(final, "model", None)
        name = model_name(network if is_torch(network) else final) if label is None else str(label)
        names = tuple(outputs.names[k] for k in outputs.chosen)
        versions = library_versions(libraries_of(final) | libraries_of(network))
        subject = Subject(name, names, scale, outputs.task)
        return cls(model, outputs, subject, outputs.pick(scores)[0], versions)

    def __call__(self, batch: Any) -> Array:
        return self.outputs.pick(_checked(self.model.predict, batch, self.outputs.width))


def _adapt(predict: Any, scale: str) -> Model:
    if is_torch(predict):
        raise TypeError(
            f"{model_name(predict)} takes tensors that only you know how to make. Pass a function "
            "that prepares a batch, calls the module and returns its scores."
        )
    if "transformers" in libraries_of(predict):
        return adapt_pipeline(predict, scale)
    if hasattr(predict, "fit") or isinstance(predict, type):
        return adapt(predict, None, scale, None)
    if not callable(predict):
        raise TypeError(
            f"The first argument must be a model or a function, not a {type(predict).__name__}."
        )
    return Model(predict)


def _checked(predict: Callable[[Any], Any], batch: Any, width: int | None) -> Array:
    size = len(batch) if isinstance(batch, list) else batch.shape[0]
    returned = predict(batch)
    scores = to_numpy(returned) if is_torch(returned, "Tensor") else np.asarray(returned)
    if scores.dtype.kind not in "biuf":
        raise ValueError(
            f"The model must return scores such as probabilities, not {listing(scores.flat[:2])}."
        )
    scores = scores.reshape(1, -1) if size == 1 and scores.ndim < 2 else scores
    fits = scores.ndim in (1, 2) and len(scores) == size and scores.size
    if not fits or width not in (None, scores.size // size):
        raise ValueError(
            f"The model returned shape {scores.shape} for a batch of {size}. It must return one "
            "value for each item, or always the same number of columns."
        )
    scores = scores.astype(float).reshape(size, -1)
    for bad in np.flatnonzero(~np.isfinite(scores).all(axis=1)):
        which = f"the text {batch[bad]!r:.80}" if isinstance(batch, list) else "an altered input"
        raise ValueError(
            f"The model returned NaN or infinity for {which}. It must give a score whichever "
            "parts are hidden, even all of them."
        )
    return scores
