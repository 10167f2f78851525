"""Behind a step that hides its labels, a model still gets each cell as it did in fitting."""

import operator

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from xaikit.cli.inputs.problem import Source, read_files
from xaikit.cli.inputs.sheets import Spelling


def as_text(table):
    return table.astype(str)


def first_two(table):
    return table.astype(str).map(operator.itemgetter(slice(2)))


def looked_up(table):
    """Its labels are in no attribute of the model."""
    return table.map(lambda cell: {"00501": 1, "02134": 2, "10115": 4}.get(cell, 0))


def as_numbers(table):
    return table.apply(pd.to_numeric, errors="coerce").fillna(0)


def as_days(table):
    return table.apply(lambda c: pd.to_datetime(c, errors="coerce").dt.day_of_year).fillna(0)


def hashed(table):
    return FeatureHasher(64, input_type="string").transform(table.astype(str).to_numpy().tolist())


@pytest.fixture
def read(tmp_path):
    """Fit on the labels, with targets 1, 2, 4, and read a file that has the cells instead."""

    def run(step, labels, cells, unknown="ignore", ending=".csv", **options):
        encode = [OneHotEncoder(handle_unknown=unknown)] * (step in (as_text, first_two))
        model = make_pipeline(FunctionTransformer(step), *encode, LinearRegression())
        model.fit(pd.DataFrame({"x": labels}), 2 ** np.arange(len(labels)))
        joblib.dump(model, tmp_path / "m.joblib")
        table, path = pd.DataFrame({"x": cells, "other": "k"}), tmp_path / f"t{ending}"
        table.to_csv(path, index=False) if ending == ".csv" else table.to_parquet(path)
        return read_files(Source(tmp_path / "m.joblib", path, **options))

    return run


ZIPS, DAYS = ["00501", "02134", "10115"], ["2024-01-13", "2024-02-01", "2024-03-01"]
DOTTED = ["13.01.2024", "01.02.2024", "01.03.2024"]
SAME = {
    "zeros kept": (as_text, ZIPS, ZIPS),
    "zeros lost": (as_text, ZIPS, [501, 2134, 10115]),
    "zeros lost from every code": (as_text, ["007", "012"], [7, 12]),
    "zeros lost from codes of several lengths": (as_text, ["07", "0012", "5"], [7, 12, 5]),
    "zeros lost among words": (as_text, ["007", "B12", "C"], ["7", "B12", "C"]),
    "zeros lost, and labels in code": (looked_up, ZIPS, [501, 2134, 10115]),
    "zeros lost from a prefix": (first_two, ZIPS, [501, 2134, 10115]),
    "no zeros lost from a prefix": (first_two, ["10115", "21201", "00501"], [10115, 21201]),
    "zeros lost from every code, in code": (looked_up, ZIPS, [501, 2134]),
    "zeros kept for hashing": (hashed, ZIPS, ZIPS),
    "zeros that fitting lacked": (as_text, [501, 2134, 10115], ZIPS),
    "numbers": (as_numbers, [5, 10, 20], ["05", "10", "20"]),
    "numbers that were floats": (as_text, [1.0, 2.0], [1, 2]),
    "another case": (as_text, ["Zug", "Sion"], ["ZUG", "Sion"]),
    "booleans as digits": (as_text, [True, False], [1, 0]),
    "dates kept": (as_text, DOTTED, DOTTED),
    "dates made ISO": (as_text, DOTTED, DAYS),
    "dates made American": (as_text, DAYS, ["1/13/2024", "2/1/2024", "3/1/2024"]),
    "dates that were American": (as_text, ["1/13/24", "2/1/24", "3/1/24"], DOTTED),
    "dates that it parses": (
        as_days,
        ["2024-02-01", "2024-02-05", "2024-02-13"],
        ["01.02.2024", "05.02.2024", "13.02.2024"],
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_the_model_predicts_as_it_did_in_fitting(case, read):
    found = read(*SAME[case]).ex.predictions[:, 0]
    np.testing.assert_allclose(found, 2 ** np.arange(len(found)), atol=1e-4)


def test_one_rare_code_a_strict_encoder_and_parquet(read):
    rare = [10115] * 998 + [501, 10115]
    for options in ({}, {"unknown": "error"}, {"ending": ".parquet"}):
        files = read(as_text, ZIPS, rare, **options)
        assert files.ex.predictions[-2:, 0] == pytest.approx([1, 4])
        assert files.notes == ["In 'x', read '501' as '00501'."]


def test_what_no_prediction_can_settle_is_refused_with_its_remedy(read):
    both = (first_two, ["02134", "21201", "10115"], [2134, 10115])
    with pytest.raises(ValueError, match=r"line 2: .* knows both '2134' and '02134'.*--text x"):
        read(*both)
    assert read(*both, text=("x",)).ex.predictions[:, 0] == pytest.approx([2, 4])
    with pytest.raises(ValueError, match=r"knows both '01/02/2024' and '02/01/2024'"):
        read(as_text, ["01/02/2024", "02/01/2024"], ["2024-02-01", "2024-01-02"])

    new = (as_text, ["Q1 2024", "Q2 2024"], ["2024-Q1", "2024-Q2"])
    with pytest.raises(ValueError, match="treats all labels of 'x'"):
        read(*new)
    assert read(*new, new_labels=True).X.x.tolist() == new[2]


def test_na_is_a_label_only_if_the_model_knows_it(read):
    countries = ["NA", "DE"]
    with pytest.raises(ValueError, match="line 2: 'x' holds 'NA', which the model seems"):
        read(as_text, countries, countries)
    kept = read(as_text, countries, countries, spelling=Spelling(missing=("",)))
    assert kept.ex.predictions[:, 0] == pytest.approx([1, 2])
    assert read(as_text, [np.nan, "DE"], countries).ex.predictions[:, 0] == pytest.approx([1, 2])


@pytest.mark.parametrize("labels", [["a ", "b", " c"], ["a", "a ", "b"]])
def test_labels_keep_the_spaces_that_they_had_in_fitting(read, labels):
    np.testing.assert_allclose(read(as_text, labels, labels).ex.predictions[:, 0], [1, 2, 4])
