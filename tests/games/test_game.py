"""Exact values of games, against published figures and the definitions."""

import itertools
import math
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xaikit as xk
from tests.support import shapley_by_definition, subsets

DINERS = {"A": 80, "B": 56, "C": 70, ("A", "B"): 80, ("A", "C"): 85, ("B", "C"): 72}
DINERS["A", "B", "C"] = 90
RUNWAYS = [40, 50, 60, 70, 80, 90]


@st.composite
def tables(draw, n=None):
    n = n or draw(st.integers(1, 5))
    return {coalition: draw(st.integers(-50, 50)) for coalition in subsets(range(n))}


def game_of(table):
    return xk.Game(len(table).bit_length() - 1, table.__getitem__)


def exact(game):
    return game.shapley(fractions=True).contributions.tolist()


@pytest.mark.parametrize(
    ("game", "published"),
    [
        (xk.Game.from_table({"A": 10, "B": 20, ("A", "B"): 40}), [15, 25]),
        (xk.Game.from_table(DINERS), [F(235, 6), F(62, 3), F(181, 6)]),
        (xk.Game.weighted_voting(39, [7] * 5 + [1] * 10), [F(421, 2145)] * 5 + [F(4, 2145)] * 10),
        (xk.Game.weighted_voting(12, [4, 4, 4, 2, 2, 1]), [F(7, 30)] * 3 + [F(3, 20)] * 2 + [0]),
        (
            xk.Game(RUNWAYS, lambda s: max(s, default=0)),
            [F(n, 6) for n in (40, 52, 67, 87, 117, 177)],
        ),
    ],
    ids=["cookies", "diners", "security council", "EEC", "airport"],
)
def test_published_games(game, published):
    assert exact(game) == published
    np.testing.assert_allclose(game.shapley().contributions, np.array(published, float), atol=1e-13)


@given(tables())
def test_values_follow_the_formula_and_are_the_means_over_all_orders(table):
    game = game_of(table)
    expected = shapley_by_definition(game.players, table.__getitem__)
    np.testing.assert_allclose(game.shapley().contributions, expected, atol=1e-11)
    np.testing.assert_allclose(game.orders().mean(), expected, atol=1e-11)


@given(tables())
def test_efficiency(table):
    game = game_of(table)
    assert sum(exact(game)) == table[frozenset(game.players)] - table[frozenset()]


@given(tables(4), st.permutations(range(4)))
def test_symmetry(table, names):
    renamed = {frozenset(names[i] for i in s): worth for s, worth in table.items()}
    values = exact(game_of(renamed))
    assert [values[name] for name in names] == exact(game_of(table))


@given(tables(3), st.integers(-9, 9))
def test_a_dummy_gets_its_own_worth_and_changes_nothing(table, own):
    wider = xk.Game(4, lambda s: table[s - {3}] + own * (3 in s))
    assert exact(wider) == [*exact(game_of(table)), own]


@given(tables(4), tables(4))
def test_additivity(first, second):
    both = game_of({s: first[s] + second[s] for s in first})
    assert exact(both) == list(np.add(exact(game_of(first)), exact(game_of(second))))


def test_the_table_of_orders_shows_what_each_diner_adds():
    orders = xk.Game.from_table(DINERS).orders()
    assert orders.A.tolist() == [80, 80, 24, 18, 15, 18]
    assert orders.loc["C, B, A"].tolist() == [18, 2, 70]


def test_banzhaf_counts_swings():
    # In the EEC of 1958 a large member swings 10 of 32 coalitions, a middle one 6.
    eec = xk.Game.weighted_voting(12, [4, 4, 4, 2, 2, 1])
    swings = [10, 10, 10, 6, 6, 0]
    assert eec.banzhaf(fractions=True).contributions.tolist() == [F(n, 32) for n in swings]
    np.testing.assert_allclose(eec.banzhaf(normalize=True).contributions, np.divide(swings, 42))


def statuses(check):
    return check.to_frame().set_index("axiom").status.to_dict()


