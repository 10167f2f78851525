import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from tests.support import mixed_data, mixed_model

X = mixed_data()
EX = xk.Explainer(mixed_model, X)


def grid_of(column, **options):
    ex = xk.Explainer(lambda d: np.zeros(len(d)), pd.DataFrame({"u": column}))
    return xk.ceteris_paribus(ex, ex.data.to_frame()[:1], **options).to_frame().value.tolist()


def test_each_point_is_the_prediction_for_the_altered_row():
    frame = xk.ceteris_paribus(EX, X.iloc[[3, 8]], grid=4).to_frame()
    assert set(frame.feature) == set(X)
    for line in frame.itertuples():
        altered = X.loc[[line.row]].assign(**{line.feature: line.value})
        assert line.prediction == pytest.approx(mixed_model(altered)[0], abs=1e-12)


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        ([0.0, 1, 2, 3, 10], {"grid": 3}, [0, 5, 10]),
        ([0.0, 1, 2, 3, 10], {"grid": 3, "spacing": "quantile"}, [0, 2, 10]),
        ([0.0] * 96 + [1, 2, 3, 4], {"grid": 5, "spacing": "quantile"}, [0, 4]),
        ([1.0, np.nan, 3], {"grid": 3}, [1, 2, 3]),
        ([1, 2, 7], {}, [1, 2, 7]),
        (range(11), {"grid": 4}, [0, 3, 7, 10]),
        ([1, 2, 7], {"grid": {"u": [2.5, -1]}}, [2.5, -1]),
        (pd.Categorical(["z", "a"], ["z", "unused", "a"]), {}, ["z", "a"]),
        ([True, False], {}, [False, True]),
        ([4.0, 4.0], {}, [4]),
    ],
)
def test_grids(column, options, expected):
    assert grid_of(column, **options) == expected


def test_an_oscillation_is_the_mean_absolute_change():
    data = pd.DataFrame({"u": [0.0, 4.0], "w": [1.0, 3.0], "idle": [0.0, 9.0]})
    profiles = xk.ceteris_paribus(xk.Explainer(lambda d: d.u * d.w, data), data, grid=3)
    assert profiles.oscillations().to_numpy().tolist() == [[2, 0, 0], [6, 4, 0]]


def test_rows_and_models_share_panels():
    other = xk.Explainer(lambda d: -mixed_model(d), X, label="opposite")
    first, second = (xk.ceteris_paribus(ex, X[:2], features="size", grid=9) for ex in (EX, other))
    (panel,) = first.plot(second).axes
    drawn = [line.get_ydata() for line in panel.lines if len(line.get_ydata()) == 9]
    expected = np.vstack([first.curves[..., 0], second.curves[..., 0]])
    np.testing.assert_allclose(drawn, expected)


def test_named_features_keep_their_order_in_the_plot():
    panels = xk.ceteris_paribus(EX, X[:1], features=["lift", "size", "area"]).plot().axes
    assert [panel.get_title() for panel in panels] == ["lift", "size", "area"]


def test_a_grid_spans_the_largest_floats():
    ex = xk.Explainer(lambda a: a[:, 0] / 1e308, np.array([[-1.5e308], [1.5e308]]))
    assert xk.ceteris_paribus(ex, [0.0], grid=3).curves.ravel().tolist() == [-1.5, 0, 1.5]


def test_a_crowd_of_curves_is_drawn_whole():
    table = pd.DataFrame({("u", 1): [0.0, 1, 2] * 4, ("w", 1): np.arange(12.0)})
    ex = xk.Explainer(lambda d: d.prod(axis=1), table)
    panel = xk.ceteris_paribus(ex, table, grid=3).plot(features=("u", 1)).axes[0]
    curves = [panel.lines[0].get_xydata(), *panel.collections[0].get_segments()]
    np.testing.assert_allclose(curves, [[[u, u * w] for u in range(3)] for w in range(12)])
