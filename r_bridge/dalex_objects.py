"""xaikit's results as the objects that DALEX's own ``plot()`` draws."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from r_bridge.session import call
from r_bridge.sources import scratch_file
from r_bridge.tables import Parts, column_part, r_label, r_labels, recipe, table_parts
from xaikit.core.checks import check_option
from xaikit.core.result import Result
from xaikit.core.saving import write_atomically
from xaikit.core.schema import Table
from xaikit.local.attribution import Attribution
from xaikit.local.profiles import Profiles
from xaikit.overall.effects import Effects
from xaikit.overall.importance import Importance
from xaikit.plots.style import value_text

_CURVE_CLASSES = {
    "partial": "partial_dependence_explainer",
    "binned": "accumulated_dependence_explainer",
    "kernel": "accumulated_dependence_explainer",
    "conditional": "conditional_dependence_explainer",
}


def save_rds(
    result: Result,
    path: str | os.PathLike[str],
    *,
    row: Any = None,
    variable_type: str | None = None,
    loss: str | None = None,
) -> None:
    """Write a result so that, in R, ``plot(readRDS(path))`` has DALEX draw it.

    Parameters
    ----------
    result
        Shapley values or a break-down (as from ``predict_parts``), ceteris-paribus profiles
        (``predict_profile``), effects (``model_profile``) or importances (``model_parts``).
    row
        For an attribution of several rows: the label of the one to write.
    variable_type
        For effects of both kinds: ``"numerical"`` or ``"categorical"``. DALEX holds one kind.
    loss
        For importances by several losses: the name of the one to write.
    """
    parts = dalex_parts(result, row=row, variable_type=variable_type, loss=loss)
    with scratch_file() as draft:
        call("save_dalex_object", parts=parts, to=str(draft))
        write_atomically(path, draft.read_bytes())


def dalex_parts(
    result: Result, *, row: Any = None, variable_type: str | None = None, loss: str | None = None
) -> Parts:
    """What ``dalex_object`` in ``R/dalex_objects.R`` makes the object of."""
    if row is not None and not isinstance(result, Attribution):
        raise ValueError("row= goes with Shapley values or a break-down.")
    if variable_type is not None and not isinstance(result, Effects):
        raise ValueError("variable_type= goes with partial dependence or accumulated effects.")
    if loss is not None and not isinstance(result, Importance):
        raise ValueError("loss= goes with importances.")
    if isinstance(result, Attribution):
        if row is None and len(result.table) > 1:
            raise ValueError("DALEX draws the attribution of one row. Choose it with row=.")
        i = 0 if row is None else result.table.position(row)
        return _shap(result, i) if result.steps is None else _break_down(result, i)
    if isinstance(result, Profiles):
        return _profiles(result)
    if isinstance(result, Effects):
        return _effects(result, variable_type)
    if isinstance(result, Importance):
        return _importance(result, loss)
    raise TypeError(
        f"DALEX draws attributions, profiles, effects and importances, not {type(result).__name__}."
    )


def _object(classes: list[str], table: pd.DataFrame, **attributes: Any) -> dict[str, Any]:
    names = np.array([*classes, "data.frame"], dtype=object)
    return {"classes": names, "table": table_parts(table), "attributes": attributes}


def _name(feature: Any) -> str:
    """DALEX hides names that start with an underscore, and keeps two others for itself."""
    name = r_label(feature)
    return f" {name}" if name.startswith("_") or name in ("", "intercept") else name


def _names(features: Any) -> list[str]:
    return list(r_labels(map(_name, features), "The features' names"))


def _text(value: Any) -> str:
    """As R writes it. Its PDF device has no true minus sign."""
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return value_text(value).replace("−", "-")
    return r_label(value) if isinstance(value, bool) else value_text(value)


def _labels(result: Result) -> list[str]:
    model, several = result.subject.model, len(result.outputs) > 1
    return [f"{model}.{r_label(output)}" if several else model for output in result.outputs]


def _contributions(result: Attribution, i: int, k: int) -> pd.DataFrame:
    names, values = _names(result.features), list(map(_text, result.values([i])[0]))
    columns = {
        "variable": [f"{name} = {value}" for name, value in zip(names, values, strict=True)],
        "contribution": result.phi[i, :, k],
        "variable_name": names,
        "variable_value": values,
    }
    return pd.DataFrame(columns)


def _shap(result: Attribution, i: int) -> Parts:
    """Lines with ``B`` of zero hold the means. There are no single orders to go with them."""
    tables = [
        _contributions(result, i, k).assign(sign=np.sign(result.phi[i, :, k]), label=label, B=0)
        for k, label in enumerate(_labels(result))
    ]
    return _object(
        ["predict_parts", "shap", "break_down_uncertainty"],
        pd.concat(tables),
        prediction=result.predictions[i],
        intercept=result.base_values[i],
    )


def _break_down(result: Attribution, i: int) -> Parts:
    # DALEX would label every class's steps with the first one's order.
    assert result.steps is not None
    places = result._single(result.steps[i], "A break-down for DALEX")
    steps = _contributions(result, i, 0).iloc[np.argsort(places)[np.sum(places < 0) :]]
    base, prediction = result.base_values[i, 0], result.predictions[i, 0]
    ends = pd.DataFrame(
        [["intercept", base, "intercept", "1"], ["prediction", prediction, "", ""]],
        columns=steps.columns,
    )
    table = pd.concat([ends[:1], steps, ends[1:]], ignore_index=True)
    signs = [str(int(sign)) for sign in np.sign(table.contribution[:-1])]
    table = table.assign(
        cumulative=[*table.contribution[:-1].cumsum(), prediction],
        sign=pd.Categorical([*signs, "X"], ["-1", "0", "1", "X"]),
        position=np.arange(len(table), 0, -1),
        label=result.subject.model,
    )
    return _object(["predict_parts", "break_down"], table)


def _profiles(result: Profiles) -> Parts:
    """Each line is a row with one feature set to a grid value.

    Only features with a profile are kept, since DALEX would give the others empty panels.
    """
    rows, labels = result.rows.reset_index(drop=True), _labels(result)
    schema, names = result.table.schema, _names(result.features)
    blocks = []
    for feature, grid in zip(result.features, result.grids, strict=True):
        j = schema.position(feature)
        column, codes = schema.columns[j].encode(grid.to_frame().iloc[:, 0])
        schema, block = schema.with_column(j, column), result.table.values.repeat(len(grid), axis=0)
        block[:, j] = np.tile(codes, len(rows))
        blocks.append(block)
    sizes, ids = [len(grid) for grid in result.grids], np.arange(len(rows)) + 1

    def lines(values: Any, extra: Mapping[str, Any]) -> Parts:
        table = Table(schema, np.tile(values, (len(labels), 1)), pd.RangeIndex(0))
        columns = [_column(table, schema.position(name)) for name in result.features]
        columns += [column_part(name, pd.Series(cells)) for name, cells in extra.items()]
        return {"names": np.array([*names, *extra], dtype=object), "columns": columns}

    curves = np.vstack([curve.reshape(-1, len(labels)) for curve in result.by_feature()])
    varied = np.repeat(names, len(rows) * np.array(sizes))
    on_curves = {
        "_yhat_": curves.T.ravel(),
        "_vname_": np.tile(varied, len(labels)),
        "_ids_": np.tile(np.concatenate([ids.repeat(size) for size in sizes]), len(labels)),
        "_label_": np.repeat(labels, len(curves)),
    }
    on_rows = {
        "_yhat_": result.predictions.T.ravel(),
        "_label_": np.repeat(labels, len(rows)),
        "_ids_": np.tile(ids, len(labels)),
    }
    return {
        **_object(["predict_profile", "ceteris_paribus_explainer"], pd.DataFrame()),
        "table": lines(np.vstack(blocks), on_curves),
        "observations": lines(result.table.values, on_rows),
    }


def _column(table: Table, j: int) -> Parts:
    """Labels and booleans as factors, which DALEX's plots of categories need."""
    column = recipe(table.schema.columns[j])
    if column["kind"] == "logical":
        column = {**column, "levels": np.array(["FALSE", "TRUE"], dtype=object)}
    kind = "factor" if column["kind"] in ("character", "logical") else column["kind"]
    return {**column, "kind": kind, "values": table.values[:, j]}


