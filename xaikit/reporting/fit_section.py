"""The section on how well the model predicts."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from xaikit.overall.performance import Performance, performance
from xaikit.plots.style import Z95, number
from xaikit.reporting.analysis import Analysis
from xaikit.reporting.blocks import Block, Chart, Grid, Line, Text
from xaikit.reporting.digits import decimals_for, fixed

#: Curves are thinned and residuals binned, so that the page holds no row's prediction.
CURVE_POINTS, BINS = 60, 20
NO_TARGET = "It needs the observed targets: --target COLUMN, or Explainer(model, X, y)."
_ACRONYMS = {"r2": "R²", "f1": "F1", "brier": "Brier score"}
_ACRONYMS |= {name: name.upper() for name in ("auc", "mcc", "mae", "mse", "rmse", "mad", "mape")}


def fit(a: Analysis) -> Sequence[Block]:
    if a.ex.y is None:
        return a.skip("performance", NO_TARGET)
    found = a.keep("performance", performance(a.ex))
    frame = found.to_frame()
    joint = frame[frame.output.isna()]
    blocks: list[Block] = []
    if len(joint):
        blocks += [_measures("All classes together", joint), _confusion(found)]

    def one(k: int, output: Hashable) -> Sequence[Block]:
        own = found.select(output)
        caption = f"Measures for {output}" if len(found.outputs) > 1 else "Measures"
        table = _measures(caption, frame[[mine == output for mine in frame.output]])
        if own.called is None:
            return [table, *_regression(a, own, k)]
        confusion = [] if len(joint) else [_confusion(own)]
        return [table, *confusion, *_classification(own)]

    rule = "each row is called its likeliest class"
    if found.threshold is not None:
        rule = f"a row is called positive at {found.threshold:g} or more"
    note = f"On {len(found.labels):,} rows" + f"; {rule}" * (found.called is not None)
    return [*blocks, *a.by_output(one), Text(f"{note}.")]


def _measures(caption: str, frame: pd.DataFrame) -> Grid:
    rows = [
        [
            _ACRONYMS.get(line.measure, line.measure.replace("_", " ")),
            number(line.value) if np.isfinite(line.value) else "undefined",
            f"± {number(Z95 * line.stderr, digits=2)}" if np.isfinite(line.stderr) else "",
        ]
        for line in frame.itertuples()
    ]
    return Grid(caption, ["measure", "value", "95% interval"], rows, numeric=(1, 2))


def _confusion(found: Performance) -> Grid:
    matrix = found.confusion_matrix()
    rows = [[str(name), *(number(n, digits=4) for n in line)] for name, line in matrix.iterrows()]
    header = ["actual", *(f"called {name}" for name in matrix.columns)]
    return Grid("Rows by actual and predicted class", header, rows, range(1, len(header)))


def _classification(own: Performance) -> list[Block]:
    if np.ptp(own.observed) == 0:
        return [Text("Curves need rows both with and without this class.", "skipped")]
    roc = own.thresholds()
    along = (roc.fpr + roc.tpr).to_numpy()
    at = np.searchsorted(along, np.linspace(0, 2, CURVE_POINTS)).clip(max=len(roc) - 1)
    roc = roc.iloc[np.unique(at)]
    labels = [
        f"{line.fpr:.3f}" + f" (threshold {number(line.threshold)})" * bool(line.threshold < np.inf)
        for line in roc.itertuples()
    ]
    fpr, name = roc.fpr.to_numpy(), "true positive rate"
    lines = [Line(name, roc.tpr.to_numpy()), Line("chance", fpr, "chance")]
    charts: list[Block] = [Chart("ROC curve", "false positive rate", name, labels, fpr, lines)]
    if own.subject.scale == "response":
        bins = own.calibration()
        charts.append(_against("Calibration", bins, "predicted probability", "observed share", 3))
    return charts


def _regression(a: Analysis, own: Performance, k: int) -> list[Block]:
    weights = np.ones(len(own.labels)) if own.weights is None else own.weights
    table = pd.DataFrame({"predicted": own.predicted[:, 0], "observed": own.observed[:, 0]})
    n_bins = max(1, min(BINS, len(table) // 10))
    which = np.searchsorted(
        np.quantile(table.predicted, np.arange(1, n_bins) / n_bins), table.predicted
    )
    means = table.mul(weights, axis=0).groupby(which).sum()
    means = means.div(pd.Series(weights).groupby(which).sum(), axis=0).dropna()
    caption = "Observed against predicted, in bins of equal size"
    charts: list[Block] = [
        _against(caption, means, "mean prediction", "mean observed", a.decimals[k])
    ]
    residuals = own.residuals.to_numpy()
    if np.ptp(residuals) > 1e-9 * np.abs(residuals).max():
        counts, edges = np.histogram(residuals, BINS, weights=weights)
        charts.append(histogram("Residuals", edges, {"share of rows": counts}))
    return charts


def histogram(caption: str, edges: Any, counts: dict[str, Any]) -> Chart:
    """Shares of rows by residual, for one or two sets of rows."""
    lines = [
        Line(name, own / own.sum(), style)
        for (name, own), style in zip(counts.items(), ("main", "second"), strict=False)
    ]
    labels = [f"{number(a)} to {number(b)}" for a, b in pairwise(edges)]
    middles = (edges[:-1] + edges[1:]) / 2
    return Chart(caption, "observed − predicted", "share of rows", labels, middles, lines)


def _against(caption: str, bins: pd.DataFrame, x_name: str, y_name: str, decimals: int) -> Chart:
    x = bins.predicted.to_numpy()
    lines = [Line(y_name, bins.observed.to_numpy()), Line("a perfect model", x, "chance")]
    labels = [fixed(value, decimals_for(x)) for value in x]
    return Chart(caption, x_name, y_name, labels, x, lines, decimals)
