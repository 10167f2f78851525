"""Every library's estimators as `estimate(predict, rows, background, budget, seed)`.

The budget is in model rows for each explained row. Like xaikit, a peer gets the predictions for
the unaltered background and row on top of it.
"""

from functools import partial

import lightgbm
import numpy as np
import shap
import shapiq

import xaikit as xk


def ours(predict, rows, background, budget, seed):
    result = xk.shapley(xk.Explainer(predict, background), rows, budget=budget, random_state=seed)
    return result.contributions.to_numpy()


def squared_error(values, truth):
    """Relative to the exact values' own size, and averaged over the rows."""
    return float((((values - truth) ** 2).sum(axis=1) / (truth**2).sum(axis=1)).mean())


def kernel(predict, rows, background, budget, seed, l1_reg=False):
    np.random.seed(seed)  # noqa: NPY002
    explainer = shap.KernelExplainer(predict, background)
    n = budget // len(background)
    return explainer.shap_values(rows, nsamples=n, l1_reg=l1_reg, silent=True)


def permutation(predict, rows, background, budget, seed):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.PermutationExplainer(predict, masker, seed=seed)
    n_features = rows.shape[1]
    orders = budget // (len(background) * 2 * (n_features - 1))
    return explainer(rows, max_evals=orders * (2 * n_features + 1), silent=True).values


def sampling(predict, rows, background, budget, seed):
    np.random.seed(seed)  # noqa: NPY002
    explainer = shap.SamplingExplainer(predict, background)
    return explainer.shap_values(rows, nsamples=budget // 2, silent=True)


def from_shapiq(make, predict, rows, background, budget, seed):
    n_features = rows.shape[1]

    def game(row, coalitions):
        altered = np.where(coalitions.reshape(-1, 1, n_features), row, background)
        return predict(altered.reshape(-1, n_features)).reshape(-1, len(background)).mean(axis=1)

    values = []
    for i, row in enumerate(rows):
        found = make(n_features, random_state=seed + i).approximate(
            budget // len(background) + 2, partial(game, row)
        )
        values.append([found[(j,)] for j in range(n_features)])
    return np.array(values)


def regression_msr(n_features, random_state):
    # With its default proxy, on XGBoost 3.5, it misses even an additive game's values threefold.
    proxy = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, random_state=random_state)
    return shapiq.approximator.RegressionMSR(
        n_features, index="SV", proxy_model=proxy, random_state=random_state
    )


PEERS = {
    "shap Kernel": kernel,
    "shap Kernel, ten features": partial(kernel, l1_reg="num_features(10)"),
    "shap Permutation": permutation,
    "shap Sampling": sampling,
    "shapiq LeverageSHAP": partial(from_shapiq, shapiq.approximator.LeverageSHAP),
    "shapiq OddSHAP": partial(from_shapiq, shapiq.approximator.OddSHAP),
    "shapiq RegressionMSR": partial(from_shapiq, regression_msr),
}
