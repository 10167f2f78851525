"""A model file and a data file, joined into an explainer."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from r_bridge.models import RModel
from r_bridge.sources import read_rds
from xaikit.cli.inputs.expected import NUMBER, Expected, Found, expectations, formula_data
from xaikit.cli.inputs.hidden_dates import check_r_days, check_serials
from xaikit.cli.inputs.hidden_labels import Hidden
from xaikit.cli.inputs.layout import Body, read_body
from xaikit.cli.inputs.models import read_model
from xaikit.cli.inputs.probing import coded_columns, try_model
from xaikit.cli.inputs.rows import choose_rows, row_labels
from xaikit.cli.inputs.sheets import ROW_NAMES, Spelling, cell_text, check_gaps, name_key
from xaikit.cli.inputs.tables import read_columns
from xaikit.core.adapters import adapt
from xaikit.core.checks import listing, unknown
from xaikit.core.explainer import Explainer
from xaikit.core.model import Model

#: The most columns of whole numbers that are tested for lost zeros with no sign of any.
MAX_GUESSED = 50


@dataclass(frozen=True)
class Source:
    """The two files, and what the command line says of them."""

    model: Path
    data: Path
    target: str | None = None
    id_column: str | None = None
    features: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    new_labels: bool = False
    weights: str | None = None
    explained_class: str | None = None
    classes: tuple[str, ...] = ()
    task: str | None = None
    scale: str = "response"
    predict: str | None = None
    trust: tuple[str, ...] = ()
    spelling: Spelling = Spelling()  # noqa: RUF009

    @property
    def roles(self) -> list[str]:
        """The named columns that are there for another purpose than as features."""
        return [name for name in (self.target, self.weights, self.id_column) if name]


@dataclass(frozen=True)
class Files:
    ex: Explainer
    #: Every row of the file, also those that lack a target and so are not in ``ex``.
    X: pd.DataFrame
    notes: list[str]

    def rows(self, wanted: Sequence[str]) -> pd.DataFrame:
        return choose_rows(self.X, wanted)


def read_files(source: Source) -> Files:
    model = _model(source)
    predict = None if isinstance(model, RModel) else source.predict
    known = adapt(model, predict, source.scale, ["a name"])
    names = _names_in_model(model, known, source)
    body = read_body(source.data, [*names, *source.roles], source.spelling)
    names = names or _names_in_file(body, known, source)
    expected = expectations(model, names)
    for name in source.text:
        expected[among(name, names, "feature")] = Expected("text")
    taken = body.positions(names)
    for role in filter(None, (source.target, source.weights)):
        if body.positions([role])[0] in taken:
            raise ValueError(f"{role!r} is one of the model's features. Name another column.")
    if source.target:
        _check_target_scale(known, source.target)
        expected[source.target] = _expected_target(known, source)
    if source.weights:
        expected[source.weights] = NUMBER

    notes: list[str] = []
    table = read_columns(
        body, expected, source.spelling, notes, classes=source.target, new_labels=source.new_labels
    )
    if not body.typed and table.isna().any(axis=None):
        check_gaps(source.data)
    table.index = row_labels(body, source.id_column, notes)
    X, by_r = table[names].copy(deep=False), isinstance(model, RModel)
    X = X.apply(_as_r_dates) if by_r else X
    # R lists its levels, and refuses others.
    _settle_hidden(Hidden(known, X, body, notes, source.new_labels), expected, source, not by_r)
    if by_r:
        check_r_days(known, X)
    if not body.typed:
        check_serials(known, X, records_dates=by_r and model.kind in ("lm", "glm", "rpart"))
    try_model(known, X, body.name)
    if coded := coded_columns(known, X, expected, probe=by_r or formula_data(model) is not None):
        X = X.astype(dict.fromkeys(coded, "category"))
        notes.append(f"The model takes the numbers in {listing(coded)} as labels.")
    if gaps := [f"{n:,} in {name!r}" for name, n in X.isna().sum().items() if n]:
        notes.append(f"Missing values: {', '.join(gaps[:8])}{', …' * (len(gaps) > 8)}.")
    used, others = _with_target(X, table.drop(columns=names), source.target, notes)
    return Files(_explainer(model, known, used, others, source, predict), X, notes)


def _settle_hidden(hidden: Hidden, expected: Found, source: Source, guess: bool) -> None:
    """Ask the model about each column whose kind or labels it does not record."""
    names = [n for n in hidden.X if expected[n].kind != "number" and not expected[n].levels]
    whole = {name for name in names if hidden.X[name].dtype.kind == "i"}
    as_written = {among(name, list(hidden.X), "feature") for name in source.text}
    for name in names:
        signless = len(whole) > MAX_GUESSED and name in whole and not hidden.has_codes
        hidden.respell(name, guess=guess and not signless and name not in as_written)
    for name in names:
        hidden.check_na(name, source.spelling.missing)


def _model(source: Source) -> Any:
    if source.predict and source.model.suffix.lower() == ".rds":
        # R learns the columns' types, and what the code returns, from the table.
        body = read_body(source.data, [*source.features, *source.roles], source.spelling)
        names = [*(source.features or _other_columns(body, source)), *filter(None, [source.target])]
        kinds = {name: Expected("text" if name in source.text else "any") for name in names}
        data = read_columns(body, kinds, source.spelling, []).apply(_as_r_dates)
        return read_rds(source.model, predict=source.predict, data=data, target=source.target)
    model = read_model(source.model, trust=source.trust)
    if isinstance(model, dict | list | tuple | pd.DataFrame | np.ndarray):
        raise ValueError(f"{source.model} holds a {type(model).__name__}. Save the model alone.")
    return model


def _other_columns(body: Body, source: Source) -> list[Any]:
    taken = {j for role in source.roles for j in body.positions([role])}
    return [n for j, n in enumerate(body.header) if j not in taken and n not in (ROW_NAMES, "")]


def _names_in_model(model: Any, known: Model, source: Source) -> list[Hashable]:
    formula = formula_data(model)
    names = list(known.features or ()) if formula is None else list(formula.columns)
    if names and source.features and set(names) != set(source.features):
        raise ValueError(f"The model knows its columns ({listing(names)}). Leave out --features.")
    return names or list(source.features)


def _names_in_file(body: Body, known: Model, source: Source) -> list[Hashable]:
    """For a model that keeps no names: the file's columns, unless their order could be wrong."""
    names = _other_columns(body, source)
    by_position = known.n_features is not None or (known.source is not None and not known.ignored)
    numbers = [re.sub(r"^(x|f|v|column_|feature_?)", "", name_key(name)) for name in names]
    if any(set(numbers) == {str(j + k) for j in range(len(names))} for k in (0, 1)):
        return [name for _, name in sorted(zip(map(int, numbers), names, strict=True))]
    if by_position:
        n = f"{known.n_features} " if known.n_features else ""
        raise ValueError(
            f"{source.model} does not record its columns' names, so their order cannot be checked. "
            f"List its {n}columns in the order of fitting, such as: --features '{','.join(names)}'"
        )
    return list(names)


