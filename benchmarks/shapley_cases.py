"""Black boxes whose exact Shapley values are known, each with 100 background rows."""

import warnings
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import xaikit as xk
from benchmarks import problems

N_BACKGROUND = 100


@dataclass(frozen=True)
class Case:
    name: str
    #: A function of an array. Categories are codes, which every peer can take.
    predict: Any
    data: np.ndarray
    #: `truth(rows, background)` gives exact values, rows × features.
    truth: Any

    def split(self, n_rows):
        order = np.random.default_rng(0).permutation(len(self.data))
        return self.data[order[N_BACKGROUND:][:n_rows]], self.data[order[:N_BACKGROUND]]


def exact(model, rows, background, method="exact"):
    ex = xk.Explainer(model, background)
    return xk.shapley(ex, rows, method=method).contributions.to_numpy()


def enumerated(name, predict, data):
    return Case(name, predict, data, partial(exact, predict))


def trees(name, model, data, y):
    return Case(name, model.fit(data, y).predict, data, partial(exact, model, method="tree"))


def boosted():
    return lightgbm.LGBMRegressor(n_estimators=60, learning_rate=0.15, verbose=-1, n_jobs=1)


def codes(X):
    labels = X.select_dtypes(exclude="number")
    return X.assign(**{name: pd.factorize(X[name])[0] for name in labels}).to_numpy(float)


def networks(name, n_features, n_networks, width, seed):
    """A sum of small random networks on overlapping sets of features."""
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(2000, n_features))
    members = [rng.choice(n_features, width, replace=False) for _ in range(n_networks)]
    first = rng.normal(size=(n_networks, width, 6)) / np.sqrt(width)
    bias, second = rng.normal(size=(2, n_networks, 6))

    def part(k, table):
        return np.tanh(table @ first[k] + bias[k]) @ second[k]

    def predict(table):
        return sum(part(k, table[:, columns]) for k, columns in enumerate(members))

    def truth(rows, background):
        values = np.zeros(rows.shape)
        for k, columns in enumerate(members):
            values[:, columns] += exact(partial(part, k), rows[:, columns], background[:, columns])
        return values

    return Case(name, predict, data, truth)


@cache
def cases():
    warnings.filterwarnings("ignore", module="sklearn")
    bikes, rentals = xk.datasets.bike_sharing()
    cancer, benign = load_breast_cancer(return_X_y=True)
    census, rich = problems.adult(4000)
    credit, bad = problems.german_credit()
    scaled = StandardScaler().fit_transform
    census, tumours = scaled(codes(census)), scaled(cancer[:, :11])
    classifier = MLPClassifier((32, 16), max_iter=40, random_state=0).fit(census, rich)
    small, y8 = make_friedman1(1000, 8, random_state=0)
    regressor = MLPRegressor(hidden_layer_sizes=(32, 16), solver="lbfgs", random_state=0)
    svm = SVR(C=3).fit(tumours[::5], benign[::5])
    forest = RandomForestRegressor(100, max_depth=8, max_features=0.4, random_state=0)
    wide = make_friedman1(3000, 100, noise=1, random_state=0)
    return [
        enumerated("network, Friedman, 8", regressor.fit(small, y8).predict, small),
        trees("boosted, bikes, 11 mixed", boosted(), codes(bikes), rentals),
        enumerated("SVM, tumours, 11", svm.predict, tumours),
        enumerated(
            "network, census, 14 mixed", lambda a: classifier.predict_proba(a)[:, 1], census
        ),
        trees("forest, credit, 20 mixed", forest, codes(credit), bad),
        trees("boosted, tumours, 30", boosted(), cancer, benign),
        trees("boosted, Friedman, 40", boosted(), *make_friedman1(3000, 40, random_state=0)),
        networks("a few strong networks, 30", 30, 5, 7, seed=1),
        networks("many weak networks, 100", 100, 30, 6, seed=2),
        trees("boosted, Friedman, 100", boosted(), *wide),
    ]
