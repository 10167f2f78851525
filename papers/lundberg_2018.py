"""Lundberg, Erion and Lee (2018), "Consistent Individualized Feature Attribution for Tree
Ensembles", Figure 1, as the authors' notebook in the shap repository computes it.

Fever and cough take four combinations, 500 times each. Model A is 80·fever·cough, and splits on
fever first. Model B adds 10·cough, and splits on cough first. Cough matters more in B, yet Saabas's
method, gain and split count all give it less. Saabas's values are a break-down in the order of the
splits. Gain and split count are XGBoost's own, and confirm that these are the paper's trees. A
shuffle changes half the rows, which gives the permutation importances in mean absolute error.
"""

from collections.abc import Iterator

import pandas as pd
import xgboost

import xaikit as xk
from papers.findings import SIGMAS, Finding, claimed, derived, printed

#: Added where both symptoms are absent, as the authors do, so that the tree splits there too.
NUDGE = 1e-4
#: The figure's whole numbers are exact. Only the nudge and float32 (8e-6 at 90) can move them.
EXACT = 2 * NUDGE

BASE = {"A": "20", "B": "25"}
FIGURE = {  # fever, cough
    "Tree SHAP": {"A": ("30", "30"), "B": ("30", "35")},
    "Marginal SHAP": {"A": ("30", "30"), "B": ("30", "35")},  # the same, as they are independent
    "Saabas": {"A": ("20", "40"), "B": ("40", "25")},
    "Mean |SHAP|": {"A": ("20", "20"), "B": ("20", "25")},
    "Gain, %": {"A": ("33.33", "66.67"), "B": ("56.14", "43.86")},
    "Split count": {"A": ("1", "2"), "B": ("2", "1")},
}


def run() -> Iterator[Finding]:
    X = pd.DataFrame({"fever": [0.0, 0, 1, 1] * 500, "cough": [0.0, 1, 0, 1] * 500})
    both, neither = X.iloc[[3]], (1 - X.fever) * (1 - X.cough)
    found = {}
    for model, extra, root in (("A", 0, "fever"), ("B", 10, "cough")):
        y = 80 * X.fever * X.cough + extra * X.cough + NUDGE * neither
        options = {"eta": 1, "max_depth": 2, "base_score": 0, "lambda": 0, "tree_method": "exact"}
        tree = xgboost.train(options | {"nthread": 1}, xgboost.DMatrix(X, y), 1)
        ex = xk.Explainer(tree, X, y)
        by_path = xk.shapley(ex, X, value_function="tree_path")
        gain = pd.Series(tree.get_score(importance_type="total_gain"))
        found[model] = {
            "Tree SHAP": by_path.contributions.iloc[3],
            "Marginal SHAP": xk.shapley(ex, both).contributions.iloc[0],
            "Saabas": xk.break_down(ex, both, order=[root]).contributions.iloc[0],
            "Mean |SHAP|": by_path.contributions.abs().mean(),
            "Gain, %": 100 * gain / gain.sum(),
            "Split count": pd.Series(tree.get_score(importance_type="weight")),
        }
        yield printed(f"{model}: base value", BASE[model], by_path.base.iloc[3], within=EXACT)
        for measure, figures in FIGURE.items():
            for symptom, figure in zip(X, figures[model], strict=True):
                value, within = found[model][measure][symptom], None if "." in figure else EXACT
                yield printed(f"{model}: {measure}, {symptom}", figure, value, within=within)

        shuffled = xk.permutation_importance(ex, loss="mae", repeats=100, random_state=0)
        for line in shuffled.to_frame().itertuples():
            # Half the time the other symptom is present, and the change is then 80 more.
            mean = (40 + extra * (line.feature == "cough")) / 2
            what = f"{model}: Permutation, {line.feature}"
            yield derived(what, mean, line.importance, within=SIGMAS * line.stderr)

    for measure in ("Tree SHAP", "Mean |SHAP|", "Saabas", "Gain, %", "Split count"):
        a, b = (found[model][measure]["cough"] for model in "AB")
        claim, holds = ("rises", b > a) if "SHAP" in measure else ("falls", b < a)
        yield claimed(f"Cough from A to B, {measure}", claim, f"{a:.0f} to {b:.0f}", holds)
