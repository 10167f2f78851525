"""Biecek and Burzykowski (2021), "Explanatory Model Analysis": the Titanic chapters.

The data are DALEX's titanic_imputed, and the forest is refitted in R from the book's seed. Johnny D
and Henry are the book's two passengers. Three things do not go as printed:

- Table 8.1 averages 25 random orders and gives no seed. It is held to its own sampling error, and
  xaikit's exact values to the mean of all 5,040 orders.
- Section 12.6 asks for 100 neighbours, but DALEX ignores the spelling `neighbours` and takes 50.
- Chapter 15's AUC is too low. It comes out if tied predictions are ranked in the order of their
  rows, where a tie should count as a half.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import kolmogorov

import r_bridge
import xaikit as xk
from papers.findings import SIGMAS, Finding, derived, half_unit, printed, refuted

FOREST = """randomForest(
  factor(survived) ~ class + gender + age + sibsp + parch + fare + embarked, data
)"""
# This natural spline spans the same functions as the book's rms::rcs(age).
LOGISTIC = """glm(
  survived ~ gender + splines::ns(age, knots = c(23, 29, 37), Boundary.knots = c(13, 52)) +
    class + sibsp + parch + fare + embarked,
  binomial, data
)"""

ALONE = {"class": "1st", "gender": "male", "sibsp": 0.0, "parch": 0.0}
JOHNNY = ALONE | {"age": 8.0, "fare": 72.0, "embarked": "Southampton"}
HENRY = ALONE | {"age": 47.0, "fare": 25.0, "embarked": "Cherbourg"}

BREAK_DOWN = {
    "class": "0.185",
    "gender": "-0.124",
    "embarked": "0.105",
    "age": "-0.092",
    "fare": "-0.030",
    "sibsp": "-0.032",
    "parch": "-0.001",
}
TABLE_8_1 = {
    "age": "0.2525",
    "class": "0.0246",
    "embarked": "-0.0032",
    "fare": "0.0140",
    "gender": "-0.0943",
    "parch": "-0.0097",
    "sibsp": "0.0027",
}
OSCILLATIONS = {
    "sibsp": "0.16859406",
    "age": "0.16744554",
    "fare": "0.09942574",
    "parch": "0.01031683",
}


def run() -> Iterator[Finding]:
    titanic = r_bridge.dataset("titanic_imputed", "DALEX")
    X, y = titanic.drop(columns="survived"), titanic.survived
    logistic = xk.Explainer(r_bridge.fit(LOGISTIC, data=titanic), X, y)
    forest = xk.Explainer(r_bridge.fit(FOREST, data=titanic, seed=1313), X, y)

    yield printed("4.2.5 Logistic, Johnny D", "0.7677036", logistic.predict(JOHNNY).item())
    yield printed("4.2.5 Logistic, Henry", "0.4318245", logistic.predict(HENRY).item())
    yield printed("4.2.5 Forest, Johnny D", "0.422", forest.predict(JOHNNY).item())
    yield printed("4.2.5 Forest, Henry", "0.246", forest.predict(HENRY).item())
    yield from break_down(forest)
    yield from shapley(forest, X)
    yield from oscillations(forest, X)
    yield from diagnostics(forest)
    yield from auc(forest, X, y)


def break_down(forest: xk.Explainer) -> Iterator[Finding]:
    found = xk.break_down(forest, HENRY)
    yield printed("6 Mean prediction", "0.2353095", found.base.item())
    for feature, figure in BREAK_DOWN.items():
        yield printed(f"6 Break-down, {feature}", figure, found.contributions[feature].item())


def shapley(forest: xk.Explainer, X: pd.DataFrame) -> Iterator[Finding]:
    def worth(fixed: frozenset[str]) -> float:
        counts = X.assign(**{name: JOHNNY[name] for name in fixed}).value_counts()
        counts = counts[counts > 0]
        return float(np.average(forest.predict(counts.index.to_frame(index=False)), weights=counts))

    orders = xk.Game(list(X), worth).orders()
    exact = xk.shapley(forest, JOHNNY, method="exact").contributions.iloc[0]
    for feature, figure in TABLE_8_1.items():
        noise = orders[feature].std(ddof=0) / np.sqrt(25)
        tolerance = SIGMAS * noise + half_unit(figure)
        yield printed(f"8.1 Shapley, {feature}", figure, exact[feature], within=tolerance)
    for feature in TABLE_8_1:
        yield derived(f"8 All orders, {feature}", orders[feature].mean(), exact[feature])


def oscillations(forest: xk.Explainer, X: pd.DataFrame) -> Iterator[Finding]:
    # The book's grids are evenly spaced for the two counts too.
    grid = {name: np.linspace(X[name].min(), X[name].max(), 101) for name in OSCILLATIONS}
    found = xk.ceteris_paribus(forest, HENRY, features=list(grid), grid=grid).oscillations()
    for feature, figure in OSCILLATIONS.items():
        yield printed(f"11.6.1 Oscillation, {feature}", figure, found[feature].item())


def diagnostics(forest: xk.Explainer) -> Iterator[Finding]:
    fifty, hundred = (xk.local_fidelity(forest, HENRY, k=k, features="age") for k in (50, 100))
    yield refuted("12.6 KS statistic, 100 neighbours", "0.47767", hundred.ks_statistic)
    yield printed("12.6 KS statistic, 50 neighbours", "0.47767", fifty.ks_statistic)
    # R prints Kolmogorov's limit; SciPy's p-value, which xaikit gives, is for the finite sample.
    n = len(forest.X)
    limit = kolmogorov(fifty.ks_statistic * np.sqrt(50 * (n - 50) / n))
    yield printed("12.6 Its asymptotic p-value", "4.132e-10", limit)


def auc(forest: xk.Explainer, X: pd.DataFrame, y: pd.Series) -> Iterator[Finding]:
    found, predictions = xk.performance(forest).measures["auc"], forest.predict(X)
    pairs = predictions[y == 1, None] - predictions[y == 0]
    yield refuted("15 AUC", "0.8595467", found)
    yield derived("15 AUC, from all pairs", np.mean((pairs > 0) + (pairs == 0) / 2), found)

    untied = X.assign(rank=pd.Series(predictions, X.index).rank(method="first", ascending=False))
    by_rank = xk.Explainer(lambda rows: 1 / rows["rank"], untied, y, task="classification")
    yield printed("15 AUC, ties in row order", "0.8595467", xk.performance(by_rank).measures["auc"])
