"""What users pass with a module: arrays, tensors or tables."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.adapters.torch_modules import is_torch, placement, table_numbers
from xaikit.core.schema import pick_columns


@dataclass(frozen=True, eq=False)
class Inputs:
    """A copy of the inputs and then the background, on the module's device and in its type."""

    joined: Any
    labels: pd.Index
    columns: tuple[Hashable, ...] | None

    @classmethod
    def of(cls, module: Any, inputs: Any, background: Any, layered: bool) -> Inputs:
        import torch

        table = inputs if isinstance(inputs, pd.DataFrame) else None
        if table is not None and isinstance(background, pd.DataFrame):
            if set(background.columns) == set(table.columns):
                _check_same_order(table, background)
            background = pick_columns(background, table.columns.tolist(), "background")
        x = _tensor(inputs, "inputs")
        b = torch.zeros_like(x[:1]) if background is None else _tensor(background, "background")
        b = b[None] if b.shape == x.shape[1:] else b
        if b.shape[1:] != x.shape[1:]:
            raise ValueError(
                f"inputs has shape {tuple(x.shape)} and background {tuple(b.shape)}. Both must be "
                "batches of the same kind of input; for a single input x, pass x[None]."
            )
        if x.ndim < 2:
            raise ValueError("inputs must be a batch. For a single input x, pass x[None].")
        real = x.is_floating_point()
        place = {
            "device": x.device,
            "dtype": x.dtype if real else torch.float32,
            **placement(module),
        }
        if not real and (tables := _lookup_tables(module)):
            if not layered:
                raise ValueError(
                    "Token numbers have no gradient. Explain their embeddings instead, with "
                    f"layer={tables[0]!r}."
                )
            place["dtype"] = x.dtype
        joined = torch.cat([x.to(**place), b.to(**place)]).contiguous()
        labelled = table is not None and table.index.is_unique
        labels = inputs.index if labelled else pd.RangeIndex(len(x))
        return cls(joined, labels, None if table is None else tuple(table.columns))


def _lookup_tables(module: Any) -> list[str]:
    from torch import nn

    lookups = nn.Embedding | nn.EmbeddingBag
    return [name for name, layer in module.named_modules() if isinstance(layer, lookups)]


def _check_same_order(inputs: pd.DataFrame, background: pd.DataFrame) -> None:
    if list(inputs.columns) != list(background.columns):
        raise ValueError(
            "inputs and background order their columns differently, and a module does not say "
            "which order it was trained on. Put both in that order."
        )


def _tensor(values: Any, what: str) -> Any:
    import torch

    if isinstance(values, tuple | Mapping):
        raise TypeError(
            f"{what} must be one tensor or array. Wrap a module that takes several in one that "
            "takes only the tensor to explain."
        )
    if isinstance(values, pd.DataFrame):
        values = table_numbers(values)
    if not is_torch(values, "Tensor"):
        array = np.array(values, order="C")
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{what} must be a tensor or an array of numbers, not {values!r:.60}.")
        values = torch.from_numpy(array)
    if not values.ndim or not values.numel():
        raise ValueError(f"{what} is empty, with shape {tuple(values.shape)}. Pass a batch.")
    return values.detach()