@pytest.mark.parametrize(
    ("rule", "failing"),
    [
        ("shapley", set()),
        ("banzhaf", {"efficiency"}),
        (lambda game: np.full(6, game.worth(game.players) / 6), {"dummy"}),
        (lambda game: game.orders().iloc[0], {"symmetry"}),
        (
            lambda game: game.banzhaf(normalize=True).contributions * game.worth(game.players),
            {"additivity"},
        ),
    ],
)
def test_each_axiom_catches_the_rule_that_breaks_it(rule, failing):
    check = xk.Game.weighted_voting(12, [4, 4, 4, 2, 2, 1]).check_axioms(rule)
    assert {axiom for axiom, status in statuses(check).items() if status != "pass"} == failing
    assert check.passed == (not failing)


def test_an_axiom_that_the_game_gives_no_hold_on_is_not_a_pass():
    found = statuses(xk.Game.from_table(DINERS).check_axioms({"A": 51.17, "B": 20.7, "C": 30.2}))
    assert list(found.values()) == ["fail", "untested", "untested", "untested"]


def test_a_vectorised_game_of_25_players():
    # Whoever completes the first three gets the prize; the last player brings 2 of its own.
    game = xk.Game(25, lambda s: (s[:, 0] & s[:, 1] & s[:, 2]) + 2.0 * s[:, 24], vectorized=True)
    values = game.shapley()
    assert values.provenance.method == "exact"
    np.testing.assert_allclose(values.contributions, [1 / 3] * 3 + [0] * 21 + [2], atol=1e-10)


@given(tables(4))
def test_interactions_follow_their_formula_and_add_up(table):
    found = game_of(table).interactions().contributions
    for i, j in itertools.combinations(range(4), 2):
        index = sum(
            (table[s | {i, j}] - table[s | {i}] - table[s | {j}] + table[s])
            / (3 * math.comb(2, len(s)))
            for s in subsets({0, 1, 2, 3} - {i, j})
        )
        assert found[f"{i}:{j}"] == pytest.approx(index, abs=1e-11)
    assert found.sum() == pytest.approx(table[frozenset(range(4))] - table[frozenset()], abs=1e-10)


def test_break_down_walks_one_order():
    diners = xk.Game.from_table(DINERS)
    assert list(diners.break_down().contributions.items()) == [("A", 80), ("C", 5), ("B", 5)]
    given_order = diners.break_down(order=["B", ("A", "C")]).contributions
    assert given_order.to_dict() == {"B": 56, "A:C": 34}


def test_decimal_votes_reach_their_quota():
    assert xk.Game.weighted_voting(0.8, {"a": 0.1, "b": 0.7}).worth(["a", "b"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xk.Game(["a", "a"], len), "distinct players"),
        (lambda: xk.Game.from_table({"A": 1, "B": 2}), r"lacks the coalition \('A', 'B'\)"),
        (lambda: xk.Game.from_table({("A", "B"): 1, ("B", "A"): 2}), "listed twice"),
        (lambda: xk.Game.weighted_voting(9, [1, 2]), "at most the total weight"),
        (lambda: xk.Game(2, lambda s: math.nan).shapley(), "not a finite number"),
        (lambda: xk.Game(2, lambda s: "much").shapley(), "must return 1 number"),
        (lambda: xk.Game(40, len).shapley(method="exact"), "Pass a budget"),
        (lambda: xk.Game(21, len).shapley(fractions=True), "limit is 20 players"),
        (lambda: xk.Game(9, len).orders(), "stops at 8 players"),
        (lambda: xk.Game(3, len).shapley(method="kernel", fractions=True), "needs method='exact'"),
        (lambda: xk.Game(3, len).worth(7), "Unknown player 7"),
        (lambda: xk.Game(10**10, len), "at most 1,000,000 players"),
        (lambda: xk.Game(2001, len).interactions(), "2,000 players"),
        (lambda: xk.Game(2001, len).break_down(interactions=True), "2,000 players"),
        (lambda: xk.Game(5001, len).shapley(method="kernel"), "up to 5,000 players"),
        (lambda: xk.Game(50, len).shapley(budget=10**12), "limit of 1,000,000,000"),
        (lambda: xk.Game(3, len).shapley(method="strumbelj", budget=10**9), "keeps its samples"),
    ],
)
def test_bad_games(call, message):
    with pytest.raises(ValueError, match=message):
        call()
