"""Tabular LIME: sample a neighbourhood, weigh it by nearness, and fit a small model to it.

M. T. Ribeiro, S. Singh and C. Guestrin (2016), "Why should I trust you?", algorithm 1.
"""

from typing import Any

from xaikit.core.checks import check_positive
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.local.surrogates.fitting import fit_widths
from xaikit.local.surrogates.options import Options
from xaikit.local.surrogates.statistics import TrainingStatistics
from xaikit.local.surrogates.surrogate import LocalSurrogate


def lime(
    ex: Explainer,
    rows: Any,
    *,
    n_features: int | None = 10,
    budget: int = 5000,
    discretizer: str | None = "auto",
    selection: str = "auto",
    surrogate: Any = "ridge",
    kernel: Any = "gaussian",
    width: float | None = None,
    neighborhood: str = "perturbed",
    k: int | None = None,
    standardize: bool = True,
    within_range: bool = False,
    statistics: TrainingStatistics | None = None,
    draws: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> LocalSurrogate:
    """Fit a small model to the predictions near each row. The defaults are the lime package's.

    Parameters
    ----------
    ex, rows
        The explainer, and a table of rows to explain.
    n_features
        The most features in a surrogate; None for all.
    budget
        The samples in a perturbed neighbourhood, of which the row is the first.
    discretizer
        Bins for numbers: ``"quartile"``, ``"decile"``, ``"entropy"`` (which needs ``y``) or None.
        ``"auto"`` is those of ``statistics`` if given, None if ``"centered"``, else quartiles.
    selection
        ``"forward"``, ``"highest_weights"``, ``"lasso_path"``, or ``"none"`` to keep all.
        ``"auto"`` is forward selection for up to six features, and else the highest weights.
    surrogate
        ``"ridge"``; ``"lasso"``, which chooses its own features; ``"tree"``, of depth three and
        read with ``.rules()``; or a scikit-learn linear model or ``DecisionTreeRegressor``.
    kernel, width
        A sample at distance d weighs exp(−d² / 2 width²) (``"gaussian"``), 1 − d / width
        (``"triangular"``), 1 within the width (``"uniform"``), or ``kernel(d, width)``.
        The width is by default 0.75 √features, or 0.25 for Gower distances.
    neighborhood, k
        ``"perturbed"`` draws each feature from the data's distribution. ``"centered"`` draws
        numbers around the row's values. ``"nearest"`` takes the ``k`` (by default 500) nearest
        rows of the data by Gower distance, and draws nothing.
    standardize
        Whether a number without bins has a weight per standard deviation, or per unit.
    within_range
        Whether real numbers without bins are drawn only within the data's range, stretched to a
        ``"centered"`` row. Otherwise an income may be negative, as in the lime package.
    statistics
        From :func:`training_statistics`, in place of the explainer's data.
    draws
        A table of perturbed rows to use instead of drawing them.
    random_state, n_jobs
        The seed, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"age": range(20, 61), "job": ["cook", "clerk"] * 20 + [None]})
    >>> ex = xk.Explainer(lambda d: 3.0 * (d.age > 50) - (d.job == "cook"), X)
    >>> xk.lime(ex, X.iloc[[38]], random_state=0).to_frame()[["condition", "weight"]].round(1)
        condition  weight
    0    age > 50     3.0
    1  job = cook    -1.0
    """
    options = Options(
        n_features=n_features,
        budget=budget,
        discretizer=discretizer,
        selection=selection,
        surrogate=surrogate,
        kernel=kernel,
        neighborhood=neighborhood,
        k=k,
        standardize=standardize,
        within_range=within_range,
        statistics=statistics,
        draws=draws,
    )
    run = Evaluator(ex)
    width = options.default_width(run) if width is None else check_positive("width", width)
    return fit_widths(run, run.encode(rows), options, [width], random_state, n_jobs)[0]
