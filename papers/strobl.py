"""Strobl, Boulesteix, Zeileis and Hothorn (2007), "Bias in random forest variable importance
measures", the null case. The design is second-hand, from markusloecher/rfVarImpOOB.

120 rows have random labels, one normal predictor, and factors of 2, 4, 10 and 20 levels. No
predictor is of any use, yet impurity importance grows with the number of levels. Permutation
importance on fresh rows has expectation zero. These are 40 scikit-learn forests of 25 trees, which
split a factor on its codes; the paper's R forests split on any subset of its levels.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import xaikit as xk
from papers.findings import SIGMAS, Finding, claimed, derived

ROWS, FORESTS, LEVELS = 120, 40, (2, 4, 10, 20)


def simulate(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    factors = {f"{k} levels": rng.integers(k, size=ROWS) for k in LEVELS}
    X = pd.DataFrame({"normal": rng.normal(size=ROWS), **factors})
    return X, pd.Series(rng.integers(2, size=ROWS))


def run() -> Iterator[Finding]:
    rng = np.random.default_rng(0)
    impurity, permutation = [], []
    for seed in range(FORESTS):
        forest = RandomForestClassifier(25, random_state=seed).fit(*simulate(rng))
        ex = xk.Explainer(forest, *simulate(rng))
        found = xk.permutation_importance(ex, loss="error_rate", random_state=seed).to_frame()
        impurity.append(forest.feature_importances_[1:])
        permutation.append(found.set_index("feature").importance)

    means = np.mean(impurity, axis=0)
    obtained, rises = ", ".join(f"{mean:.2f}" for mean in means), (np.diff(means) > 0).all()
    yield claimed("Impurity, 2 to 20 levels", "rises", obtained, bool(rises))
    for feature, values in pd.DataFrame(permutation, columns=ex.features).items():
        yield derived(f"Permutation, {feature}", 0, values.mean(), within=SIGMAS * values.sem())
