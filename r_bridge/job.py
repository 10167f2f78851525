"""One call of a method in R, and its numbers as the fields of an xaikit result."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from r_bridge.errors import CannotCompareError, RWarning, users_level
from r_bridge.python_model import model_for_r, varies
from r_bridge.report import with_r_versions
from r_bridge.session import call
from xaikit.core.checks import Array, check_count, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import resolve_seed
from xaikit.core.schema import Table
from xaikit.local.profiles import Profiles
from xaikit.overall.effects import Effects, count_near, grid_tables
from xaikit.overall.permutation import Shuffles
from xaikit.overall.sampling import population


class Job:
    """R sees integers and ordered categories as such, since its defaults depend on them."""

    def __init__(self, ex: Explainer, package: str, function: str, random_state: Any = None):
        self.run, self.package, self.function = Evaluator(ex), package, function
        self.seed, self.seeded = resolve_seed(random_state), False

    @property
    def r_seed(self) -> int:
        """Every row and output gets the same draws, as they would after the same ``set.seed``."""
        self.seeded = True
        return self.seed % 2**31

    def call(
        self,
        function: str,
        output: int | slice,
        *,
        task: str = "",
        ordered: bool = True,
        **rest: Any,
    ) -> Any:
        model = model_for_r(self.run, output, integers=True, ordered=ordered)
        arguments = {"model": model | {"task": task or model["task"]}, **rest}
        found = call("with_row_count", name=function, arguments=arguments)
        self.run.count(int(found["rows"][0]))
        return found["value"]

    def each_output(self, function: str, **arguments: Any) -> list[Any]:
        return [self.call(function, k, **arguments) for k in range(len(self.run.ex.outputs))]

    def size(self, name: str, given: Any, default: int, budget: Any, cost: tuple[int, int]) -> int:
        """R's number of draws. ``cost`` is the model rows that it takes once, and for each draw."""
        if budget is None:
            return check_count(name, default if given is None else given, 2)
        if given is not None:
            raise ValueError(f"Pass {name} or budget, not both.")
        per_output = check_count("budget", budget) // len(self.run.ex.outputs)
        return max(2, (per_output - cost[0]) // cost[1])

    def columns(self, features: Any) -> Array:
        """The features' positions. By default those that vary, since R stops at the others."""
        at = self.run.schema.positions(features)
        if features is None:
            at = np.flatnonzero(varies(self.run.ex.data.values)).tolist() or at
        return np.array(at)

    def complete_columns(self, features: Any) -> Array:
        """As :meth:`columns`, for methods that R gets wrong where a feature has missing values."""
        at = self.columns(features)
        gaps = np.isnan(self.run.ex.data.values[:, at]).any(axis=0)
        if not gaps.any():
            return at
        problem = (
            f"{self.package} cannot accumulate the effects of features with missing values: "
            f"{listing(self.names(at[gaps]))}."
        )
        if features is not None or gaps.all():
            raise CannotCompareError(f"{problem} Use xk.accumulated_effects.")
        warnings.warn(f"{problem} They are left out.", RWarning, stacklevel=users_level())
        return at[~gaps]

    def fields(self, quantity: str, method: str | None = None, **arguments: Any) -> dict[str, Any]:
        """The subject, whose model's name says that R computed this, and the provenance."""
        provenance = self.run.provenance(
            f"r_bridge.{self.package.lower()}.{self.function}",
            quantity,
            arguments,
            method=method or self.package,
            seed=self.seed if self.seeded else None,
            route="R",
        )
        subject = self.run.subject
        return {
            "subject": replace(subject, model=f"{subject.model} in {self.package}"),
            "provenance": with_r_versions(provenance),
        }

    def players(self, rows: Table) -> dict[str, Any]:
        """For an attribution in which each column is a player."""
        return {
            "table": rows,
            "features": self.run.schema.names,
            "members": tuple((j,) for j in range(len(self.run.schema.names))),
            "predictions": self.run.predict_unaltered(rows),
        }

    def profiles(self, rows: Table, at: Array, found: list[Any]) -> Profiles:
        """``found`` has each output's ``grids`` and ``curves``, which start with these rows."""
        grids = self._grids(at, found)
        return Profiles(
            **self.fields("ceteris-paribus profiles", features=self.names(at)),
            table=rows,
            grids=tuple(grid for (grid,) in grid_tables(self.run, grids)),
            curves=np.stack([np.hstack(own["curves"])[: len(rows)] for own in found], axis=-1),
            predictions=self.run.predict_unaltered(rows),
        )

    def effects(
        self, kind: str, quantity: str, at: Array, found: list[Any], **arguments: Any
    ) -> Effects:
        """R gives no error for a mean over a sample of the rows, so that is unknown."""
        grids, n_rows = self._grids(at, found), len(self.run.ex.data)
        effect = np.stack([np.concatenate(own["curves"]) for own in found], axis=-1)[None]
        n_used = len(arguments.get("draws", range(n_rows)))
        return Effects(
            **self.fields(quantity, features=self.names(at), **arguments),
            kind=kind,
            grids=grid_tables(self.run, grids),
            effect=effect,
            stderr=np.full(effect.shape, 0.0 if n_used == n_rows else np.nan),
            counts=count_near(self.run, population(self.run.ex), grids)[None],
            n_used=n_used,
            n_rows=n_rows,
        )

    def names(self, at: Iterable[int]) -> list[Any]:
        return [self.run.schema.names[j] for j in at]

    def _grids(self, at: Array, found: list[Any]) -> dict[tuple[int, ...], list[Array]]:
        both = zip(at.tolist(), found[0]["grids"], strict=True)
        return {(j,): [np.where(np.isnan(codes), np.nan, codes)] for j, codes in both}


def stacked(found: list[list[Any]], name: str) -> Array:
    """Rows × numbers × outputs, from R's answer for each row and output."""
    return np.array([[own[name] for own in row] for row in found]).swapaxes(1, 2)


def dalex_shuffles(found: Any) -> Shuffles:
    draws = found["draws"].T
    return Shuffles(draws[:, 0], draws[:, 1:])


def iml_shuffles(found: Any) -> Shuffles:
    """Row i's feature joined the rest of row ``moved[i]``, so each row's donor is the inverse."""
    n_rows, repeats, _ = found["moved"].shape
    donors = found["moved"].argsort(axis=0).transpose(1, 2, 0)
    return Shuffles(np.tile(np.arange(n_rows), (repeats, 1)), donors)
