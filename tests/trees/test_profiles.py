"""Profiles from the trees must be those that calling the model gives."""

import numpy as np

import xaikit as xk
from tests.trees.enumeration import assert_profiles
from tests.trees.models import close, each_model, explainer, fitted
from xaikit.trees.evaluator import trees_for


@each_model
def test_profiles_are_the_models_own(name):
    assert_profiles(explainer(name), fitted(name)[1][:7])


def test_grids_of_any_length_and_order():
    ex = explainer("forest")
    values = np.random.default_rng(0).normal(size=300)
    grid = {"a": [*values, np.nan], "b": [0.0], "e": values[:127], "c": [39, 2.5, 2.5, -1]}
    assert_profiles(ex, ex.X[:5], grid=grid)
    assert_profiles(ex, ex.X, features="a", grid=128)


@each_model
def test_swaps_are_the_models_own(name):
    ex = explainer(name)
    rows, others = ex.data.values[:40], ex.data.values[::-1][:140]
    trees = trees_for(xk.Evaluator(ex), ex.data.values)
    # The last two share columns with earlier ones.
    sets = [[], [0], [3, 1], [2], [0, 2], [2]]
    swaps = [(columns, others[k : k + 40, columns]) for k, columns in enumerate(sets)]
    altered = np.tile(rows, (len(swaps), 1, 1))
    for block, (columns, values) in zip(altered, swaps, strict=True):
        block[:, columns] = values
    close(trees.swapped(ex.schema, rows, swaps), called(ex, altered), ex)


def called(ex, rows):
    return ex.predict_encoded(ex.schema, np.vstack(rows)).reshape(*rows.shape[:2], -1)
