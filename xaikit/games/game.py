"""Cooperative games: players, and a worth for every coalition of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option, listing, plain, read_only, unknown
from xaikit.core.evaluator import batches
from xaikit.core.provenance import Omitted
from xaikit.core.result import label_index
from xaikit.games import solving
from xaikit.games.axioms import AxiomCheck, check_axioms
from xaikit.games.draws import Draws
from xaikit.games.exact import MAX_TABLE
from xaikit.games.family import Family
from xaikit.games.values import GameValues
from xaikit.games.worths import as_fraction, from_table, from_votes

MAX_PLAYERS = 10**6
MAX_PLAYERS_IN_FRACTIONS = 20
MAX_PLAYERS_IN_ORDERS = 8


class Game:
    """A cooperative game.

    Parameters
    ----------
    players
        Their names, or their number.
    worth
        A function of a frozenset of players. The empty set may be worth something; values then
        share out what the players add to it.
    vectorized
        If true, ``worth`` takes a boolean array, coalitions × players, and returns one worth
        per coalition. That is far faster.
    outputs
        Names, if ``worth`` returns several numbers for a coalition.

    Examples
    --------
    >>> import xaikit as xk
    >>> gloves = xk.Game(["left", "right", "spare"], lambda s: "left" in s and len(s) > 1)
    >>> gloves.shapley(fractions=True).contributions.tolist()
    [Fraction(2, 3), Fraction(1, 6), Fraction(1, 6)]
    """

    def __init__(
        self,
        players: int | Iterable[Hashable],
        worth: Callable[[Any], Any],
        *,
        vectorized: bool = False,
        outputs: Sequence[Hashable] = ("worth",),
    ) -> None:
        names = players if isinstance(players, Iterable) else range(check_count("players", players))
        self.players = tuple(map(plain, itertools.islice(names, MAX_PLAYERS + 1)))
        if len(self.players) > MAX_PLAYERS:
            raise ValueError(f"A game has at most {MAX_PLAYERS:,} players. Join them into groups.")
        if not self.players or len(set(self.players)) < len(self.players):
            raise ValueError(f"A game needs distinct players, not [{listing(self.players)}].")
        if not callable(worth):
            raise TypeError("worth must be a function. For a table of worths, use Game.from_table.")
        self._worth, self._vectorized, self.outputs = worth, vectorized, tuple(outputs)
        self.batch_size = max(1, min(2**16, 2**22 // len(self.players)))
        #: Without a budget, ``auto`` enumerates up to this many coalitions: some seconds' work.
        self.enumerates = 2**25 if vectorized else 2**20
        self._tables: dict[bool, Array] = {}

    @staticmethod
    def from_table(worths: Mapping[Any, Any] | pd.Series) -> Game:
        """A game from ``{coalition: worth}``, with the empty coalition worth 0 unless listed.

        A coalition is a tuple or frozenset of players, or one player's name.

        >>> Game.from_table({"A": 10, "B": 20, ("A", "B"): 40}).shapley().contributions.tolist()
        [15.0, 25.0]
        """
        return Game(*from_table(worths))

    @staticmethod
    def weighted_voting(quota: float, weights: Mapping[Any, float] | Sequence[float]) -> Game:
        """A vote that a coalition wins (worth 1) if its weights reach ``quota``.

        >>> vote = Game.weighted_voting(3, {"A": 2, "B": 1, "C": 1})
        >>> vote.shapley().contributions.round(3).tolist()
        [0.667, 0.167, 0.167]
        """
        return Game(*from_votes(quota, weights), vectorized=True)

    def worth(self, coalition: Iterable[Hashable]) -> Any:
        """What these players achieve together."""
        members = set(coalition) if pd.api.types.is_list_like(coalition) else {coalition}
        for stranger in members.difference(self.players):
            raise unknown("player", stranger, self.players)
        if not self._vectorized:
            return self._worth(frozenset(members))
        worths = self.play(np.array([[player in members for player in self.players]]))[0]
        return worths.item() if len(worths) == 1 else worths

    def play(self, coalitions: Array, *, fractions: bool = False) -> Array:
        """Coalitions × outputs of worths, for a boolean array of coalitions × players."""
        if self._vectorized:
            returned = self._worth(coalitions)
        else:
            members = (itertools.compress(self.players, row) for row in coalitions.tolist())
            returned = [self._worth(frozenset(coalition)) for coalition in members]
        try:
            worths = np.array(returned, dtype=float).reshape(len(coalitions), len(self.outputs))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"worth must return {len(self.outputs)} number(s) for each coalition: {error}."
            ) from None
        for bad in coalitions[~np.isfinite(worths).all(axis=1)]:
            names = listing(itertools.compress(self.players, bad))
            raise ValueError(f"The worth of the coalition [{names}] is not a finite number.")
        if fractions:
            exact = np.array(returned, dtype=object).reshape(worths.shape)
            worths = np.frompyfunc(as_fraction, 1, 1)(exact)
        return worths

    def table(self, *, fractions: bool = False) -> Array:
        """All worths, played once. Bit i of the row number says whether player i takes part."""
        n, k = len(self.players), len(self.outputs)
        limit = MAX_PLAYERS_IN_FRACTIONS if fractions else (MAX_TABLE // k).bit_length() - 1
        if n > limit:
            remedy = "Leave out fractions=True" if fractions else "Pass a budget to sample instead"
            raise ValueError(
                f"Enumerating {n} players takes 2^{n} coalitions, and the limit is {limit} players"
                f"{' in fractions' * fractions}. {remedy}."
            )
        if fractions not in self._tables:
            worths = np.empty((2**n, k), dtype=object if fractions else float)
            for batch in batches(2**n, self.batch_size):
                index = (
                    np.arange(batch.start, batch.stop, dtype="<u4").view(np.uint8).reshape(-1, 4)
                )
                coalitions = np.unpackbits(index, axis=1, count=n, bitorder="little").view(bool)
                worths[batch] = self.play(coalitions, fractions=fractions)
            self._tables[fractions] = read_only(worths)
        return self._tables[fractions]

    def shapley(
        self,
        *,
        method: str = "auto",
        fractions: bool = False,
        budget: int | None = None,
        tolerance: float | None = None,
        allocation: str = "equal",
        draws: Draws | None = None,
        random_state: Any = None,
    ) -> GameValues:
        """Each player's mean marginal contribution over all orders of arrival.

        ``auto`` enumerates if that fits ``budget``, a number of coalitions; without a budget, up
        to 20 players, or 25 if vectorized. ``fractions`` enumerates in exact arithmetic. The
        other options are those of :func:`xaikit.shapley`.
        """
        arguments = {"method": method, "fractions": fractions, "budget": budget}
        sampling = {"tolerance": tolerance, "allocation": allocation, "draws": draws}
        return solving.shapley(self, {**arguments, **sampling}, random_state, pairwise=False)

    def interactions(
        self,
        *,
        method: str = "auto",
        fractions: bool = False,
        budget: int | None = None,
        tolerance: float | None = None,
        random_state: Any = None,
    ) -> GameValues:
        """Main effects and pairwise Shapley interactions, which together add up to the worth.

        ``method`` is ``"exact"``, ``"sampling"`` or ``"auto"``; the rest is as in :meth:`shapley`.

        >>> cookies = Game.from_table({"A": 10, "B": 20, ("A", "B"): 40})
        >>> cookies.interactions().contributions.to_dict()
        {'A': 10.0, 'B': 20.0, 'A:B': 10.0}
        """
        arguments = {"method": method, "fractions": fractions, "budget": budget}
        return solving.shapley(
            self, {**arguments, "tolerance": tolerance}, random_state, pairwise=True
        )

    def break_down(self, *, order: Any = None, interactions: bool = False) -> GameValues:
        """What each player adds along one order, as in :func:`xaikit.break_down`."""
        self._check_one_output()
        return solving.break_down(self, order, bool(interactions))

    def banzhaf(self, *, fractions: bool = False, normalize: bool = False) -> GameValues:
        """Each player's mean marginal contribution over all coalitions of the others.

        ``normalize`` scales the values to sum to one, which gives the Banzhaf power index.
        """
        return solving.banzhaf(self, fractions, normalize)

    def orders(self, *, fractions: bool = False) -> pd.DataFrame:
        """Every order of arrival, with what each player adds. Column means are Shapley values.

        >>> Game.from_table({"A": 10, "B": 20, ("A", "B"): 40}).orders()
                  A     B
        order
        A, B   10.0  30.0
        B, A   20.0  20.0
        """
        n = len(self.players)
        if n > MAX_PLAYERS_IN_ORDERS:
            raise ValueError(
                f"{n} players arrive in {n}! orders; this table stops at "
                f"{MAX_PLAYERS_IN_ORDERS} players. shapley() does not need it."
            )
        worths = self._one_output(fractions)
        orders = np.array(list(itertools.permutations(range(n))))
        present = np.cumsum(1 << orders, axis=1)
        added = worths[present] - worths[present - (1 << orders)]
        names = [", ".join(str(self.players[i]) for i in order) for order in orders]
        by_player = np.take_along_axis(added, np.argsort(orders, axis=1), axis=1)
        return pd.DataFrame(by_player, pd.Index(names, name="order"), label_index(self.players))

    def check_axioms(self, rule: Any = "shapley", *, other: Game | None = None) -> AxiomCheck:
        """Test a way of sharing for efficiency, symmetry, dummy and additivity on this game.

        ``rule`` is ``"shapley"``, ``"banzhaf"``, a function from a game to its players' values,
        or the values themselves (too little to test additivity). Additivity is tested with
        ``other``; by default, a game in which the first two players earn 1 only together.
        """
        worths = self._one_output()
        if other is not None and other.players != self.players:
            raise ValueError("other must have the same players, in the same order.")
        pair = min(3, len(worths) - 1)
        second = (np.arange(len(worths)) & pair) == pair if other is None else other._one_output()
        arguments = {"rule": rule, "other": None if other is None else Omitted("other")}
        check = partial(check_axioms, self.players, worths, second, arguments)
        if isinstance(rule, str):
            check_option("rule", rule, solving.SOLUTIONS)
            return check(solving.SOLUTIONS[rule], rule)
        if not callable(rule):
            arguments["rule"] = self._by_player(rule)
            return check(arguments["rule"], "given values")

        def solve(table: Array) -> Array:
            bits = 1 << np.arange(len(self.players))
            return self._by_player(
                rule(Game(self.players, lambda s: table[s @ bits], vectorized=True))
            )

        return check(solve, getattr(rule, "__name__", "rule"))

    def family(self, count: Callable[[int], None]) -> Family:
        """This game as the estimators take it. ``count`` hears how many coalitions they play."""
        n = len(self.players)
        empty, full = self.play(np.repeat([[False], [True]], n, axis=1))[:, None]

        def play(games: Array, coalitions: Array) -> Array:
            count(len(games))
            return np.concatenate(
                [self.play(coalitions[b]) for b in batches(len(games), self.batch_size)]
            )

        def active(games: Array) -> Array:
            return np.ones((len(games), n), dtype=bool)

        return Family(n, np.ones(1), empty, full, active, play, self.batch_size)

    def _check_one_output(self) -> None:
        if len(self.outputs) > 1:
            raise ValueError("This needs a game with a single worth for each coalition.")

    def _one_output(self, fractions: bool = False) -> Array:
        self._check_one_output()
        return self.table(fractions=fractions)[:, 0]

    def _by_player(self, values: Any) -> Array:
        values = getattr(values, "contributions", values)
        if hasattr(values, "keys"):
            values = [values[player] for player in self.players if player in values]
        if np.shape(values) != (len(self.players),):
            raise ValueError(f"Give one value for each of the players {listing(self.players)}.")
        return np.array(values, dtype=float)

    def __repr__(self) -> str:
        return f"Game({len(self.players)} players: {listing(self.players)})"