def _check_target_scale(known: Model, target: str) -> None:
    left = known.response.text if known.response else ""
    names = re.findall(r"""(?<=["'`])[^"'`]+(?=["'`])|[\w.]+(?![\w.(])""", left)
    if name_key(target) in map(name_key, names) and not left.startswith("C("):
        raise ValueError(
            f"The model predicts {left}, which cannot be compared with {target!r}. Add a column "
            "on the scale of the predictions and name that, or leave out --target."
        )


def _expected_target(known: Model, source: Source) -> Expected:
    if source.classes:
        return Expected.of_levels(source.classes)
    if known.classes:
        return Expected.of_levels(known.classes) if _any_text(known.classes) else Expected()
    return NUMBER if (source.task or known.task) == "regression" else Expected()


def _as_r_dates(column: pd.Series) -> pd.Series:
    days = column.dtype.kind == "M" and column.dt.tz is None
    return column.dt.date if days and column.equals(column.dt.normalize()) else column


def _with_target(
    X: pd.DataFrame, others: pd.DataFrame, target: str | None, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features and the ``others`` (target and weights) of the rows that have a target."""
    if target is None or not (lacking := others[target].isna()).any():
        return X, others
    if lacking.all():
        raise ValueError(f"The column {target!r} is empty. Name another, or leave out --target.")
    notes.append(
        f"Left out of the data for lack of {target!r}, though they can be explained: "
        f"rows {listing(X.index[lacking], 5)}."
    )
    kept = others[~lacking].infer_objects()
    whole = kept[target].dtype.kind == "f" and not (kept[target] % 1).any()
    return X[~lacking].infer_objects(), kept.astype({target: np.int64} if whole else {})


def _explainer(
    model: Any,
    known: Model,
    X: pd.DataFrame,
    others: pd.DataFrame,
    source: Source,
    predict: str | None,
) -> Explainer:
    y = None if source.target is None else others[source.target]
    numbered = known.task == "classification" and known.source is not None and not source.classes
    if numbered and y is not None and _any_text(y.unique()) and not _any_text(known.classes or ()):
        raise ValueError(
            f"The model numbers its classes, and {source.target!r} holds words. List them in the "
            f"model's order, such as: --classes '{','.join(sorted(map(str, y.unique())))}'"
        )
    options: dict[str, Any] = {
        "predict": predict,
        "task": source.task,
        "classes": list(source.classes) or None,
        "scale": source.scale,
        "sample_weight": None if source.weights is None else others[source.weights],
    }
    ex = Explainer(model, X, y, **options)
    if source.explained_class is None:
        return ex
    output = among(source.explained_class, ex.classes or ex.outputs, "class")
    return Explainer(model, X, y, output=output, **options)


def _any_text(labels: Any) -> bool:
    return any(isinstance(label, str) for label in labels)


def among(typed: str, options: Sequence[Hashable], what: str) -> Hashable:
    """The option that a word on the command line stands for."""
    exact = [option for option in options if cell_text(option) == typed]
    found = exact or [option for option in options if name_key(option) == name_key(typed)]
    if len(found) != 1:
        raise unknown(what, typed, options)
    return found[0]
