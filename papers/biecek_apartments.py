"""Biecek and Burzykowski (2021), "Explanatory Model Analysis": the apartments chapters.

A linear model and a forest are refitted in R on DALEX's apartments, from the book's seed, and
judged on apartments_test. Section 16.6 shuffles once, on 1,000 rows. DALEX makes those draws from
the book's seed, and xaikit computes the losses from them.
"""

from collections.abc import Iterator

import r_bridge
import xaikit as xk
from papers.findings import Finding, printed


def run() -> Iterator[Finding]:
    train, test = (r_bridge.dataset(name, "DALEX") for name in ("apartments", "apartments_test"))
    X, y = test.drop(columns="m2.price"), test["m2.price"]
    linear = xk.Explainer(r_bridge.fit("lm(m2.price ~ ., data)", data=train), X, y)
    forest = xk.Explainer(
        r_bridge.fit("randomForest(m2.price ~ ., data)", data=train, seed=72), X, y
    )

    yield printed("4.5.4 Linear RMSE", "283.0865", xk.performance(linear).measures["rmse"])
    yield printed("4.5.4 Forest RMSE", "282.9519", xk.performance(forest).measures["rmse"])

    in_r = r_bridge.dalex.permutation_importance(forest, B=1, random_state=1980)
    found = xk.permutation_importance(forest, draws=in_r.provenance.arguments["draws"])
    losses = found.to_frame().set_index("feature")
    yield printed("16.6 RMSE, nothing shuffled", "271.9089", losses.baseline.iloc[0])
    yield printed("16.6 RMSE, district shuffled", "794.7619", losses.altered["district"])
    yield printed("16.6 RMSE, surface shuffled", "462.7374", losses.altered["surface"])
