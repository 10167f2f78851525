"""Run the command in this process, on a small table of flats and a model of it."""

import io

import joblib
import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from xaikit.cli.main import main


def xaikit(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def printed(*arguments):
    """The table that a command prints."""
    result = xaikit(*arguments, "--format", "csv")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def mistake(*arguments):
    """The one line with which a command refuses."""
    result = xaikit(*arguments)
    assert (result.exit_code, result.stdout) == (2, ""), result.output
    *notes, line = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert not any("Traceback" in note or "Usage" in note for note in notes)
    return line


def flats(n=40):
    """Numbered from 1, as the commands number rows."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "floor area": rng.uniform(20, 2000, n).round(2),
            "rooms": rng.integers(1, 6, n),
            "town": rng.choice(["Zürich", "Basel, Stadt", "Genève"], n),
            "lift": rng.random(n) < 0.5,
        },
        index=range(1, n + 1),
    )
    score = table["floor area"] / 500 + table.lift - (table.town == "Genève") + rng.normal(size=n)
    table["sold"] = np.where(score > 2, "yes", "no")
    table.loc[3, "floor area"] = table.loc[5, "town"] = np.nan
    return table


def fitted(table, estimator=None):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["floor area", "rooms"]),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        remainder="passthrough",
    )
    model = make_pipeline(columns, LogisticRegression() if estimator is None else estimator)
    return model.fit(table.drop(columns="sold"), table.sold)


def saved(folder, model, table):
    """The paths of a model's file and a clean CSV file."""
    joblib.dump(model, folder / "model.joblib")
    table.to_csv(folder / "data.csv", index=False)
    return folder / "model.joblib", folder / "data.csv"
