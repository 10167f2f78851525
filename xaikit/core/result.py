"""What all results share: immutability, outputs, display and saving."""

from __future__ import annotations

import html
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing, read_only
from xaikit.core.outputs import output_position
from xaikit.core.provenance import Provenance
from xaikit.core.saving import save

#: Field metadata for an array whose last axis is the outputs, or a result nested in a result.
PER_OUTPUT = {"per_output": True}


@dataclass(frozen=True)
class Subject:
    """What a result explains."""

    model: str
    outputs: tuple[Hashable, ...]
    scale: str = "response"
    task: str | None = None

    def describe(self) -> str:
        """The explained quantity in words, as on a plot's axis."""
        one = len(self.outputs) == 1
        output = str(self.outputs[0]) if one else "each class"
        if self.task == "game":
            return output if one else "worth"
        if self.task == "classification":
            return f"{'probability of' if self.scale == 'response' else 'margin for'} {output}"
        text = f"predicted {output}" if one and output != "prediction" else "prediction"
        return text if self.scale == "response" else f"{text} (link scale)"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Immutable data with a tidy table, a plot, a display, provenance and a saved form."""

    subject: Subject
    provenance: Provenance

    title: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                read_only(value)

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The classes or targets that this result covers."""
        return self.subject.outputs

    def select(self, output: Hashable) -> Self:
        """The same result for one output."""
        k = output_position(output, self.outputs)
        changes: dict[str, Any] = {"subject": replace(self.subject, outputs=(self.outputs[k],))}
        for field in fields(self):
            value = getattr(self, field.name)
            if field.metadata.get("per_output") and value is not None:
                nested = isinstance(value, Result)
                changes[field.name] = value.select(output) if nested else value[..., k : k + 1]
        return replace(self, **changes)

    def to_frame(self) -> pd.DataFrame:
        """The numbers as a tidy table."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, all or nothing. :func:`xaikit.load` reads it back."""
        save(self, path)

    def _single(self, array: Array, what: str) -> Array:
        """An array without its output axis, for views that have no room for one."""
        if len(self.outputs) > 1:
            raise ValueError(
                f"{what} needs one output, and this result has {listing(self.outputs)}. "
                f"Choose with .select({self.outputs[0]!r}), or use .to_frame() for all."
            )
        return array[..., 0].copy()

    def _tidy(self, keys: dict[str, Any], numbers: dict[str, Array]) -> pd.DataFrame:
        """Stack the outputs. ``numbers`` end in the output axis; ``keys`` are flat without it."""
        k = len(self.outputs)
        n = next(iter(numbers.values())).size // k
        frame = pd.DataFrame(keys).take(np.tile(np.arange(n), k)).reset_index(drop=True)
        for name, array in numbers.items():
            frame[name] = array.reshape(n, k).T.flatten()
        frame["model"] = self.subject.model
        frame["output"] = label_index(self.outputs).repeat(n)
        return frame

    def _heading(self) -> list[str]:
        return [f"{self.title} for {self.subject.model}: {self.subject.describe()}"]

    def _display(self) -> pd.DataFrame:
        return self.to_frame().drop(columns=["model"] + ["output"] * (len(self.outputs) == 1))

    def __repr__(self) -> str:
        table = self._display().to_string(
            index=False, max_rows=60, min_rows=20, float_format=_short
        )
        return "\n".join([*self._heading(), table])

    def _repr_html_(self) -> str:
        table = self._display().to_html(index=False, max_rows=60, float_format=_short)
        heading = "<br>".join(html.escape(line) for line in self._heading())
        # The classes keep notebooks from typesetting a pair of dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}</div>'


def label_index(labels: Sequence[Hashable], name: str | None = None) -> pd.Index:
    """An index of labels in which tuples stay tuples."""
    return pd.Index(list(labels), name=name, tupleize_cols=False)


def typed_values(values: Sequence[Any] | Array) -> pd.Series:
    """A column in which every value keeps its own type."""
    return pd.Series(np.fromiter(values, dtype=object, count=len(values)), dtype=object)


def _short(number: float) -> str:
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e12 else f"{number:.4g}"