def _effects(result: Effects, variable_type: str | None) -> Parts:
    if any(len(grids) > 1 for grids in result.grids):
        raise ValueError("DALEX has no plot for the effects of a pair. Save single features.")
    plain = [recipe(grid.schema.columns[0])["kind"] for (grid,) in result.grids]
    kinds = ["numerical" if kind in ("double", "integer") else "categorical" for kind in plain]
    if variable_type is None and len(set(kinds)) > 1:
        raise ValueError(
            "DALEX holds the effects of numbers and of categories in separate objects. "
            "Choose with variable_type='numerical' or 'categorical'."
        )
    check_option("variable_type", variable_type or kinds[0], dict.fromkeys(kinds))
    names = dict(zip(result.features, _names(result.features), strict=True))
    labels = dict(zip(result.outputs, _labels(result), strict=True))
    kind_of = dict(zip(result.features, kinds, strict=True))
    frame = result.to_frame()
    frame = frame[[kind_of[name] == (variable_type or kinds[0]) for name in frame.feature]]
    label = pd.Series([labels[output] for output in frame.output], frame.index)
    if "group" in frame:
        label += "_" + frame.group.map(_text)
    if (variable_type or kinds[0]) == "numerical":
        x = pd.to_numeric(frame.value).astype(float)
    else:
        texts = frame.value.map(_text)
        x = pd.Categorical(texts, texts.unique())
    columns = {
        "_vname_": [names[name] for name in frame.feature],
        "_label_": label,
        "_x_": x,
        "_yhat_": frame.effect,
        "_ids_": 0,
    }
    own = [_CURVE_CLASSES[result.kind]] if result.kind in _CURVE_CLASSES else []
    return _object(["aggregated_profiles_explainer", *own], pd.DataFrame(columns))


def _importance(result: Importance, loss: str | None) -> Parts:
    """Losses as they are, as in DALEX: the mean as permutation 0, and then each repeat."""
    if loss is not None:
        check_option("loss", loss, dict(result.measures))
    m, *others = [m for m, (name, _) in enumerate(result.measures) if loss in (None, name)]
    if others:  # DALEX would pool them in its box plots
        raise ValueError("DALEX draws one loss of one output. Choose with loss= or .select().")
    losses = np.vstack([result.full[:, m], result.altered[..., m]])
    losses = np.column_stack([losses.mean(axis=1), losses])
    repeat, feature = np.indices(losses.T.shape).reshape(2, -1)
    columns = {
        "variable": np.array(["_full_model_", *_names(result.features)])[feature],
        "permutation": repeat,
        "dropout_loss": losses[feature, repeat],
        "label": result.subject.model,
    }
    return _object(
        ["model_parts", "feature_importance_explainer"],
        pd.DataFrame(columns),
        B=len(result.full),
        loss_name=result.measures[m][0],
    )
