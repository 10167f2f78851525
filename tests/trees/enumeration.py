"""Shapley values by their definition, from a model's own predictions or from the path game."""

import itertools
import math

import numpy as np

import xaikit as xk
from tests.support import shapley_by_definition, subsets
from tests.trees.models import close
from xaikit.trees.reading import read_trees


def as_black_box(ex):
    """The same outputs from a function, whose structure nothing can read."""
    return xk.Explainer(ex.predict, ex.X, task="regression")


def marginal_worths(ex, rows, background, weights, present):
    """Coalitions × rows × outputs. `present` is coalitions × columns."""
    run = xk.Evaluator(ex)
    rows, background = run.encode(rows).values, run.encode(background).values
    mixed = np.where(present[:, None, None], rows[:, None], background)
    scores = ex.predict_encoded(run.schema, mixed.reshape(-1, rows.shape[1]))
    return np.average(scores.reshape(*mixed.shape[:3], -1), axis=2, weights=weights)


def path_worths(ex, rows, present):
    """The same for the path game: Algorithm 1 of Lundberg, Erion and Lee (2018)."""
    table = ex.schema.encode(rows)
    model = read_trees(ex, table.schema)
    e, X = model.ensemble, model.features(table.schema, table.values)

    def expected(at):
        node = e.nodes[at]
        if node["left"] == at:
            return e.value[at]
        x, words = X[:, node["feature"]], e.words[node["first_word"] :][: node["n_words"]]
        bits = np.unpackbits(words.view("u1"), bitorder="little")
        left = np.isin(x, np.flatnonzero(bits)) if node["n_words"] else x <= node["threshold"]
        left = np.where(np.isnan(x), node["missing_left"], left)
        covers = e.cover[node["left"]], e.cover[node["right"]]
        share = covers[0] / sum(covers) if sum(covers) else 0.5
        known = present[:, model.owner[node["feature"]], None]
        share = np.where(known, left, share)[..., None]
        return share * expected(node["left"]) + (1 - share) * expected(node["right"])

    worths = np.tile(e.base, (len(present), len(X), 1))
    for root, _, margin in e.trees:
        worths[..., margin : margin + e.value.shape[1]] += expected(root)
    return worths


def by_definition(ex, rows, background, weights, members):
    """The worth of nobody, Shapley values and interaction values. No background: the path game."""
    n = len(members)
    coalitions = list(subsets(range(n)))
    present = np.zeros((len(coalitions), len(ex.features)), bool)
    for line, coalition in zip(present, coalitions, strict=True):
        line[[j for player in coalition for j in members[player]]] = True
    if background is None:
        worths = path_worths(ex, rows, present)
    else:
        worths = marginal_worths(ex, rows, background, weights, present)
    v = dict(zip(coalitions, worths, strict=True))
    phi = shapley_by_definition(range(n), v.__getitem__)
    pairs = np.zeros((n, *phi.shape))
    for i, j in itertools.permutations(range(n), 2):
        for s in subsets(set(range(n)) - {i, j}):
            gap = v[s | {i, j}] - v[s | {i}] - v[s | {j}] + v[s]
            pairs[i, j] += gap / (2 * (n - 1) * math.comb(n - 2, len(s)))
    pairs[range(n), range(n)] = phi - pairs.sum(axis=1)
    return v[frozenset()], phi.swapaxes(0, 1), np.moveaxis(pairs, 2, 0)


def assert_exact(ex, rows, background=None, weights=None, expected=None, **options):
    """`auto` reads the trees and gives the definition's values, which this returns."""
    if background is None:
        options["value_function"] = "tree_path"
    else:
        options["background"] = xk.Background(background, weights)
    results = xk.shapley(ex, rows, **options), xk.shapley_interactions(ex, rows, **options)
    expected = expected or by_definition(ex, rows, background, weights, results[0].members)
    predictions = ex.predict(rows).reshape(expected[0].shape)
    for result, values in zip(results, expected[1:], strict=True):
        assert (result.provenance.method, result.provenance.route) == ("tree", "trees")
        close(result.phi, values, ex)
        close(result.base_values, expected[0], ex)
        close(result.predictions, predictions, ex)
        assert not result.phi_stderr.any()
    close(results[0].phi.sum(axis=1) + results[0].base_values, predictions, ex)
    return expected


def assert_profiles(ex, rows, **options):
    ours, theirs = (xk.ceteris_paribus(e, rows, **options) for e in (ex, as_black_box(ex)))
    assert (ours.provenance.route, theirs.provenance.route) == ("trees", "general")
    close(ours.curves, theirs.curves, ex)
    close(ours.predictions, theirs.predictions, ex)
