"""statsmodels results, from matrices and from formulas, against their own predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import logit, softmax
from statsmodels.miscmodels.ordinal_model import OrderedModel

import xaikit as xk
from tests.core.problems import AMOUNT, LEVEL, MIXED, NUMBERS, THREE, TWO, YES_NO, check

DESIGN = sm.add_constant(NUMBERS)
RANKED = LEVEL.astype(pd.CategoricalDtype(["low", "mid", "high"], ordered=True))
DATA = MIXED.assign(amount=AMOUNT, two=TWO, three=THREE, buy=YES_NO, flag=TWO == 1, level=RANKED)
RIGHT = "size * share + C(area) + np.log(rooms) + lift"


@pytest.mark.parametrize(
    ("fit", "y", "outputs", "link"),
    [
        (lambda y, X: sm.OLS(y, X).fit(), AMOUNT, ["amount"], lambda mean: mean),
        (
            lambda y, X: sm.OLS(y, X).fit_regularized(alpha=0.01),
            AMOUNT,
            ["amount"],
            lambda mean: mean,
        ),
        (lambda y, X: sm.GLM(y, X, sm.families.Poisson()).fit(), AMOUNT, ["amount"], np.log),
        (lambda y, X: sm.GLM(y, X, sm.families.Binomial()).fit(), TWO, [1], logit),
        (lambda y, X: sm.Logit(y, X).fit(disp=0), TWO, [1], logit),
        (lambda y, X: sm.Poisson(y, X).fit(disp=0), THREE, ["three"], np.log),
    ],
)
def test_design_matrices_with_or_without_their_constant(fit, y, outputs, link):
    for design in (DESIGN, DESIGN.to_numpy(), sm.add_constant(NUMBERS, prepend=False)):
        results = fit(y if isinstance(design, pd.DataFrame) else y.to_numpy(), design)
        mean = results.predict(design)
        for X in (design, NUMBERS, NUMBERS.to_numpy()):
            check(results, X, y, mean, outputs)
    check(results, MIXED.iloc[:, ::-1], y, link(mean), outputs, scale="link")


def test_a_named_design_with_an_unnamed_response():
    results = sm.OLS(AMOUNT.to_numpy(), DESIGN).fit()
    check(results, NUMBERS.iloc[:, ::-1], AMOUNT, results.predict(DESIGN), ["amount"])
    results = sm.OLS(AMOUNT, DESIGN.to_numpy()).fit()
    check(results, NUMBERS, AMOUNT, results.predict(DESIGN), ["amount"])


@pytest.mark.parametrize(
    ("y", "classes"),
    [(THREE * 10, [0, 10, 20]), (LEVEL, ["high", "low", "mid"]), (RANKED, ["low", "mid", "high"])],
)
def test_multinomial_classes_follow_the_models_columns(y, classes):
    results = sm.MNLogit(y, DESIGN).fit(disp=0)
    ex = check(results, NUMBERS, y, results.predict(DESIGN), classes)
    # At the maximum likelihood, each class's mean probability is its share.
    np.testing.assert_allclose(ex.predictions.mean(axis=0), [(y == c).mean() for c in classes])
    margins = xk.Explainer(results, NUMBERS, scale="link").predictions
    np.testing.assert_allclose(softmax(margins, axis=1), ex.predictions)


def test_ordered_models():
    results = OrderedModel(RANKED, NUMBERS, distr="logit").fit(method="bfgs", disp=0)
    check(results, MIXED, RANKED, results.predict(NUMBERS), ["low", "mid", "high"])
    results = OrderedModel.from_formula("level ~ size + area", DATA).fit(method="bfgs", disp=0)
    check(results, MIXED, RANKED, results.predict(MIXED), ["low", "mid", "high"])
    with pytest.raises(ValueError, match="OrderedModel has none"):
        xk.Explainer(results, MIXED, scale="link")


@pytest.mark.parametrize(
    ("fit", "y", "outputs"),
    [
        (lambda: smf.ols(f"amount ~ {RIGHT}", DATA).fit(), "amount", ["amount"]),
        (lambda: smf.logit(f"two ~ {RIGHT}", DATA).fit(disp=0), "two", [1]),
        (lambda: smf.mnlogit(f"three ~ {RIGHT}", DATA).fit(disp=0), "three", [0, 1, 2]),
        (
            lambda: smf.glm(f"buy ~ {RIGHT}", DATA, family=sm.families.Binomial()).fit(),
            "buy",
            ["no"],
        ),
        (
            lambda: smf.glm(f"flag ~ {RIGHT}", DATA, family=sm.families.Binomial()).fit(),
            "flag",
            [False],
        ),
    ],
)
def test_formulas(fit, y, outputs):
    results = fit()
    ex = check(results, DATA[[*MIXED, y]], DATA[y], results.predict(MIXED), outputs)
    assert ex.features == tuple(MIXED)
    if ex.task == "classification":  # with an intercept, the residuals sum to zero
        np.testing.assert_allclose(ex.residuals("test").mean(axis=0), 0, atol=1e-7)


@pytest.mark.parametrize(
    ("left", "function"),
    [
        ("np.log(amount)", np.log),
        ("np.log1p(amount)", np.log1p),
        ("I(amount / 1000)", lambda y: y / 1000),
        ("I(amount / rooms)", lambda y: y / DATA.rooms[80:]),
        ("np.sqrt(Q('amount'))", np.sqrt),
    ],
)
def test_y_must_be_on_the_scale_of_the_formulas_left(left, function):
    results, test = smf.ols(f"{left} ~ size + share", DATA[:80]).fit(), DATA[80:]
    for rows in (DATA[:80], test, DATA[:10]):
        with pytest.raises(ValueError, match="y is not on that scale"):
            xk.Explainer(results, rows[["size", "share"]], rows.amount)
    ex = xk.Explainer(results, test[["size", "share"]], function(test.amount).rename("amount"))
    assert ex.outputs == (left,)
    expected = function(test.amount) - results.predict(test)
    np.testing.assert_allclose(ex.residuals("test")[:, 0], expected)


@pytest.mark.parametrize("shift", [-2, 1, 3])
@pytest.mark.parametrize(
    "left", ["np.log(price)", "np.sqrt(price)", "I(price / years)", "I(claims / years)"]
)
def test_rows_unlike_those_of_fitting_are_not_taken_for_another_scale(left, shift):
    rng = np.random.default_rng(0)
    x, years = np.r_[rng.normal(size=500), rng.normal(shift, size=100)], rng.uniform(0.5, 2, 600)
    price, claims = np.exp(1 + x / 2 + rng.normal(0, 0.3, 600)), rng.poisson(years * np.exp(x / 3))
    data = pd.DataFrame({"x": x, "years": years, "price": price, "claims": claims})
    results, test = smf.ols(f"{left} ~ x", data[:500]).fit(), data[500:]
    y = smf.ols(f"{left} ~ x", test).endog
    residuals = xk.Explainer(results, test[["x"]], y).residuals("test")
    np.testing.assert_allclose(residuals[:, 0], y - results.predict(test))


def test_a_weak_model_without_its_data_takes_a_y_that_has_drifted():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    data = pd.DataFrame({"x": x, "price": np.exp(10 + noise)})
    results = smf.ols("np.log(price) ~ x", data).fit()
    results.remove_data()
    residuals = xk.Explainer(results, data[["x"]], np.log(1.5 * data.price)).residuals("test")
    assert residuals.mean() == pytest.approx(np.log(1.5))


def test_also_when_the_model_has_kept_no_data():
    results = smf.ols("np.log(amount) ~ size + share", DATA.assign(amount=100 * AMOUNT)).fit()
    results.remove_data()
    xk.Explainer(results, NUMBERS, np.log(100 * AMOUNT))
    with pytest.raises(ValueError, match=r"predicts np.log\(amount\)"):
        xk.Explainer(results, NUMBERS, 100 * AMOUNT)


@pytest.mark.parametrize("given", [{"exposure": DATA.rooms}, {"offset": np.log(DATA.rooms)}])
def test_a_model_of_rates_is_not_compared_with_counts(given):
    counts = pd.Series(np.random.default_rng(0).poisson(DATA.rooms * 0.4), DATA.index, name="n")
    poisson = sm.GLM(counts, DESIGN, sm.families.Poisson(), **given)
    for results in (poisson.fit(), sm.Poisson(counts, DESIGN, **given).fit(disp=0)):
        with pytest.raises(ValueError, match="predicts n / exp"):
            xk.Explainer(results, NUMBERS, counts)
        residuals = xk.Explainer(results, NUMBERS, counts / DATA.rooms).residuals("test")
        assert DATA.rooms @ residuals[:, 0] == pytest.approx(0, abs=1e-6)  # the score equation


def test_a_formula_reads_polars():
    results = smf.ols(f"amount ~ {RIGHT}", DATA).fit()
    check(results, pl.from_pandas(MIXED), None, results.predict(MIXED), ["prediction"])


@pytest.mark.parametrize(
    ("kind", "y", "outputs"), [(sm.Logit, TWO, [1]), (sm.OLS, AMOUNT, ["amount"])]
)
def test_results_stripped_of_their_data(kind, y, outputs):
    results = kind(y, DESIGN).fit()
    expected = results.predict(DESIGN)
    results.remove_data()
    check(results, NUMBERS, y, expected, outputs)
    results = kind(y, DESIGN).fit()
    results.summary()  # statsmodels keeps the names only if it has shown them
    results.remove_data()
    check(results, NUMBERS.iloc[:, ::-1], y, expected, outputs)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (sm.OLS(AMOUNT, DESIGN), NUMBERS, "OLS is not fitted"),
        (sm.OLS(AMOUNT, DESIGN).fit(), NUMBERS[["size"]], "lacks the columns 'share', 'rooms'"),
        (sm.OLS(AMOUNT.to_numpy(), DESIGN.to_numpy()).fit(), NUMBERS[["size"]], "fitted on 4"),
        (smf.ols("amount ~ size", DATA).fit(), NUMBERS.to_numpy(), "by name.*DataFrame"),
        (
            smf.ols("amount ~ size + share", DATA).fit(),
            NUMBERS[["size"]],
            "lacks the column 'share'",
        ),
        (sm.tsa.AutoReg(AMOUNT.to_numpy(), 1).fit(), NUMBERS, "forecasts a series.*predict="),
    ],
)
def test_mismatches_are_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        xk.Explainer(model, X)
