"""How well the model predicts the explainer's data."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option, check_positive
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.result import PER_OUTPUT, Result, label_index, typed_values
from xaikit.overall import measures as scoring
from xaikit.overall import thresholds as curves
from xaikit.overall.calls import call_classes, confusion_cells
from xaikit.overall.comparison import MAX_OUTPUTS, Comparison, with_all_classes
from xaikit.overall.losses import is_multiclass, observed_targets
from xaikit.overall.sampling import Sample, population
from xaikit.plots import performance as drawing


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Performance(Result):
    """Targets beside predictions, and the measures and curves that follow from them.

    Standard errors treat the rows as a sample of new data.
    """

    labels: pd.Index
    #: Rows × outputs. For a class, ``observed`` is 1 or 0.
    observed: Array = field(metadata=PER_OUTPUT)
    predicted: Array = field(metadata=PER_OUTPUT)
    weights: Array | None = None
    #: For a classifier, rows × outputs: whether the row is predicted to have the class.
    called: Array | None = field(default=None, metadata=PER_OUTPUT)
    #: None where each row is called its likeliest class.
    threshold: float | None = None
    beta: float = 1.0
    classes: tuple[Hashable, ...] | None = None

    title = "Performance"

    @property
    def measures(self) -> pd.Series:
        """The measures by name: of the one output, or of all classes together."""
        if not is_multiclass(self):
            self._single(self.observed, "measures")
        found = self._measures(None if is_multiclass(self) else 0, self._rows)
        return pd.Series({name: own[0] for name, own in found.items()}, name=self.subject.model)

    @property
    def residuals(self) -> pd.Series:
        """Observed minus predicted, by row."""
        self._needs_response("residuals")
        values = self._single(self.observed - self.predicted, "residuals")
        return pd.Series(values, self.labels.rename("row"), name="residual")

    def to_frame(self) -> pd.DataFrame:
        """``measure, value, stderr``. Lines for all classes together have no output."""
        return self._table.copy()

    def thresholds(self) -> pd.DataFrame:
        """The ROC, precision-recall, lift and F-beta curves, with a line for each threshold.

        Rows that score at least ``threshold`` are called positive; ``share`` is their part of all.
        """
        return curves.threshold_table(*self._one_class("thresholds()"), self.beta)

    def partial_auc(self, *, fpr: Any = None, tpr: Any = None, standardize: bool = False) -> float:
        """The area of the ROC curve over a range ``(low, high)`` of either rate.

        ``standardize`` rescales it so that chance is 0.5 and perfection 1 (McClish 1989).
        """
        return curves.partial_auc(self.thresholds(), fpr, tpr, standardize)

    def threshold_for(self, *, fpr: Any = None, precision: Any = None, recall: Any = None) -> float:
        """The threshold with the most recall at no more than ``fpr``, or at least ``precision``.

        For ``recall``, the one that reaches it with the fewest false positives. Rows that score
        at least this much are called positive; infinity means that none can be.
        """
        limits = {"fpr": fpr, "precision": precision, "recall": recall}
        return float(curves.operating_point(self.thresholds(), limits).threshold)

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """The mean probability and the observed share, with its 95% interval, by quantile bin."""
        self._needs_response("calibration()")
        return curves.calibration_table(*self._one_class("calibration()"), bins)

    def confusion_matrix(self) -> pd.DataFrame:
        """Rows (or their weight) by actual and predicted class."""
        if self.called is None:
            raise _not_for_regression("confusion_matrix()")
        cells, names = confusion_cells(self, self.observed, self.called)
        table = np.bincount(cells, self.weights, len(names) ** 2).reshape(len(names), -1)
        return pd.DataFrame(table, label_index(names, "actual"), label_index(names, "predicted"))

    def plot(
        self,
        *others: Performance,
        kind: Any = None,
        fpr: Any = None,
        tpr: Any = None,
        max_outputs: int = MAX_OUTPUTS,
        ax: Any = None,
    ) -> Any:
        """Draw this model's errors, and those of ``others`` in the same panels.

        For a classifier ``kind`` is ``"roc"`` (the default), ``"precision_recall"``, ``"lift"``,
        ``"gain"``, ``"f_beta"``, ``"calibration"`` or ``"confusion"``. For any model it is
        ``"residuals"`` (against predictions; the default in regression), ``"observed"``,
        ``"histogram"`` or ``"exceedance"`` (the share of absolute residuals above each size).
        A list or ``"all"`` gives several panels and returns the figure; one panel returns the
        axes. ``fpr`` or ``tpr`` shades a range of the ROC curve and gives its partial area.
        Of more than ``max_outputs`` classes, the commonest get a curve.
        """
        counts = None if self.called is None else self.observed.sum(axis=0)
        shown, panels = Comparison(Performance, [self, *others], max_outputs, counts), []
        kinds = self._kinds(kind)
        for name in kinds:
            if name != "confusion":
                panels.append((name, {s: p._drawn(name, fpr, tpr) for s, p in shown.series()}))
                continue
            for result, model in zip(shown.results, shown.models, strict=True):
                parts = map(result.select, [o for o in result.outputs if o in shown.outputs])
                for part in [result] if is_multiclass(result) else parts:
                    series = (
                        model * bool(others) if part is result else shown.name(model, *part.outputs)
                    )
                    panels.append((name, {series: part.confusion_matrix()}))
        described = dict.fromkeys(r.subject.describe() for r in shown.results)
        title = f"{', '.join(shown.models)}: {', '.join(described)}"
        if shown.note and not (kinds == ["confusion"] and is_multiclass(self)):
            title += f" ({shown.note})"
        if "f_beta" in dict(panels) and any(other.beta != self.beta for other in others):
            raise ValueError("F-scores with different beta cannot share an axis. Use one beta=.")
        return drawing.plot_performance(
            panels, title=title, beta=self.beta, fpr=fpr, tpr=tpr, ax=ax
        )

    def _kinds(self, kind: Any) -> list[str]:
        own = drawing.FOR_RESIDUALS if self.called is None else drawing.FOR_CLASSES
        if kind is None:
            return [own[0]]
        if isinstance(kind, str) and kind == "all":
            margin = self.subject.scale == "link"
            return [
                name for name in own if name != "gain" and not (margin and name == "calibration")
            ]
        kinds = list(kind) if isinstance(kind, list | tuple) and kind else [kind]
        for name in kinds:
            check_option("kind", name, (*drawing.FOR_CLASSES, *drawing.FOR_RESIDUALS, "all"))
        return kinds

    def _drawn(self, kind: str, fpr: Any, tpr: Any) -> pd.DataFrame:
        """One output's table for a plot, with any figure for its legend in ``attrs``."""
        if kind in drawing.FOR_RESIDUALS:
            columns = {"observed": self.observed[:, 0], "predicted": self.predicted[:, 0]}
            weights = 1.0 if self.weights is None else self.weights
            return pd.DataFrame(columns).assign(residual=self.residuals.to_numpy(), weight=weights)
        table = self.calibration() if kind == "calibration" else self.thresholds()
        if kind == "roc":
            table.attrs["note"] = f"AUC {curves.partial_auc(table, (0, 1), None, False):.3f}"
            if fpr is not None or tpr is not None:
                table.attrs["note"] += f", partial {curves.partial_auc(table, fpr, tpr, False):.3f}"
        elif kind == "precision_recall":
            table.attrs["note"] = f"AP {(table.tpr.diff() * table.precision).sum():.3f}"
        return table

    @cached_property
    def _rows(self) -> Sample:
        n = len(self.labels)
        weights = np.ones(n) if self.weights is None else self.weights / self.weights.max()
        return Sample(np.arange(n), weights)

    def _measures(self, k: int | None, rows: Sample) -> scoring.Measures:
        """Replicates of the measures of one output, or for None of all classes together."""
        at = slice(None) if rows is self._rows else rows.positions
        margin = self.subject.scale == "link"
        if k is None:
            return scoring.joint_measures(self.observed[at], self.predicted[at], rows, margin)
        y, p = self.observed[at, k], self.predicted[at, k]
        if self.called is None:
            return scoring.regression_measures(y, p, rows)
        return scoring.class_measures(y, p, self.called[at, k], rows, self.beta, margin)

    @cached_property
    def _table(self) -> pd.DataFrame:
        n, lines, outputs = len(self.labels), [], []
        counts = self.observed.sum(axis=0)
        rarest = np.full(len(counts), n) if self.called is None else np.minimum(counts, n - counts)
        for k in [None] * is_multiclass(self) + list(range(len(self.outputs))):
            measures = partial(self._measures, k)
            errors = scoring.standard_errors(measures, self._rows, np.min(rarest[k]))
            for (name, (value,)), stderr in zip(measures(self._rows).items(), errors, strict=True):
                lines.append((name, value, stderr))
                outputs.append(None if k is None else self.outputs[k])
        frame = pd.DataFrame(lines, columns=["measure", "value", "stderr"])
        return frame.assign(model=self.subject.model, output=typed_values(outputs))

    def _one_class(self, what: str) -> tuple[Array, Array, Sample]:
        if self.called is None:
            raise _not_for_regression(what)
        return self._single(self.observed, what), self.predicted[:, 0], self._rows

    def _display(self) -> pd.DataFrame:
        return with_all_classes(super()._display())

    def _needs_response(self, what: str) -> None:
        if self.subject.scale == "link":
            raise ValueError(f"{what} needs probabilities, and this explainer gives a margin.")

    def _heading(self) -> list[str]:
        rule = "each row called its likeliest class"
        if self.threshold is not None:
            rule = f"rows called positive at {self.threshold:g} or more"
        return [
            *super()._heading(),
            f"On {len(self.labels):,} rows" + f"; {rule}" * (self.called is not None),
        ]


