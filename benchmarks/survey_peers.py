"""Each survey job as a user of another library would write it: a function of a ``Case``.

A peer returns its numbers if they should equal xaikit's, and None if each side draws its own.
Libraries are imported where they are used, so that a new process loads only what its job needs.
"""

import numpy as np

#: Model rows for sampled Shapley values: whole orders of 1,000 features, over so many rows.
BUDGET, BACKGROUND = 40_100, 10


def shap_tree(c):
    import shap

    masker = shap.maskers.Independent(c.X, max_samples=len(c.X))
    return shap.TreeExplainer(c.model, masker).shap_values(c.X[:10], check_additivity=False)


def shap_tree_path(c):
    import shap

    return shap.TreeExplainer(c.model).shap_values(c.X[:10], check_additivity=False)


def shap_tree_interactions(c):
    import shap

    return shap.TreeExplainer(c.model).shap_interaction_values(c.row)


def shap_sampling(c):
    import shap

    explainer = shap.SamplingExplainer(c.predict_codes, c.codes(c.X))
    explainer.shap_values(c.codes(c.row), nsamples=BUDGET // 2, silent=True)


def shap_kernel(c):
    import shap

    explainer = shap.KernelExplainer(c.predict_codes, c.codes(c.X))
    explainer.shap_values(c.codes(c.row), nsamples=BUDGET // len(c.X), l1_reg=False, silent=True)


def shap_permutation(c):
    import shap

    masker = shap.maskers.Independent(c.codes(c.X), max_samples=len(c.X))
    explainer = shap.PermutationExplainer(c.predict_codes, masker)
    explainer(c.codes(c.row), max_evals=BUDGET // len(c.X), silent=True)


def shap_kmeans(c):
    import shap

    shap.kmeans(c.codes(c.X), 20)


def _dalex(c, precalculate=False):
    """An explainer for each output, since dalex takes one at a time."""
    import dalex

    for k in c.outputs:
        yield dalex.Explainer(
            c.model,
            c.X,
            (c.y == k).astype(int),
            predict_function=lambda model, table, k=k: model.predict_proba(table)[:, k],
            precalculate=precalculate,
            verbose=False,
        )


def dalex_break_down(c):
    options = {"type": "break_down", "order": np.arange(c.X.shape[1])}
    found = [explainer.predict_parts(c.row, **options).result for explainer in _dalex(c)]
    return np.column_stack([steps.contribution[1:-1] for steps in found])


def _dalex_profiles(c, rows):
    options = {"variable_splits": c.grid, "variable_splits_with_obs": False, "verbose": False}
    found = [explainer.predict_profile(rows, **options).result for explainer in _dalex(c)]
    return np.column_stack(
        [
            np.concatenate(
                [
                    own._yhat_[own._vname_ == n].to_numpy().reshape(len(rows), -1).mean(0)
                    for n in c.grid
                ]
            )
            for own in found
        ]
    )


def dalex_profiles(c):
    return _dalex_profiles(c, c.row)


def dalex_dependence(c):
    return _dalex_profiles(c, c.X)


def dalex_importance(c):
    for explainer in _dalex(c):
        explainer.model_parts(N=None, B=3, variables=c.features)


def dalex_performance(c):
    for explainer in _dalex(c, precalculate=True):
        explainer.model_performance()


def dalex_surrogate(c):
    for explainer in _dalex(c, precalculate=True):
        explainer.model_surrogate(max_vars=c.X.shape[1], max_depth=3)


def sklearn_dependence(c):
    from sklearn.inspection import partial_dependence

    options = {"categorical_features": c.labels or None, "kind": "both", "method": "brute"}
    return np.concatenate(
        [
            partial_dependence(c.model, c.X, [name], custom_values={name: values}, **options)[
                "average"
            ].T
            for name, values in c.grid.items()
        ]
    )


def sklearn_importance(c):
    from sklearn.inspection import permutation_importance

    if len(c.features) < c.X.shape[1]:
        raise NotImplementedError("it shuffles every column")
    scoring = "roc_auc" if len(c.outputs) == 1 else "neg_log_loss"
    permutation_importance(c.model, c.X, c.y, scoring=scoring, n_repeats=3)


def sklearn_metrics(c):
    from sklearn import metrics

    scores = c.model.predict_proba(c.X)
    called = scores.argmax(axis=1)
    metrics.precision_recall_fscore_support(c.y, called)
    metrics.accuracy_score(c.y, called)
    metrics.log_loss(c.y, scores)
    for k in c.outputs:
        metrics.roc_auc_score(c.y == k, scores[:, k])
        metrics.brier_score_loss(c.y == k, scores[:, k])


def sklearn_surrogate(c):
    from sklearn.tree import DecisionTreeRegressor

    scores, codes = c.model.predict_proba(c.X), c.codes(c.X)
    for k in c.outputs:
        tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=5).fit(codes, scores[:, k])
        tree.score(codes, scores[:, k])


def effector_accumulated(c):
    import effector

    codes, at = c.codes(c.X), [c.X.columns.get_loc(n) for n in c.features if n not in c.labels]
    if np.isnan(codes).any():
        raise NotImplementedError("it takes no missing values")
    for k in c.outputs:
        found = effector.ALE(codes, lambda t, k=k: c.predict_codes(t)[:, k], nof_instances="all")
        found.fit(at, binning_method=effector.axis_partitioning.Fixed(20, min_points_per_bin=0))


def pandas_correlations(c):
    c.X.assign(**{name: c.X[name].cat.codes for name in c.labels}).corr("spearman")


def gower_matrix(c):
    import gower

    table = c.X.astype(dict.fromkeys(c.labels, object))
    gower.gower_matrix(table[:100], table)


def gower_topn(c):
    import gower

    table = c.X.astype(dict.fromkeys(c.labels, object))
    gower.gower_topn(table[3:4], table, n=50)


def lime_statistics(c):
    _lime(c)


def lime_row(c):
    _lime(c).explain_instance(c.codes(c.row)[0], c.predict_codes, labels=c.outputs)


def lime_repeats(c):
    explainer = _lime(c)
    for _ in range(3):
        explainer.explain_instance(c.codes(c.row)[0], c.predict_codes, labels=c.outputs)


def lime_pick(c):
    from lime.submodular_pick import SubmodularPick

    options = {"method": "full", "num_exps_desired": 2, "labels": c.outputs, "num_samples": 1000}
    SubmodularPick(_lime(c), c.codes(c.X[:5]), c.predict_codes, top_labels=None, **options)


def _lime(c):
    from lime.lime_tabular import LimeTabularExplainer

    labels = [c.X.columns.get_loc(name) for name in c.labels]
    return LimeTabularExplainer(c.codes(c.X), categorical_features=labels)


def other_class(c):
    """The second most probable class of the row."""
    return int(np.argsort(c.model.predict_proba(c.row)[0])[-2])


def dice_random(c):
    import dice_ml

    numbers = [name for name in c.X if name not in c.labels]
    data = dice_ml.Data(dataframe=c.X.assign(y=c.y), continuous_features=numbers, outcome_name="y")
    search = dice_ml.Dice(data, dice_ml.Model(model=c.model, backend="sklearn"), method="random")
    search.generate_counterfactuals(c.row, 1, desired_class=other_class(c), random_seed=0)
