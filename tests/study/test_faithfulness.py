"""Each measure against a closed form, or against its definition written out."""

import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from tests.support import marginal_worth, mixed_data, mixed_model

X = mixed_data(30)
EX = xk.Explainer(mixed_model, X)

SLOPES = np.array([4.0, -3, 2, 1, 0.5, 0, 0, 0])
UNIT = pd.DataFrame(np.linspace(0, 1, 101)[:, None].repeat(8, axis=1))
LINEAR = xk.Explainer(lambda d: d.to_numpy() @ SLOPES, UNIT)
MIDDLE = UNIT.iloc[[50]]


@pytest.mark.parametrize("measure", [xk.deletion, xk.insertion])
def test_removal_curves_are_the_worths_of_coalitions(measure):
    weights = np.arange(1.0, 31)
    ex, row = xk.Explainer(mixed_model, X, sample_weight=weights), X.iloc[[4]]
    values = xk.shapley(ex, row)
    order = values.contributions.iloc[0].sort_values(ascending=False).index
    worth = marginal_worth(mixed_model, row, X, weights)
    curve = [worth(order[k:] if measure is xk.deletion else order[:k]) for k in range(7)]
    found = measure(ex, values)
    np.testing.assert_allclose(found.curves().height, curve)
    assert found.scores.item() == pytest.approx(np.trapezoid(curve, dx=1 / 6))
    assert found.to_frame().stderr.item() == 0


@pytest.mark.parametrize("measure", [xk.deletion, xk.pgi])
def test_each_of_several_outputs_is_measured_as_if_alone(measure):
    def model(d):
        return np.column_stack([mixed_model(d), d.share * d.rooms, 2 * mixed_model(d)])

    ex = xk.Explainer(model, X, task="regression")
    values = xk.shapley(ex, X[:2])
    found = measure(ex, values, random_state=0)
    for output in ex.outputs:
        one = xk.Explainer(model, X, task="regression", output=output)
        alone = measure(one, values, random_state=0)
        np.testing.assert_allclose(found.select(output).heights, alone.heights)


def test_a_sampled_background_has_an_honest_error():
    values = xk.shapley(EX, X[:1])
    runs = pd.concat(
        xk.deletion(EX, values, background=10, random_state=s).to_frame() for s in range(80)
    )
    assert np.sqrt((runs.stderr**2).mean()) == pytest.approx(runs.score.std(), rel=0.2)
    assert abs(runs.score.mean() - xk.deletion(EX, values).scores.item()) < 3 * runs.score.sem()


def test_prediction_gaps_of_a_linear_model_are_half_normal_means():
    def gap(slopes):
        return 0.1 * np.linalg.norm(slopes) * np.sqrt(2 / np.pi)

    options = {"rows": MIDDLE, "samples": 20_000, "random_state": 0}
    for found, expected in [
        (xk.pgi(LINEAR, SLOPES, k=3, **options), gap(SLOPES[:3])),
        (xk.pgu(LINEAR, SLOPES, k=3, **options), gap(SLOPES[3:])),
        (xk.pgi(LINEAR, SLOPES, **options), (gap(SLOPES[:1]) + gap(SLOPES[:2])) / 2),
    ]:
        line = found.to_frame().iloc[0]
        assert abs(line.score - expected) < 3 * line.stderr < 0.02 * expected
    assert xk.pgu(LINEAR, SLOPES, k=5, **options).scores.item() == 0


@pytest.mark.parametrize(
    "column",
    [["a", "b", "c"], [True, False, True], [0, 1, 1], [np.nan, 1.0, 2.5], [None, "u", "v"]],
)
def test_what_cannot_move_a_little_is_switched(column):
    data = pd.DataFrame({"x": column})
    ex = xk.Explainer(lambda d: 1.0 * d.x.isin(data.x[:1]), data)
    found = xk.pgi(ex, [1], rows=data[:1], sigma=0.2, samples=20_000, random_state=0)
    assert found.scores.item() == pytest.approx(0.2 * np.sqrt(2 / np.pi), rel=0.05)


