"""Permutation importance against iml and DALEX on their own shuffles, and DALEX's performance."""

from collections.abc import Iterator

import numpy as np

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.checks.subset import Subset
from r_bridge.errors import CannotCompareError
from r_bridge.job import dalex_shuffles, iml_shuffles
from r_bridge.session import call
from xaikit.core.checks import Array
from xaikit.overall.losses import has_margin, is_multiclass
from xaikit.overall.performance import performance
from xaikit.overall.permutation import Shuffles, permutation_importance

N_ROWS, N_COLUMNS, REPEATS = 200, 20, 3
#: The rows that DALEX is asked to draw for each repeat.
N_DRAWN = 150
PERFORMANCE_ROWS, PERFORMANCE_COLUMNS = 5000, 200
#: Our names for DALEX's measures, where they differ.
RENAMED = {"mad": "median_absolute_error"}


def _iml(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, N_ROWS, N_COLUMNS)
    line, y = "permutation_importance", part.targets(output, "permutation_importance")
    if has_margin(part.ex):
        raise CannotCompareError(
            "iml's losses need probabilities, and this explainer gives a margin"
        )
    request = {"y": y, "loss": "mae", "repeats": REPEATS, "compare": "difference"}
    found = call("iml_importance", model=part.model, data=part.data, **request, seed=case.r_seed)
    losses = _losses(part, output, "mae", iml_shuffles(found))
    ours = np.quantile(losses[1:] - losses[0], [0.05, 0.5, 0.95], axis=1)
    yield Pair(line, ours, found["quantiles"], part.noting(f"on iml's {REPEATS} shuffles"))


def _dalex(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, N_ROWS, N_COLUMNS)
    line, y = "permutation_importance sampled", part.targets(output, "permutation_importance")
    size = min(N_DRAWN, len(y))

    def in_dalex(by_auc: bool) -> tuple[Array, Shuffles]:
        model = part.model | {"task": "classification" if by_auc else "regression"}
        request = {"y": y, "B": REPEATS, "N": size, "seed": case.r_seed}
        found = call("dalex_importance", model=model, data=part.data, **request)
        return found["losses"], dalex_shuffles(found)

    # Every draw must hold both classes, and the order of the scores must not hang on rounding.
    by_auc = case.ex.task == "classification" and min(y.sum(), (1 - y).sum()) > len(y) - size
    by_auc = bool(by_auc and case.ex.precision < 1e-12)
    if by_auc:
        theirs, draws = in_dalex(True)
        by_auc = all(map(_clearly_ranked, _shuffled_scores(part, output, draws)))
    if has_margin(part.ex) and not by_auc:
        raise CannotCompareError("a margin has only its AUC, which rounding decides on these rows")
    if not by_auc:
        theirs, draws = in_dalex(False)
    ours = _losses(part, output, "one_minus_auc" if by_auc else "rmse", draws)
    note = part.noting(f"{'1 − AUC' if by_auc else 'RMSE'} on DALEX's {REPEATS} draws")
    yield Pair(line, ours, theirs, note, 1e-9 if by_auc else None)


def _losses(part: Subset, output: int, loss: str, draws: Shuffles) -> Array:
    """(1 + features) × repeats: the loss as it is, and then with each feature shuffled."""
    found = permutation_importance(part.ex, loss=loss, features=part.names, draws=draws)
    return np.vstack([found.full[None, :, output], found.altered[..., output]])


def _shuffled_scores(part: Subset, output: int, draws: Shuffles) -> Iterator[Array]:
    """The model's own scores for each table that DALEX ranks."""
    ex = part.ex
    for rows, donors in zip(draws.rows, draws.donors, strict=True):
        yield ex.predictions[rows, output]
        tables = np.tile(ex.data.values[rows], (len(donors), 1, 1))
        for table, j, own in zip(tables, part.columns, donors, strict=True):
            table[:, j] = ex.data.values[own, j]
        yield from ex.predict_encoded(ex.schema, np.concatenate(tables))[:, output].reshape(
            -1, len(rows)
        )


def _clearly_ranked(scores: Array) -> bool:
    """DALEX counts scores as tied if they agree to 15 digits."""
    scores = np.unique(scores)
    return bool((np.diff(scores) > 1e-12 * np.abs(scores[1:])).all())


def _performance(case: Case, output: int) -> Iterator[Pair]:
    part = Subset.of(case, output, PERFORMANCE_ROWS, PERFORMANCE_COLUMNS)
    y, ex = part.targets(output, "performance"), part.ex
    task = "classification" if ex.task == "classification" else "regression"
    found = call("dalex_measures", model=part.model, data=part.data, y=y, task=task)
    theirs = {RENAMED.get(name, name): float(value[0]) for name, value in found.items()}
    notes = []
    if is_multiclass(ex) or has_margin(ex):  # DALEX would call a row positive at 0.5
        theirs, notes = {"auc": theirs["auc"]}, ["the AUC alone"]
    if "auc" in theirs and not _clearly_ranked(ex.predictions[:, output]):
        del theirs["auc"]
        notes = ["without the AUC, since some scores differ only by rounding"]
    # With no row rightly called positive, DALEX's F1 is 0 / 0.
    theirs = {name: value for name, value in theirs.items() if np.isfinite(value)}
    ours = performance(ex).select(ex.outputs[output]).measures[list(theirs)].to_numpy()
    # The measures have different units, so large ones are compared relative to their size.
    values = np.array(list(theirs.values()))
    size, tolerance = np.maximum(1, np.abs(values)), max(1e-9, 32 * ex.precision)
    yield Pair("performance", ours / size, values / size, part.noting(*notes), tolerance)


CHECKS = (
    Check({"permutation_importance": "iml::FeatureImp"}, _iml),
    Check({"permutation_importance sampled": "DALEX::model_parts"}, _dalex),
    Check({"performance": "DALEX::model_performance"}, _performance),
)
