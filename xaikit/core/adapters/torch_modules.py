"""PyTorch modules: calling one without leaving a trace, and as a model of a table."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing
from xaikit.core.containers import to_pandas
from xaikit.core.model import Model, model_name

# One thread must not restore training mode while another is still predicting.
_SWITCH = threading.RLock()


def is_torch(value: Any, kind: str = "Module") -> bool:
    """Whether this is a Module or a Tensor. Whoever holds one has imported PyTorch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(
        value, torch.nn.Module if kind == "Module" else torch.Tensor
    )


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Dropout off and batch statistics fixed; afterwards each layer has its own mode again."""
    with _SWITCH:
        training = [layer for layer in module.modules() if layer.training]
        try:
            for layer in training:
                layer.training = False
            yield
        finally:
            for layer in training:
                layer.training = True


def placement(module: Any) -> dict[str, Any]:
    """The device and floating-point type of the module's weights, if it has any."""
    tensors = (t for source in (module.parameters, module.buffers) for t in source())
    first = next((t for t in tensors if t.is_floating_point()), None)
    return {} if first is None else {"device": first.device, "dtype": first.dtype}


def scores_of(module: Any, returned: Any) -> Any:
    """The tensor of scores in what a module returned."""
    scores = getattr(returned, "logits", returned)
    if not is_torch(scores, "Tensor"):
        raise ValueError(
            f"{model_name(module)} returned a {type(returned).__name__}. Wrap it in a module "
            "that returns one tensor, with a value or a row of values for each input."
        )
    return scores


def to_numpy(tensor: Any) -> Array:
    narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
    array: Array = (tensor.float() if narrow else tensor).numpy(force=True)
    return array


def adapt_torch(module: Any, scale: str) -> Model:
    """A module does not say what its output is, so ``scale`` is taken at the user's word."""
    nn = sys.modules["torch"].nn
    squashing = nn.Sigmoid | nn.Softmax | nn.LogSoftmax
    if scale == "link" and type(module) is nn.Sequential and isinstance(module[-1], squashing):
        module = module[:-1]
    return Model(partial(_predict, module))


def _predict(module: Any, table: Any) -> Array:
    import torch

    rows = torch.from_numpy(table_numbers(table)).to(**placement(module))
    with evaluating(module), torch.no_grad():
        return to_numpy(scores_of(module, module(rows)))


def table_numbers(table: Any) -> Array:
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.array(table, np.float32 if table.dtype == np.float32 else float, order="C")
    frame = to_pandas(table, "X").infer_objects()
    if others := [c for c, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise ValueError(
            f"A PyTorch module takes numbers, and these columns hold none: {listing(others)}. "
            "Pass predict= with a function that encodes the table and calls the module."
        )
    return np.array(frame.to_numpy(float, na_value=np.nan), order="C")
