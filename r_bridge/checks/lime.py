"""A weighted lasso on the nearest real rows against iml's LocalModel."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.errors import CannotCompareError
from r_bridge.python_model import model_for_r
from r_bridge.session import call
from xaikit.core.checks import Array
from xaikit.core.explainer import Explainer
from xaikit.local.surrogates.lime import lime

LINE = "lime as LocalModel"
MAX_FEATURES, MAX_ROWS = 30, 1000
#: iml's default number of terms.
TERMS = 3


def _iml(case: Case, output: int) -> Iterator[Pair]:
    schema, (n_rows, n_columns) = case.run.schema, case.ex.data.values.shape
    for i, row in enumerate(case.rows.values):
        columns, data = _comparable(case, output, i)
        model = model_for_r(case.run, output, columns, row)
        predictions = model["predict"](data)
        if np.ptp(predictions) == 0:
            raise CannotCompareError("glmnet refuses predictions that are all equal")
        k = min(TERMS, len(columns))
        theirs = call("iml_local_model", model=model, data=data, row=row[None, columns], k=k)

        # The same table that R has: codes, with labels marked as such.
        table = pd.DataFrame(np.vstack([row[columns], data]))
        table = table.astype(
            {at: "category" for at, j in enumerate(columns) if schema.columns[j].categorical}
        )
        ours = lime(
            Explainer(lambda d, f=model["predict"]: f(d.to_numpy(float)), table[1:]),
            table[:1],
            n_features=k,
            neighborhood="nearest",
            k=len(data),
            kernel="triangular",
            width=1,
            discretizer=None,
            standardize=False,
            surrogate="lasso",
        )
        # Both sides iterate, so their errors grow with the size of the predictions.
        size = np.abs(predictions).max()
        ranges = np.ptp(ours.terms(table).to_numpy(), axis=0)
        notes = [
            "weights times their terms' ranges, and local predictions, over the largest prediction"
        ]
        notes += [f"{len(data):,} of {n_rows:,} rows"] * (len(data) < n_rows)
        if len(columns) < n_columns:
            notes += [f"{len(columns)} of {n_columns} features, the rest held at the row's values"]
        yield Pair(
            LINE,
            np.append(ours.coefficients[0, :, 0] * ranges, ours.local_prediction) / size,
            np.append(theirs["weights"] * ranges, theirs["prediction"]) / size,
            "; ".join(notes),
            max(1e-9, 32 * case.ex.precision),
        )


def _comparable(case: Case, output: int, i: int) -> tuple[list[int], Array]:
    """Columns and rows that iml takes: none missing, and none that R's gower finds constant."""
    row, data = case.rows.values[i], case.ex.data.values[case.sample(MAX_ROWS)]
    columns: list[int] = []
    complete = np.ones(len(data), bool)
    for j in case.strongest(MAX_FEATURES, output, i):
        kept = complete & ~np.isnan(data[:, j])
        if not np.isnan(row[j]) and kept.sum() > len(data) / 4:
            columns, complete = [*columns, j], kept
    columns = [j for j in columns if np.ptp(data[complete, j]) > 1e-8]
    # The lasso may divide a weight between two equal terms in any way, so keep the first.
    labels = np.array([column.categorical for column in case.run.schema.columns])
    terms = np.where(labels, data == row, data)[complete][:, columns]
    twins = np.triu(pd.DataFrame(terms).corr().abs() > 0.99, 1).any(axis=0)
    columns = [j for j, twin in zip(columns, twins, strict=True) if not twin]
    if len(columns) < 2:
        raise CannotCompareError("glmnet needs two features that vary and are not missing")
    return columns, data[complete][:, columns]


CHECKS = (Check({LINE: "iml::LocalModel"}, _iml),)
