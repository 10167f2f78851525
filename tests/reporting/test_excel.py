import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest

import xaikit as xk

TEXTS = ["=1+1", "+A1", "@SUM(A1)", "https://example.com", "007", "<r><t>x</t></r>", "{=1+1}"]


def sheets(path):
    """Each sheet's rows, after checking that no cell is a formula or a link."""
    book = openpyxl.load_workbook(path)
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    return {sheet.title: list(sheet.values) for sheet in book}


def test_confused_rows_come_with_their_features_as_they_are(tmp_path):
    X = pd.DataFrame(
        {
            "=prediction": TEXTS,
            "prediction": np.linspace(0.1, 0.9, 7),
            "card": 10**16 + np.arange(7),
            "day": pd.date_range("2024-01-01", periods=7),
            "gap": [np.nan, np.inf, 1, 1, 1, 1, 1],
            "flag": True,
        }
    )
    found = xk.most_confused(xk.Explainer(lambda d: d.prediction, X, [1, 1, 0, 0, 0, 1, 1]))
    xk.to_excel(found, tmp_path / "r.xlsx")
    header, *lines = sheets(tmp_path / "r.xlsx")["most confused"]
    assert header[-6:] == tuple(X)
    rows = {line[header.index("row")]: line[-6:] for line in lines}
    assert [rows[i][0] for i in range(7)] == TEXTS
    assert rows[0][1:] == (0.1, "10000000000000000", dt.datetime(2024, 1, 1), None, True)
    assert rows[1][4] == "inf"


def test_attributions_are_there_long_and_wide(tmp_path):
    X = pd.DataFrame({"row": [0.0, 2.0], "=w": [0.0, 4.0]}, index=["=a", "b"])
    found = xk.shapley(xk.Explainer(lambda d: d.row + 10 * d["=w"], X), X)
    xk.to_excel({"a/b: c?" * 9: found, "about": found}, tmp_path / "r.xlsx")
    book = sheets(tmp_path / "r.xlsx")
    assert len(book) == 5
    assert book["about"][1][:4] == ("=a", "row", 0, -1)
    assert book["about by row"] == [
        ("row", "output", "base", "prediction", "row", "=w"),
        ("=a", "prediction", 21, 0, -1, -20),
        ("b", "prediction", 21, 42, 1, 20),
    ]
    assert found.provenance.fingerprint in book["About 2"][1]


def test_what_excel_cannot_hold_is_refused_and_the_earlier_file_kept(tmp_path, monkeypatch):
    (path := tmp_path / "r.xlsx").write_text("earlier")
    X = pd.DataFrame({"text": ["a", "x" * 40_000]})
    found = xk.shapley(xk.Explainer(lambda d: d.text.str.len(), X), X)
    with pytest.raises(ValueError, match="an Excel cell holds 32,767"):
        xk.to_excel(found, path)
    monkeypatch.setattr("xaikit.reporting.excel.MAX_ROWS", 1)
    with pytest.raises(ValueError, match="has 2 lines"):
        xk.to_excel(found, path)
    with pytest.raises(ValueError, match=r"ends in \.xlsx"):
        xk.to_excel(found, tmp_path / "r.xls")
    with pytest.raises(TypeError, match="takes a result"):
        xk.to_excel(X, path)
    assert path.read_text() == "earlier"
