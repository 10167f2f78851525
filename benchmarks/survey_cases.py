"""Tables and models of shapes that nothing was tuned on. Peers' processes import this too."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

#: Rows, numeric columns, categorical columns, their levels, classes, and the share missing.
SHAPES = {
    "tiny": (60, 2, 1, 3, 2, 0),
    "wide": (1_000, 990, 10, 4, 2, 0),
    "long": (1_000_000, 8, 2, 6, 2, 0),
    "many categories": (20_000, 4, 4, 2_000, 2, 0),
    "many classes": (3_000, 8, 2, 5, 30, 0),
    "many missing": (20_000, 15, 5, 5, 2, 0.6),
}


def table(n_rows, n_numbers, n_labels, n_levels, n_classes, missing):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numbers))
    codes = rng.integers(0, n_levels, (n_labels, n_rows))
    score = numbers[:, 0] * (1 + numbers[:, 1]) + codes[:1].sum(0) % 3 + rng.normal(size=n_rows)
    X = pd.DataFrame(numbers).add_prefix("number_")
    for j, own in enumerate(codes):
        X[f"label_{j}"] = pd.Categorical.from_codes(own, [f"level {k}" for k in range(n_levels)])
    if missing:
        X = X.mask(rng.random(X.shape) < missing)
    return X, pd.Series(pd.qcut(score, n_classes, labels=False), name="y")


def fitted(X, y):
    from lightgbm import LGBMClassifier

    trees = max(3, 100 // y.nunique())
    model = LGBMClassifier(n_estimators=trees, min_child_samples=5, n_jobs=1, verbose=-1)
    return model.fit(X[:20_000], y[:20_000])


@dataclass(frozen=True)
class Case:
    """A fitted classifier and its data, with the parts of them that both sides of a job get."""

    name: str
    model: Any
    X: pd.DataFrame
    y: pd.Series
    trees: bool = False

    @cached_property
    def row(self):
        return self.X.iloc[[3]]

    @cached_property
    def labels(self):
        return list(self.X.select_dtypes("category"))

    @cached_property
    def features(self):
        """For jobs that predict a table for each feature: at most 20, of both kinds."""
        return list(dict.fromkeys([*self.X.columns[:16], *self.X.columns[-4:]]))

    @cached_property
    def grid(self):
        return {
            name: list(self.X[name].dropna().unique()[:21])
            if name in self.labels
            else np.linspace(self.X[name].min(), self.X[name].max(), 21).tolist()
            for name in self.features
        }

    @cached_property
    def outputs(self):
        return [1] if self.y.max() == 1 else list(range(self.y.max() + 1))

    def head(self, n_rows):
        """The same with fewer rows, and with everything that is not timed worked out."""
        case = Case(self.name, self.model, self.X[:n_rows], self.y[:n_rows], self.trees)
        _ = case.row, case.grid, case.outputs
        return case

    def codes(self, table):
        """A table as numbers, for the peers that take nothing else."""
        return table.assign(**{n: table[n].cat.codes for n in self.labels}).to_numpy(float)

    def predict_codes(self, codes):
        table = pd.DataFrame(codes, columns=self.X.columns, copy=False)
        for name in self.labels:
            table[name] = pd.Categorical.from_codes(
                table[name].astype(int), dtype=self.X[name].dtype
            )
        return self.model.predict_proba(table)


def cases(shape):
    """Trees of a kind that no other benchmark uses, where one takes the shape; and a network."""
    from sklearn import ensemble
    from sklearn.neural_network import MLPClassifier

    from benchmarks.problems import pipeline

    X, y = table(*SHAPES[shape])
    trees = {
        "tiny": ensemble.GradientBoostingClassifier(),
        "wide": ensemble.ExtraTreesClassifier(30, min_samples_leaf=3),
        "long": ensemble.HistGradientBoostingClassifier(max_iter=30),
        "many classes": ensemble.ExtraTreesClassifier(30, min_samples_leaf=10),
        "many missing": ensemble.HistGradientBoostingClassifier(max_iter=50),
    }
    if shape in trees:
        numbers = X.assign(**{n: X[n].cat.codes.astype(float) for n in X.select_dtypes("category")})
        model = trees[shape].set_params(random_state=0).fit(numbers[:10_000], y[:10_000])
    else:
        numbers, model = X, fitted(X, y)
    yield Case(
        f"{shape}, {type(model).__name__.removesuffix('Classifier')}", model, numbers, y, True
    )

    network = pipeline(MLPClassifier((16,), max_iter=5, random_state=0))
    network.set_params(columntransformer__onehotencoder__sparse_output=shape == "many categories")
    yield Case(f"{shape}, network Pipeline", network.fit(X[:10_000], y[:10_000]), X, y)
