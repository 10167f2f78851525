"""From a result to a rendered figure, beside the same plot of shap, lime and scikit-learn."""

import warnings
from functools import partial

import matplotlib.pyplot as plt
import shap
from lime.lime_tabular import LimeTabularExplainer
from sklearn import metrics
from sklearn.inspection import PartialDependenceDisplay, partial_dependence

import xaikit as xk
from benchmarks.harness import Line, timed
from benchmarks.survey_cases import fitted, table


def run(quick):
    warnings.simplefilter("ignore")
    X, y = table(2000 if quick else 20_000, 20, 0, 1, 2, 0)
    model = fitted(X[:2000], y[:2000])
    for job, peer, ours, theirs in [*_shapley(model, X), *_others(model, X, y)]:
        yield Line(job, _drawing(ours), _drawing(theirs), peer, 1)


def _drawing(plot):
    def draw():
        plot()
        figure = plt.gcf()
        if figure.get_layout_engine() is None:  # or long labels would be cut off
            figure.tight_layout()
        figure.canvas.draw()
        plt.close("all")

    draw()
    return timed(draw)[0]


def _shapley(model, X):
    ex = xk.Explainer(model, X, scale="link")
    one, many = (xk.shapley(ex, rows, value_function="tree_path") for rows in (X[:1], X))
    values, plots = many.to_shap(), shap.plots
    theirs = {
        "waterfall": partial(plots.waterfall, values[0], max_display=12, show=False),
        "force": partial(plots.force, values[0], matplotlib=True, show=False),
        "importance": partial(plots.bar, values, max_display=12, show=False),
        "beeswarm": partial(plots.beeswarm, values, max_display=12, show=False),
        "dependence": partial(plots.scatter, values[:, 0], color=values, show=False),
    }
    for kind, plot in theirs.items():
        result = one if kind in ("waterfall", "force") else many
        options = {"feature": X.columns[0]} if kind == "dependence" else {}
        ours = partial(result.plot, kind=kind, **options)
        yield f"Shapley values, {kind}, {len(result.rows):,} row(s)", "shap", ours, plot


def _others(model, X, y):
    ex, features = xk.Explainer(model, X, y), list(X.columns[:6])
    theirs = LimeTabularExplainer(X.to_numpy()).explain_instance(
        X.to_numpy()[0], model.predict_proba
    )
    yield "LIME", "lime", xk.lime(ex, X[:1]).plot, theirs.as_pyplot_figure

    curves = [partial_dependence(model, X[:100], [name], kind="both") for name in features]
    display = PartialDependenceDisplay(
        curves,
        features=[(j,) for j in range(6)],
        feature_names=features,
        target_idx=0,
        deciles={
            j: X[name].quantile([0.1, 0.5, 0.9]).to_numpy() for j, name in enumerate(features)
        },
        kind="both",
        subsample=50,
    )
    effects = xk.partial_dependence(ex, features=features, max_rows=100)
    yield (
        "PDP with 50 ICE curves",
        "scikit-learn",
        partial(effects.plot, individual=50),
        display.plot,
    )

    roc = partial(metrics.RocCurveDisplay.from_predictions, y, ex.predict(X))
    yield "ROC curve", "scikit-learn", partial(xk.performance(ex).plot, kind="roc"), roc
