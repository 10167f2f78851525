"""Which columns act as one player."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.schema import Schema, same_cells


@dataclass(frozen=True, eq=False)
class Players:
    names: tuple[Hashable, ...]
    #: For each column, the player that it belongs to.
    owner: Array

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def grouped(self) -> bool:
        return not np.array_equal(self.owner, np.arange(len(self.owner)))

    @property
    def members(self) -> tuple[tuple[int, ...], ...]:
        """For each player, the positions of its columns."""
        members: list[list[int]] = [[] for _ in self.names]
        for j, player in enumerate(self.owner.tolist()):
            members[player].append(j)
        return tuple(map(tuple, members))

    def differ(self, a: Array, b: Array) -> Array:
        """Rows × players: where two sets of encoded rows differ in any of a player's columns."""
        return self.any_of(~same_cells(a, b))

    def any_of(self, marked: Array) -> Array:
        """From marks on the columns, in the last axis, to the players that have one."""
        if not self.grouped:
            return marked
        order = np.argsort(self.owner, kind="stable")
        starts = np.searchsorted(self.owner[order], np.arange(len(self)))
        return np.logical_or.reduceat(marked[..., order], starts, axis=-1)

    def recorded(self, schema: Schema) -> dict[Hashable, list[Hashable]] | None:
        """The ``groups`` argument that gives these players."""
        if self.names == schema.names and not self.grouped:
            return None
        columns = ([schema.names[j] for j in members] for members in self.members)
        return dict(zip(self.names, columns, strict=True))


def resolve_players(schema: Schema, groups: Any) -> Players:
    """The groups in the order given, then every other column as a player of its own.

    ``groups`` is ``{name: columns}``, or a list of lists of columns.
    """
    if groups is None:
        return Players(schema.names, np.arange(len(schema.names)))
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise ValueError("groups must be {name: [columns]}, or a list of lists of columns.")
    if not isinstance(groups, Mapping):
        members = [[schema.names[j] for j in schema.positions(group)] for group in groups]
        groups = {" + ".join(map(str, m)) if len(m) > 1 else m[0]: m for m in members}
    names, owner = list(groups), np.full(len(schema.names), -1)
    for player, name in enumerate(names):
        for j in schema.positions(groups[name] if groups[name] is not None else []):
            if owner[j] >= 0:
                raise ValueError(
                    f"Column {schema.names[j]!r} is in both {names[owner[j]]!r} and {name!r}. "
                    "Groups must not overlap."
                )
            owner[j] = player
    for j in np.flatnonzero(owner < 0).tolist():
        if schema.names[j] in groups:
            raise ValueError(
                f"The group {schema.names[j]!r} has the name of a column outside it. Rename it."
            )
        owner[j] = len(names)
        names.append(schema.names[j])
    return Players(tuple(names), owner)
