"""Explicit random choices, so that another program's draws can be replayed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.checks import Array, read_only


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrival orders, and the background row that goes with each.

    Parameters
    ----------
    orders
        Samples × players: player positions in order of arrival. For ``strumbelj``, all players
        share each order, as in iml; samples × players × players gives each player its own.
    rows
        The position in the background for each order. Left out, every order is played against
        the whole background, as in DALEX.
    """

    orders: Any
    rows: Any = None

    def __post_init__(self) -> None:
        orders = np.array(self.orders)
        is_order = orders.dtype.kind in "iu" and orders.ndim in (2, 3) and orders.size > 0
        if not is_order or (np.sort(orders) != np.arange(orders.shape[-1])).any():
            raise ValueError("Each of the draws' orders must list the players 0, 1, ... once each.")
        object.__setattr__(self, "orders", read_only(orders))
        if self.rows is not None:
            rows = np.array(self.rows)
            if rows.dtype.kind not in "iu" or rows.shape != orders.shape[:-1] or rows.min() < 0:
                raise ValueError("The draws' rows must give one background position per order.")
            object.__setattr__(self, "rows", read_only(rows))

    def check(self, n_players: int, n_games: int) -> None:
        if set(self.orders.shape[1:]) != {n_players}:
            raise ValueError(
                f"The draws' orders have shape {self.orders.shape}, for {n_players} players."
            )
        if self.rows is not None and self.rows.max() >= n_games:
            raise ValueError(
                f"The draws name background row {self.rows.max()}, but the last is {n_games - 1}."
            )

    @property
    def arrival(self) -> Array:
        """When each player arrives in each order."""
        return np.argsort(self.orders, axis=-1)
