"""Models fitted in R, as :class:`xaikit.Explainer` takes them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from r_bridge.session import call
from r_bridge.structure import Structure, read_structure
from r_bridge.tables import Parts, encoded_parts, read_column, read_table, table_parts, texts
from xaikit.core.checks import Array, check_option
from xaikit.core.containers import container_of, to_pandas
from xaikit.core.explainer import Explainer
from xaikit.core.model import Model, Response, no_margin
from xaikit.core.schema import Schema, pick_columns


class Engine(Protocol):
    """The R that holds a model: ``score`` and ``model_structure`` of the ``R`` folder, for it."""

    def score(self, table: Parts, scale: str) -> Any: ...

    def structure(self) -> Parts | None: ...


@dataclass(frozen=True, eq=False)
class Stored:
    """A model in R's own format. Any worker loads it when first asked to predict with it."""

    key: str
    content: bytes

    @property
    def for_r(self) -> dict[str, Any]:
        return {"key": self.key, "fetch": lambda path: Path(path[0]).write_bytes(self.content)}

    def score(self, table: Parts, scale: str) -> Any:
        return call("score_stored", stored=self.for_r, table=table, scale=scale)

    def structure(self) -> Any:
        return call("stored_structure", stored=self.for_r)


@dataclass(frozen=True, eq=False)
class Scorer:
    """An R model's prediction function on one scale."""

    engine: Engine
    scale: str
    structure: Structure | None = None

    def __call__(self, table: Any) -> Array:
        frame = table if isinstance(table, pd.DataFrame) else named_frame(table, "rows")
        return np.array(self.engine.score(table_parts(frame), self.scale))

    def encoded(self, schema: Schema, values: Array) -> Array:
        def in_r(rows: Any) -> Array:
            return np.array(self.engine.score(encoded_parts(schema, values[rows]), self.scale))

        read = self.structure
        if read is None or (scores := read.predict(schema, values, self.scale)) is None:
            return in_r(slice(None))
        if (left := np.isnan(scores[:, 0])).any():
            scores[left] = in_r(left)
        if read.aliased:  # R warns of rows whose prediction such a fit leaves open
            in_r(slice(None, None, 1 + len(values) // 32))
        return scores


@dataclass(frozen=True, eq=False, repr=False)
class RModel:
    """A fitted R model, from :func:`fit`, :func:`read_rds` or :func:`from_rpy2`.

    It holds the whole model, so it outlives the worker and can be pickled or sent to other
    processes.
    """

    engine: Engine
    #: "lm", "glm", "rpart", "randomForest", "ranger", "DALEX", "iml" or "custom".
    kind: str
    label: str
    #: "regression" or "classification"; None if a predict function of your own leaves it open.
    task: str | None
    classes: tuple[Hashable, ...] | None
    outputs: tuple[Hashable, ...] | None
    #: The columns that it uses, if it records them, and those that its target was made of.
    features: tuple[Hashable, ...] | None
    response: tuple[Hashable, ...]
    #: The data and targets of a DALEX explainer or iml Predictor, and the class that iml explains.
    X: pd.DataFrame | None = None
    y: pd.Series | None = None
    output: Hashable | None = None
    #: The levels of each factor that it takes, as far as it records them.
    levels: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)
    #: The left of its formula if that is not a plain column, such as "log(price)".
    transformed: str | None = None
    #: That side's values in fitting, and then those of the columns in it, as far as are known.
    scales: tuple[Array, ...] = ()
    #: The seed that :func:`fit` gave to R.
    seed: int | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, engine: Engine, summary: Parts) -> RModel:
        """From what ``summarise_model`` says in R."""

        def one(name: str) -> Any:
            return next(iter(texts(summary[name])), None)

        X = None if summary["X"] is None else read_table(summary["X"])
        y = None if summary["y"] is None or X is None else read_column(summary["y"])
        classes = [] if summary["classes"] is None else read_column(summary["classes"]).tolist()
        whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in classes)
        levels = map(texts, summary["levels"])
        return cls(
            engine,
            one("kind"),
            one("label"),
            one("task"),
            tuple(whole) or None,
            tuple(texts(summary["outputs"])) or None,
            tuple(texts(summary["features"])) or None,
            tuple(texts(summary["response"])),
            X,
            None if y is None or X is None else y.set_axis(X.index),
            one("output"),
            dict(zip(texts(summary["factors"]), map(tuple, levels), strict=True)),
            one("transformed"),
            tuple(summary["scales"] or ()),
        )

    @property
    def __name__(self) -> str:
        return self.label

    def predict(self, rows: Any, *, scale: str = "response") -> Array:
        """One value per row, or one column per class or output, from R's own ``predict``."""
        frame = named_frame(rows, "rows")
        if self.features:
            frame = pick_columns(frame, self.features, "rows")
        scores = self._scorer(scale)(frame)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def explainer(self, **options: Any) -> Explainer:
        """An explainer on the data that was saved with a DALEX explainer or iml Predictor."""
        if self.X is None:
            raise ValueError(f"No data came with this {self.label}. Use Explainer(model, X, y).")
        several = self.classes or self.outputs or ()
        chosen = {"output": self.output} if self.output in several else {}
        return Explainer(self, self.X, self.y, **{**chosen, **options})

    def as_xaikit_model(self, scale: str) -> Model:
        scorer = replace(self._scorer(scale), structure=self._structure)
        fitted, *raw = self.scales or [None]
        return Model(
            scorer,
            predict_encoded=scorer.encoded,
            task=self.task,
            classes=self.classes,
            outputs=self.outputs,
            features=self.features,
            ignored=self.response,
            response=Response(self.transformed, fitted, tuple(raw)) if self.transformed else None,
            immutable=isinstance(self.engine, Stored) or self.kind != "custom",
        )

    def _scorer(self, scale: str) -> Scorer:
        check_option("scale", scale, ("response", "link"))
        if scale == "link" and self.kind not in ("lm", "glm"):
            raise no_margin(self)
        return Scorer(self.engine, scale)

    @cached_property
    def _structure(self) -> Structure | None:
        return read_structure(self.engine.structure())

    def __repr__(self) -> str:
        parts = [self.label, self.task, self.classes and f"classes {list(self.classes)}"]
        parts.append(self.features and f"{len(self.features)} features")
        return f"RModel({', '.join(map(str, filter(None, parts)))})"


def named_frame(table: Any, what: str) -> pd.DataFrame:
    """Any table as a DataFrame. An array's columns are x0, x1, ..., as in an explainer."""
    frame = to_pandas(table, what)
    unnamed = container_of(table).kind in ("numpy", "sparse")
    return frame.add_prefix("x").infer_objects() if unnamed else frame
