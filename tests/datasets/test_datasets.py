"""The bundled tables, against the figures that their sources publish."""

import pandas as pd
import pytest

import xaikit as xk
from xaikit import datasets


@pytest.mark.parametrize(
    ("load", "shape", "counts", "doi"),
    [
        (datasets.german_credit, (1000, 20), [700, 300], "C5X89F"),
        (datasets.adult, (32561, 14), [24720, 7841], "C5XW20"),
        (datasets.student, (395, 32), None, "C5TG7T"),
        (lambda: datasets.student("portuguese"), (649, 32), None, "C5TG7T"),
        (datasets.bike_sharing, (731, 11), None, "C5W894"),
        (datasets.youtube_spam, (1953, 2), [1005, 948], "C58885"),
    ],
)
def test_each_table_is_whole_credited_and_fit_for_an_explainer(load, shape, counts, doi):
    X, y = load()
    assert X.shape == shape
    assert X.index.equals(y.index)
    assert y.name not in X
    assert counts is None or y.value_counts().tolist() == counts
    assert f"doi:10.24432/{doi}" in datasets.credits()
    pd.testing.assert_frame_equal(xk.Explainer(lambda d: [0.0] * len(d), X).X, X, check_freq=False)


def test_only_unknown_values_are_missing():
    missing = datasets.adult()[0].isna().sum()
    assert missing[missing > 0].to_dict() == {
        "workclass": 1836,
        "occupation": 1843,
        "native_country": 583,
    }
    for load in (datasets.german_credit, datasets.student, datasets.youtube_spam):
        assert load()[0].notna().all(axis=None)


def test_bike_sharing_leaves_out_the_parts_of_its_target():
    X, y = datasets.bike_sharing()
    assert not {"casual", "registered"} & set(X)
    assert (y.sum(), y["2011-01-01"]) == (3_292_679, 985)


def test_the_licence_is_stated():
    assert "CC BY 4.0" in datasets.credits()


def test_an_unknown_subject():
    with pytest.raises(ValueError, match="Choose 'math' or 'portuguese'"):
        datasets.student("maths")