def _not_for_regression(what: str) -> ValueError:
    return ValueError(f"{what} is for classifiers, and this model predicts numbers.")


def performance(ex: Explainer, *, threshold: float | None = None, beta: float = 1.0) -> Performance:
    """Measures, curves and residuals of the model on the explainer's data.

    Parameters
    ----------
    ex
        An explainer with ``y``. Its sample weights weigh the rows.
    threshold
        A row is called positive if its probability is at least this: by default 0.5, or 0 for a
        margin. When all of several classes are explained, each row is called its likeliest.
    beta
        How many times more recall counts than precision in the F-beta score.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"p": [0.1, 0.4, 0.35, 0.8]})
    >>> found = xk.performance(xk.Explainer(lambda d: d.p, X, [0, 0, 1, 1]))
    >>> float(found.measures["auc"]), found.threshold_for(fpr=0.0)
    (0.75, 0.8)
    """
    run = Evaluator(ex)
    arguments = {"threshold": threshold, "beta": (beta := check_positive("beta", beta))}
    observed, rows = observed_targets(ex, "performance", ranks=True), population(ex)
    at = slice(None) if len(rows) == len(ex.data) else rows.positions
    observed, predicted, called = observed[at], ex.predictions[at], None
    if ex.task == "classification":
        called, threshold = call_classes(ex, predicted, threshold)
    elif threshold is not None:
        raise _not_for_regression("threshold=")
    return Performance(
        subject=run.subject,
        provenance=run.provenance("performance", "measures of fit", arguments),
        labels=ex.data.labels[at],
        observed=observed,
        predicted=predicted,
        weights=None if ex.sample_weight is None else rows.weights,
        called=called,
        threshold=threshold,
        beta=beta,
        classes=ex.classes,
    )
