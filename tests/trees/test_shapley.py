"""Every kernel against enumeration: of the model's own predictions, or of the path game."""

import itertools
import math

import numpy as np
import pytest

import xaikit as xk
from tests.support import shapley_by_definition, subsets
from tests.trees.models import close, each_model, explainer
from xaikit.local import tree_route
from xaikit.local.background import resolve_background
from xaikit.local.players import resolve_players
from xaikit.local.request import Request
from xaikit.trees import background_matching, background_tables, background_walk
from xaikit.trees.reading import read_trees

KERNELS = {"tables": background_tables, "matching": background_matching, "walk": background_walk}


def ask(ex, rows, value_function="marginal", background=None, groups=None, n_jobs=None, seed=0):
    run = xk.Evaluator(ex)
    table = run.encode(rows)
    reference = resolve_background(run, background, seed)
    return Request(
        run, table, resolve_players(run.schema, groups), reference, value_function, n_jobs
    )


def marginal_worths(request):
    """Each coalition's worth, rows × outputs, from the model's own predictions."""
    rows, reference = request.rows.values, request.reference
    coalitions = list(subsets(range(len(request.players))))
    present = np.array([np.isin(request.players.owner, list(s)) for s in coalitions])
    mixed = np.where(present[:, None, None], rows[:, None], reference.table.values)
    scores = request.run.ex.predict_encoded(request.run.schema, mixed.reshape(-1, rows.shape[1]))
    worths = reference.weights @ scores.reshape(*mixed.shape[:3], -1)
    return dict(zip(coalitions, worths, strict=True))


def path_worths(request):
    """The same for the path game: Algorithm 1 of Lundberg, Erion and Lee (2018)."""
    model = read_trees(request.run.ex, request.run.schema)
    e, X = model.ensemble, model.features(request.run.schema, request.rows.values)
    player = request.players.owner[model.split.owner]
    coalitions = list(subsets(range(len(request.players))))
    present = np.array([[j in s for j in range(len(request.players))] for s in coalitions])

    def expected(at):
        node = e.nodes[at]
        if node["left"] == at:
            return e.value[at]
        x = X[:, node["feature"]]
        bits = np.unpackbits(
            e.words[node["first_word"] :][: node["n_words"]].view("u1"), bitorder="little"
        )
        left = np.isin(x, np.flatnonzero(bits)) if node["n_words"] else x <= node["threshold"]
        left = np.where(np.isnan(x), node["missing_left"], left)
        covers = e.cover[node["left"]], e.cover[node["right"]]
        share = covers[0] / sum(covers) if sum(covers) else 0.5
        share = np.where(present[:, player[node["feature"]], None], left, share)[..., None]
        return share * expected(node["left"]) + (1 - share) * expected(node["right"])

    worths = np.tile(e.base, (len(coalitions), len(X), 1))
    for root, _, margin in e.trees:
        worths[..., margin : margin + e.value.shape[1]] += expected(root)
    return dict(zip(coalitions, worths, strict=True))


def by_definition(worths):
    """Shapley values and interaction values, each with rows first."""
    n = max(map(len, worths))
    phi = shapley_by_definition(range(n), worths.__getitem__)
    pairs = np.zeros((n, *phi.shape))
    for i, j in itertools.permutations(range(n), 2):
        for s in subsets(set(range(n)) - {i, j}):
            gap = worths[s | {i, j}] - worths[s | {i}] - worths[s | {j}] + worths[s]
            pairs[i, j] += gap / (2 * (n - 1) * math.comb(n - 2, len(s)))
    pairs[range(n), range(n)] = phi - pairs.sum(axis=1)
    return phi.swapaxes(0, 1), np.moveaxis(pairs, 2, 0)


def assert_exact(request, worths=None):
    by_path = request.value_function == "tree_path"
    worths = worths or (path_worths if by_path else marginal_worths)(request)
    answers = tree_route.shapley(request), tree_route.interactions(request)
    ex = request.run.ex
    for answer, expected in zip(answers, by_definition(worths), strict=True):
        close(answer.phi, expected, ex)
        close(answer.base, worths[frozenset()][0], ex)
        close(answer.predictions, ex.predict_encoded(request.run.schema, request.rows.values), ex)
        assert not answer.stderr.any()
    return worths


@pytest.fixture
def use_kernel(monkeypatch):
    """Force the choice among the three kernels for a background."""
    costs = {name: module.costs for name, module in KERNELS.items()}

    def use(kernel):
        for name, module in KERNELS.items():
            scale = 1e-9 if name == kernel else 1e9
            scaled = lambda *args, name=name, scale=scale: scale * costs[name](*args)  # noqa: E731
            monkeypatch.setattr(module, "costs", scaled)

    return use


@each_model
def test_values_against_a_background_are_those_of_enumeration(name, use_kernel):
    ex = explainer(name, additive=True)
    background = xk.Background(positions=np.arange(20, 34), weights=np.arange(14) % 5)
    request, worths = ask(ex, ex.X[:9], background=background), None
    for kernel in KERNELS:
        use_kernel(kernel)
        worths = assert_exact(request, worths)


@each_model
def test_path_dependent_values_are_those_of_enumeration(name):
    ex = explainer(name, additive=True)
    assert_exact(ask(ex, ex.X[:21], "tree_path"))