def test_a_label_is_switched_to_others_by_their_weight():
    data = pd.DataFrame({"x": list("abcd")})
    ex = xk.Explainer(
        lambda d: d.x.map({"a": 0, "b": 1, "c": 5, "d": 99}), data, sample_weight=[1, 3, 1, 0]
    )
    found = xk.pgi(ex, [1], rows=data[:1], sigma=1, samples=20_000, random_state=0)
    assert found.scores.item() == pytest.approx((3 * 1 + 5) / 4 * np.sqrt(2 / np.pi), rel=0.03)


def test_perturbed_rows_are_valid():
    data = X.assign(day=pd.date_range("2024-01-01", periods=30), whole=X.rooms.astype(float))
    seen = []

    def model(d):
        seen.append(d)
        return mixed_model(d)

    xk.pgi(xk.Explainer(model, data), np.ones(8), rows=data[:1], k=8, sigma=0.5, random_state=0)
    rows = seen[-1]
    assert rows.dtypes.equals(data.dtypes)
    assert rows.day.isin(data.day).all()
    assert rows.whole.isin(data.whole).all()
    assert rows.share.between(data.share.min(), data.share.max()).all()
    assert (rows.nunique() > 1).all()


def test_infidelity_of_a_linear_model():
    def score(phi, ex=LINEAR, row=MIDDLE, **options):
        found = xk.infidelity(ex, phi, rows=row, samples=20_000, random_state=0, **options)
        return found.scores.item()

    assert score(SLOPES, perturbation="noise", rescale=False) < 1e-25
    assert score(7 * SLOPES, perturbation="noise") < 1e-25
    nothing = 0.01 * SLOPES @ SLOPES  # the variance of the change in the prediction
    assert score(-SLOPES, perturbation="noise") == pytest.approx(nothing, rel=0.05)
    assert score(-SLOPES, perturbation="noise", rescale=False) == pytest.approx(
        4 * nothing, rel=0.05
    )

    ex, row = xk.Explainer(LINEAR.model, UNIT[:1]), UNIT[-1:]
    assert score(SLOPES, ex, row, rescale=False) < 1e-25
    # One value is off by 2, and its feature is removed half of the time.
    assert score(SLOPES + 2 * np.eye(8)[0], ex, row, rescale=False) == pytest.approx(2, rel=0.05)


def test_max_sensitivity_approaches_its_supremum():
    data = pd.DataFrame({"u": np.linspace(0.5, 10.5, 11), "label": list("abababababc")})
    ex, options = xk.Explainer(lambda d: 3 * d.u, data), {"samples": 60, "random_state": 0}
    found = xk.max_sensitivity(ex, data[7:8], method="exact", radius=0.1, **options)
    assert 0.47 < found.scores.item() <= 0.5  # 3 · 1 against 3 · (7.5 − 5.5)
    assert xk.max_sensitivity(ex, data[7:8], method="random", **options).scores.item() == 0
    labels = xk.Explainer(lambda d: 1.0 * (d.label == "a"), data[["label"]])
    assert np.isnan(xk.max_sensitivity(labels, data[:1]).scores.item())


def test_shapley_values_beat_a_random_ranking_on_mixed_data():
    metrics = ["deletion", "insertion", "infidelity"]
    study = xk.compare(EX, X[:12], methods=["exact", "random"], seeds=1, metrics=metrics)
    assert [study.paired(m).to_frame().better.item() for m in metrics] == ["exact"] * 3


def test_mismatched_attributions_are_refused():
    values = xk.shapley(EX, X[:2])
    with pytest.raises(ValueError, match="pass rows="):
        xk.deletion(EX, values.contributions)
    with pytest.raises(ValueError, match="are for the rows"):
        xk.deletion(EX, values.contributions, rows=X[2:4])
    with pytest.raises(TypeError, match="no number for each feature"):
        xk.pgi(EX, xk.neighbors(EX, X[:1], k=2))
    with pytest.raises(ValueError, match="same output="):
        xk.pgu(xk.Explainer(mixed_model, X, pd.Series(0.5, X.index, name="rent")), values)
