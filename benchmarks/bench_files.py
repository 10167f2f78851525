"""The commands' reading of a table, beside pandas' own readers."""

import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import xaikit as xk
from benchmarks.harness import Line, timed
from benchmarks.survey_cases import fitted, table
from xaikit.cli.inputs.problem import Source, read_files

#: Rows, columns and formats. The time is linear in the rows.
SHAPES = [
    (200_000, 10, (".csv", ".parquet")),
    (1_000, 1_000, (".csv", ".parquet")),
    (10_000, 10, (".xlsx",)),
]


def run(quick):
    with tempfile.TemporaryDirectory() as folder:
        for n_rows, n_columns, endings in SHAPES:
            yield from _reading(Path(folder), n_rows // (10 if quick else 1), n_columns, endings)


def _reading(folder, n_rows, n_columns, endings):
    """Both sides end with an explainer, but pandas checks no cell against the model."""
    X, y = table(n_rows, n_columns - 2, 2, 5, 2, 0)
    joblib.dump(model := fitted(X[:100], y[:100]), folder / "model.joblib")
    formats = {
        ".csv": (pd.DataFrame.to_csv, partial(pd.read_csv, dtype=dict(X.dtypes[-2:]))),
        ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
        ".xlsx": (pd.DataFrame.to_excel, partial(pd.read_excel, engine="calamine")),
    }

    def by_pandas(read, path):
        found = read(path).astype(dict(X.dtypes[-2:]))
        return xk.Explainer(model, found.drop(columns="y"), found.y)

    for ending in endings:
        (write, read), path = formats[ending], folder / f"data{ending}"
        write(X.assign(y=y), path, index=False)
        source = Source(folder / "model.joblib", path, "y")
        seconds, files = timed(partial(read_files, source))
        theirs, ex = timed(partial(by_pandas, read, path))
        np.testing.assert_allclose(files.ex.data.values, ex.data.values, rtol=1e-9)
        yield Line(f"reading {ending}, {n_rows:,} × {n_columns:,}", seconds, theirs, "pandas")
