"""Every public method on tables, set to do the same work as its peers."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

import xaikit as xk
from benchmarks import survey_peers as peers
from benchmarks.survey_cases import Case
from benchmarks.survey_peers import BACKGROUND, BUDGET

#: Public functions that are no job on a table, and the benchmark that times each.
ELSEWHERE = {
    "unstructured": ["text_game", "image_game", "gradient_shap", "deep_shap"],
    "report": ["report"],
    "survey, after each job": ["load", "to_excel"],
    "nowhere: the peers' own code, and made-up data": [
        *("run_dalex", "run_lime", "run_shap", "run_shapiq", "simulate")
    ],
}
#: These never use the model, and nor do their peers, so their explainer gets a constant.
WITHOUT_THE_MODEL = {"neighbors", "summarize", "training_statistics", "feature_associations"}


@dataclass(frozen=True)
class Job:
    function: str
    #: By name. With none, or none that takes the case, the yardstick is the model's own time.
    peers: Mapping[str, Callable[[Case], Any]] = field(default_factory=dict)
    options: Callable[[Case], dict[str, Any]] = lambda c: {}
    #: How many of the data's rows both sides get, and how many of them are explained.
    data_rows: int | None = None
    rows: int = 1
    #: The numbers that a peer's should equal.
    numbers: Callable[[Any], Any] | None = None
    variant: str = ""
    needs_trees: bool = False
    #: For arguments other than an explainer and rows: ``call(c, make_explainer, **options)``.
    call: Callable[..., Any] | None = None

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.function, self.variant]))

    def case(self, c: Case) -> Case:
        c = c.head(self.data_rows)
        if self.function in ("drop_column_importance", "influential_rows"):
            return replace(c, model=clone(c.model).fit(c.X, c.y))  # they fit on the same rows
        return c

    def settings(self, c: Case) -> dict[str, Any]:
        seeded = "random_state" in inspect.signature(getattr(xk, self.function)).parameters
        return self.options(c) | ({"random_state": 0} if seeded else {})

    def explainer(self, c: Case) -> xk.Explainer:
        if self.function in WITHOUT_THE_MODEL:
            return xk.Explainer(lambda table: np.zeros(len(table)), c.X, progress=False)
        margin = self.needs_trees and "ExtraTrees" not in c.name
        scale = "link" if margin else "response"
        return xk.Explainer(c.model, c.X, c.y, scale=scale, progress=False)

    def ready(self, c: Case) -> Callable[..., Any]:
        """The part that is timed, as a function that makes an explainer unless it is given one."""
        function, settings = getattr(xk, self.function), self.settings(c)
        second = [*inspect.signature(function).parameters, None][1]
        rows = [c.row if self.rows == 1 else c.X[: self.rows]] if second in ("row", "rows") else []

        def run(make=lambda: self.explainer(c)):
            if self.call is not None:
                return self.call(c, make, **settings)
            return function(make(), *rows, **settings)

        return run


def given(**options):
    return lambda c: options


def on_trees(function, variant, peer, rows, **options):
    def numbers(result):
        return result.phi

    return Job(function, {"shap": peer}, given(**options), 100, rows, numbers, variant, True)


def sampled(method, peer):
    options = given(method=method, budget=BUDGET)
    return Job("shapley", {"shap": peer}, options, BACKGROUND, variant=method)


def measure(function):
    def options(c):
        shape = 1, c.X.shape[1], len(c.outputs)
        return {"attributions": np.random.default_rng(0).normal(size=shape), "rows": c.row}

    return Job(function, options=options, data_rows=20_000)


def _attributions(c, seed=0):
    ex = xk.Explainer(c.model, c.X, c.y, progress=False)
    return xk.shapley(ex, c.row, method="strumbelj", budget=BUDGET, random_state=seed)


def _pick(c, make):
    return xk.submodular_pick(xk.lime(make(), c.X[:5], budget=1000, random_state=0), n=2)


def _numbers(c):
    return [name for name in c.features if name not in c.labels]


JOBS = [
    Job("shapley"),
    on_trees("shapley", "trees", peers.shap_tree, 10),
    on_trees("shapley", "tree paths", peers.shap_tree_path, 10, value_function="tree_path"),
    sampled("strumbelj", peers.shap_sampling),
    sampled("kernel", peers.shap_kernel),
    sampled("permutation", peers.shap_permutation),
    Job("shapley_interactions"),
    on_trees(
        "shapley_interactions",
        "tree paths",
        peers.shap_tree_interactions,
        1,
        value_function="tree_path",
    ),
    Job("summarize", {"shap": peers.shap_kmeans}, given(k=20), 20_000),
    Job(
        "break_down",
        {"dalex": peers.dalex_break_down},
        lambda c: {"order": list(c.X)},
        50,
        numbers=lambda r: r.phi,
    ),
    Job(
        "ceteris_paribus",
        {"dalex": peers.dalex_profiles},
        lambda c: {"grid": c.grid},
        numbers=lambda r: r.curves,
    ),
    Job(
        "gower_distance",
        {"gower": peers.gower_matrix},
        data_rows=5000,
        call=lambda c, make: xk.gower_distance(c.X[:100], c.X),
    ),
    Job("neighbors", {"gower": peers.gower_topn}),
    Job("local_fidelity", options=lambda c: {"features": c.features}),
    Job("training_statistics", {"lime": peers.lime_statistics}),
    Job("lime", {"lime": peers.lime_row}),
    Job("lime_stability", {"lime": peers.lime_repeats}, given(repeats=3), 20_000),
    Job("lime_sweep", {"lime": peers.lime_repeats}, given(widths=[1, 2, 4], n_features=10), 20_000),
    Job("submodular_pick", {"lime": peers.lime_pick}, data_rows=20_000, call=_pick),
    Job("counterfactual", {"DiCE": peers.dice_random}, lambda c: {"target": peers.other_class(c)}),
    Job(
        "partial_dependence",
        {"scikit-learn": peers.sklearn_dependence, "dalex": peers.dalex_dependence},
        lambda c: {"grid": c.grid},
        200,
        numbers=lambda r: r.effect,
    ),
    Job(
        "accumulated_effects",
        {"effector": peers.effector_accumulated},
        lambda c: {"features": _numbers(c), "grid": 21, "spacing": "uniform", "max_rows": None},
        2000,
    ),
    Job("observed_effects"),
    Job(
        "permutation_importance",
        {"scikit-learn": peers.sklearn_importance, "dalex": peers.dalex_importance},
        lambda c: {"features": c.features, "repeats": 3},
        1000,
    ),
    Job(
        "drop_column_importance",
        {},
        lambda c: {"train": (c.X, c.y), "features": c.features[:2]},
        300,
    ),
    Job("influential_rows", {}, lambda c: {"train": (c.X, c.y), "candidates": 2}, 300),
    Job("interaction_strength", options=lambda c: {"features": c.features[:3], "max_rows": 100}),
    Job("feature_associations", {"pandas": peers.pandas_correlations}, data_rows=50_000),
    Job(
        "surrogate_tree",
        {"dalex": peers.dalex_surrogate, "scikit-learn": peers.sklearn_surrogate},
        data_rows=20_000,
    ),
    Job("performance", {"dalex": peers.dalex_performance, "scikit-learn": peers.sklearn_metrics}),
    Job("most_confused"),
    Job("typical_row"),
    *map(measure, ["deletion", "insertion", "pgi", "pgu", "infidelity"]),
    Job(
        "max_sensitivity",
        options=given(method="strumbelj", budget=BUDGET // 4, samples=2),
        data_rows=100,
    ),
    Job(
        "compare",
        options=given(methods=["strumbelj"], budgets=BUDGET // 4, seeds=2, exact=False),
        data_rows=100,
    ),
    Job(
        "disagreement",
        options=lambda c: {"attributions": {str(i): _attributions(c, i) for i in range(2)}},
        data_rows=100,
        call=lambda c, make, attributions: xk.disagreement(attributions),
    ),
    Job(
        "verify",
        options=lambda c: {"result": _attributions(c)},
        data_rows=100,
        call=lambda c, make, result: xk.verify(result, make()),
    ),
]


def not_timed() -> set[str]:
    public = {name for name in xk.__all__ if inspect.isfunction(getattr(xk, name))}
    return public.difference({job.function for job in JOBS}, *ELSEWHERE.values())
