"""Profiles from the trees must be those that calling the model gives."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import xaikit as xk
from tests.trees.enumeration import assert_profiles
from tests.trees.models import each_model, explainer, fitted, table


@each_model
def test_profiles_are_the_models_own(name):
    assert_profiles(explainer(name), fitted(name)[1][:7])


def test_grids_of_any_length_and_order():
    ex = explainer("forest")
    values = np.random.default_rng(0).normal(size=300)
    grid = {"a": [*values, np.nan], "b": [0.0], "e": values[:127], "c": [39, 2.5, 2.5, -1]}
    assert_profiles(ex, ex.X[:5], grid=grid)
    assert_profiles(ex, ex.X, features="a", grid=128)


def test_a_forests_probabilities_stay_between_zero_and_one():
    X, signal = table("")
    model = RandomForestClassifier(30, random_state=0).fit(X, signal > 2)
    curves = xk.ceteris_paribus(xk.Explainer(model, X), X).curves
    assert (curves.min(), curves.max()) == (0, 1)
