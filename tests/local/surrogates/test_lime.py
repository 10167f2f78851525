"""What tabular LIME feeds the model, and what its result says."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaikit as xk
from tests.support import Counted, mixed_data, mixed_model

X = mixed_data(200)
EX = xk.Explainer(mixed_model, X, mixed_model(X))
ROW = X.iloc[[4]]


def lime(ex=EX, rows=ROW, **options):
    return xk.lime(ex, rows, **{"random_state": 0} | options)


def samples(data, row, **options):
    """The rows that the model is given."""
    seen = []
    ex = xk.Explainer(lambda d: seen.append(d) or np.zeros(len(d)), data, np.arange(len(data)) / 3)
    lime(ex, row, **options)
    return seen[-1]


def test_the_same_seeded_call_gives_the_same_answer():
    first = lime().to_frame()
    lime(random_state=1)
    assert_frame_equal(lime().to_frame(), first, check_exact=True)
    assert_frame_equal(lime(rows=X.iloc[[9, 4]]).weights[1:], lime().weights)


def test_a_surrogate_without_weights_says_so():
    assert repr(lime(surrogate=Lasso(100), budget=50)).endswith("No feature has any weight.")


def test_a_regression_has_one_sign():
    found = lime(xk.Explainer(lambda d: 5.0 * d.lift, X), ROW.assign(lift=True), n_features=1)
    frame = found.to_frame()
    assert frame[["condition", "output"]].to_numpy().tolist() == [["lift = True", "prediction"]]
    assert frame.weight.item() == pytest.approx(5, abs=0.02)


@pytest.mark.parametrize("discretizer", ["quartile", "decile", "entropy", None])
def test_missing_is_its_own_bin(discretizer):
    data = X.assign(size=X["size"].mask(X.share < 0.3), area=X.area.mask(X.rooms == 1))
    ex = xk.Explainer(lambda d: 2.0 * d["size"].isna() - d.area.isna(), data, X.share)
    found = lime(ex, ROW.assign(size=np.nan, area=None), discretizer=discretizer, n_features=2)
    assert found.to_frame().condition.tolist() == ["size is missing", "area is missing"]
    np.testing.assert_allclose(found.to_frame().weight, [2, -1], atol=0.02)
    drawn = samples(data, ROW, discretizer=discretizer)
    np.testing.assert_allclose(drawn.isna().mean(), data.isna().mean(), atol=0.025)


@pytest.mark.parametrize(
    "options",
    [{}, {"discretizer": "entropy"}, {"discretizer": None}, {"neighborhood": "centered"}],
)
def test_whole_numbers_days_and_levels_stay_valid(options):
    data = X.assign(
        floats=X.rooms.astype(float).mask(X.lift),
        byte=(X.rooms * 50).astype("uint8"),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.rooms**3, "D"),
    )
    drawn = samples(data, data[~X.lift][:1], **options)
    assert drawn.dtypes.equals(data.dtypes)
    for name in ("rooms", "floats", "area", "grade", "lift"):
        assert set(drawn[name].dropna()) == set(data[name].dropna())
    assert drawn.byte.between(50, 250).all()
    assert (drawn.day == drawn.day.dt.normalize()).all()


@pytest.mark.parametrize("options", [{"discretizer": None}, {"neighborhood": "centered"}])
def test_draws_can_be_kept_within_the_datas_range(options):
    data = pd.DataFrame({"income": np.exp(2 * X["size"])})
    ex = xk.Explainer(lambda d: d.income.where(d.income > 0), data)
    with pytest.raises(ValueError, match="within_range=True"):
        lime(ex, data[:1], **options)
    drawn = samples(data, data[:1], within_range=True, **options).income
    assert drawn.between(data.income.min(), data.income.max()).all()
    assert drawn.is_unique  # truncated, and not piled up at the ends


@pytest.mark.parametrize("common", [0, 1, 0.5])
@pytest.mark.parametrize("discretizer", ["quartile", "decile"])
def test_a_feature_whose_quantiles_all_coincide_still_gets_its_weight(common, discretizer):
    data = X.assign(flag=np.where(np.arange(200) < 12, common == 0, common))
    ex = xk.Explainer(lambda d: 3.0 * (d.flag == common), data)
    for at, weight in ((0, -3), (-1, 3)):
        found = lime(ex, data.iloc[[at]], discretizer=discretizer)
        assert found.weights.flag.item() == pytest.approx(weight, abs=0.1)


def test_conditions_read_as_written():
    days = pd.date_range("2020-01-01", periods=41)
    data = pd.DataFrame({"duration": range(41), "day": days, "fine": 1 + np.arange(41) * 1e-6})
    found = lime(xk.Explainer(lambda d: 1.0 * d.duration, data), data.iloc[[0, 15, 40]])
    conditions = found.to_frame().groupby("feature").condition.agg(list)
    assert conditions["duration"] == ["duration ≤ 10", "10 < duration ≤ 20", "duration > 30"]
    assert conditions["day"][1] == "2020-01-11 < day ≤ 2020-01-21"
    assert conditions["fine"][1] == "1.00001 < fine ≤ 1.00002"
    plain = lime(xk.Explainer(lambda d: 1.0 * d.duration, data), data[:1], discretizer=None)
    assert plain.to_frame().condition[0] == "duration, per standard deviation of 11.8"


@pytest.mark.parametrize(
    "options", [{}, {"discretizer": None}, {"discretizer": None, "standardize": False}]
)
def test_the_surrogate_can_be_rebuilt_from_its_weights(options, tmp_path):
    lime(n_features=4, **options).save(tmp_path / "lime.json")
    found = xk.load(tmp_path / "lime.json")
    rebuilt = found.intercept.item() + found.terms(X) @ found.weights.iloc[0]
    np.testing.assert_allclose(found.predict(X), rebuilt)
    assert rebuilt[ROW.index[0]] == pytest.approx(found.local_prediction.item())
    assert found.prediction.item() == pytest.approx(mixed_model(ROW).item())
    drawn = samples(X, ROW, **options)
    terms = lime(discretizer=options.get("discretizer", "auto")).terms(drawn)
    weights = np.exp(-((terms - terms.iloc[0]) ** 2).sum(axis=1) / (2 * 0.75**2 * 6))
    chosen = terms[found.to_frame().feature]
    theirs = Ridge().fit(chosen, mixed_model(drawn), weights)
    np.testing.assert_allclose(found.predict(drawn), theirs.predict(chosen), atol=1e-9)


def test_without_bins_a_linear_model_gets_its_own_slopes_back():
    ex = xk.Explainer(lambda d: 7 + 2 * d["size"] - 30 * d.share + 4 * (d.area == "west"), X)
    options = {"discretizer": None, "standardize": False, "surrogate": LinearRegression()}
    found = lime(ex, ROW.assign(area="west"), budget=300, **options)
    np.testing.assert_allclose(found.weights.iloc[0], [2, -30, 0, 4, 0, 0], atol=1e-9)
    assert found.intercept.item() == pytest.approx(7)


def test_a_tree_reads_as_the_models_own_rules():
    ex = xk.Explainer(lambda d: np.where(d.rooms > 3, 5.0 + 2 * (d.area == "west"), 0), X)
    row = ROW.assign(rooms=5, area="west")
    found = lime(ex, row, surrogate="tree", discretizer=None, budget=500)
    rules = found.rules()
    assert rules.rule.tolist() == [
        "rooms > 3 and area = west",
        "rooms > 3 and area ≠ west",
        "rooms ≤ 3",
    ]
    np.testing.assert_allclose(rules.prediction, [7, 5, 0], atol=1e-12)
    assert rules.applies.tolist() == [True, False, False]
    assert rules.share.sum() == pytest.approx(1)
    np.testing.assert_allclose(found.predict(X), ex.predict(X), atol=1e-12)
    assert found.plot().get_yticklabels()[0].get_text() == "rooms > 3\nand area = west"


def test_the_opposite_of_a_bin_allows_for_missing_values():
    data = pd.DataFrame({"full": range(41), "gappy": [*range(40), np.nan]})
    ex = xk.Explainer(lambda d: 2.0 * (d.full <= 10) + (d.full <= 10) * (d.gappy <= 9), data)
    assert lime(ex, data[:1], surrogate="tree", budget=500).rules().rule.tolist() == [
        "full ≤ 10 and gappy ≤ 9",
        "full ≤ 10 and not (gappy ≤ 9)",
        "full > 10",
    ]


def test_the_nearest_neighbourhood_is_real_rows_weighted_by_gower_distance():
    data = X.drop(columns="lift")
    ex = xk.Explainer(lambda d: mixed_model(d.assign(lift=True)), data)
    found = lime(ex, neighborhood="nearest", k=60, kernel="triangular", width=1)
    numbers = data[["size", "share", "rooms"]]
    gaps = (numbers - numbers.iloc[4]).abs() / (numbers.max() - numbers.min())
    labels = data[["area", "grade"]].astype(str)
    distances = ((gaps.sum(axis=1) + (labels != labels.iloc[4]).sum(axis=1)) / 5).nsmallest(60)
    near = data.loc[distances.index]
    theirs = Ridge().fit(found.terms(near), ex.predict(near), 1 - distances)
    np.testing.assert_allclose(found.weights.iloc[0], theirs.coef_, atol=1e-9)
    assert (found.provenance.model_rows, found.provenance.seed) == (0, None)


@pytest.mark.parametrize("discretizer", ["quartile", "entropy", None])
def test_saved_statistics_replace_the_training_rows(discretizer, tmp_path):
    data = X.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.rooms**3, "D"),
        area=X.area.mask(X.rooms == 1),
    )

    def model(d):
        return mixed_model(d) + d.day.dt.day_of_year / 50

    ex = xk.Explainer(model, data, model(data).to_numpy())
    xk.training_statistics(ex, discretizer=discretizer).save(tmp_path / "statistics.json")
    statistics = xk.load(tmp_path / "statistics.json")
    for row in (data[data.rooms == 3][:1], data[data.rooms == 1][:1]):
        alone = lime(xk.Explainer(model, row), row, statistics=statistics)
        assert_frame_equal(alone.to_frame(), lime(ex, row, discretizer=discretizer).to_frame())


def test_sample_weights_shape_the_draws():
    seen = []
    weights = np.where(X.area == "west", 0, 1 + 8 * X.lift)
    lime(xk.Explainer(lambda d: seen.append(d) or d.share, X, sample_weight=weights))
    assert "west" not in set(seen[-1].area[1:])
    assert seen[-1].lift.mean() == pytest.approx(np.average(X.lift, weights=weights), abs=0.02)


@pytest.mark.parametrize("weights", [None, np.arange(200) % 4])
def test_statistics_are_the_moments_between_numpys_quantiles(weights):
    data = X[["size"]].mask(X.lift, axis=0)
    ex = xk.Explainer(lambda d: np.zeros(len(d)), data, sample_weight=weights)
    (found,) = xk.training_statistics(ex, discretizer="decile").features
    values = data["size"].repeat(1 if weights is None else weights)
    method = "linear" if weights is None else "inverted_cdf"
    edges = np.nanquantile(values, np.arange(11) / 10, method=method)
    bins = values.groupby(pd.cut(values, edges, include_lowest=True).to_numpy(), observed=True)
    expected = [bins.size() / len(values), edges[:-1], edges[1:], bins.mean(), bins.std(ddof=0)]
    np.testing.assert_allclose(found.bins.T, expected)


def test_a_few_neighbours_of_much_data_are_all_that_is_predicted():
    data, model = mixed_data(6000), Counted(mixed_model)
    ex, model.rows = xk.Explainer(model, data), 0
    alone = lime(ex, data[:1], neighborhood="nearest", k=50)
    assert model.rows == 51 + len(ex.watched)
    assert_frame_equal(alone.weights, lime(ex, data[:2], neighborhood="nearest", k=50).weights[:1])


@pytest.mark.parametrize(
    ("final", "route"), [(Ridge(), "column-wise"), (RandomForestRegressor(5), "trees")]
)
@pytest.mark.parametrize("odd", [{}, {"area": "abroad", "share": np.nan, "size": 1e6}])
def test_a_pipelines_structure_gives_the_weights_of_its_predictions(final, route, odd):
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size", "share", "rooms"]),
        (OneHotEncoder(handle_unknown="ignore"), ["area", "grade", "lift"]),
    )
    model, row = make_pipeline(steps, final).fit(X, mixed_model(X)), ROW.assign(**odd)
    found, plain = (lime(xk.Explainer(m, X), row) for m in (model, lambda d: model.predict(d)))
    assert (found.provenance.route, found.provenance.model_rows) == (route, 5000)
    assert_frame_equal(found.weights, plain.weights, rtol=1e-9)


def test_rows_share_one_budget_of_samples():
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X)
    for rows, expected in ((ROW, 300), (X[:20], 319)):
        model.rows = -len(ex.watched)
        assert lime(ex, rows, budget=300).provenance.model_rows == model.rows == expected


@pytest.mark.parametrize(
    ("model", "row", "options", "caution"),
    [
        (lambda d: 1.0 * d.lift, ROW, {}, "^$"),
        (lambda d: np.sin(50 * d["size"]), ROW, {}, "the fit is poor"),
        (lambda d: d["size"], ROW.assign(size=30), {}, "misses the row's prediction"),
        (mixed_model, ROW, {"budget": 30}, "effective number of samples"),
        (mixed_model, ROW, {"width": 0.2, "budget": 500}, "penalty shrinks"),
        (mixed_model, ROW.assign(area="south"), {}, "weight of area rests on under 10"),
    ],
)
def test_it_says_when_to_distrust_it(model, row, options, caution):
    found = lime(xk.Explainer(model, X), row, **options)
    assert found.diagnostics().cautions.str.contains(caution).item()
    drawn = " ".join(text.get_text() for text in found.plot().texts)
    assert ("Caution" in repr(found)) == ("Caution" in drawn) == (caution != "^$")


def test_the_plot_shows_prediction_weights_and_values():
    found = lime(n_features=3)
    ax, frame = found.plot(), found.to_frame()
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], frame.weight)
    assert [label.get_text() for label in ax.get_yticklabels()] == frame.condition.tolist()
    assert f"model {mixed_model(ROW).item():.3g}".replace("-", "−") in ax.get_title()
    assert f"{ROW['size'].item():.4g}".replace("-", "−") in [t.get_text() for t in ax.texts]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"discretizer": "quartiles"}, "quartile"),
        ({"selection": "best"}, "selection"),
        ({"kernel": "box"}, "kernel"),
        ({"width": 0}, "width"),
        ({"n_features": 0}, "n_features"),
        ({"budget": 1}, "budget"),
        ({"budget": 10**9}, "smaller budget"),
        ({"k": 5}, "nearest"),
        ({"neighborhood": "centered", "discretizer": "decile"}, "no bins"),
        ({"neighborhood": "nearest", "draws": X}, "draws"),
        ({"surrogate": "lasso", "selection": "forward"}, "its own features"),
        ({"discretizer": "entropy"}, "needs the targets"),
        ({"statistics": xk.training_statistics(EX), "discretizer": None}, "made with"),
        ({"statistics": xk.training_statistics(xk.Explainer(abs, X[["size"]]))}, "lack"),
        ({"rows": ROW.assign(size=np.inf)}, "'size' holds infinity"),
    ],
)
def test_bad_input_is_refused_before_the_model_runs(options, message):
    model = Counted(mixed_model)
    ex, model.rows = xk.Explainer(model, X), 0
    with pytest.raises(ValueError, match=message):
        lime(ex, **options)
    assert model.rows <= len(ex.watched)
