"""Why xaikit, DALEX and iml differ at their defaults."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from r_bridge import dalex
from xaikit.core.checks import Array, check_option
from xaikit.core.provenance import Omitted
from xaikit.core.result import Result, typed_values
from xaikit.plots.packages import Comparison, plot_packages
from xaikit.plots.style import feature_label

COLUMNS = (
    "method",
    "reference",
    "convention",
    "arguments",
    "before",
    "after",
    "tolerance",
    "status",
)
PACKAGES = ("xaikit", "DALEX", "iml")
# method: its title, and its axis.
_PLOTS = {
    "shapley": ("Shapley values", "contribution"),
    "break_down": ("Break-down", "contribution"),
    "permutation_importance": ("Permutation importance", "increase in {}"),
    "ceteris_paribus": ("Ceteris paribus", "prediction"),
    "partial_dependence": ("Partial dependence", "mean prediction"),
    "accumulated_effects": ("Accumulated effects", "effect"),
    "lime": ("Local surrogate", "weight, each on its own terms"),
}
_CURVES = ("ceteris_paribus", "partial_dependence", "accumulated_effects")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Differences(Result):
    """One line for each convention that sets R's numbers apart from xaikit's on this model."""

    lines: tuple[tuple[Any, ...], ...]
    values: tuple[tuple[Any, ...], ...]
    replays: Mapping[tuple[str, str], Mapping[str, Any]]
    #: The rows of the explainer's data that every package was given.
    positions: Array
    note: str

    title = "Differences at each package's defaults"

    @property
    def explained(self) -> bool:
        """Whether something was compared, and conventions account for every difference."""
        statuses = set(self.to_frame().status) - {"skipped"}
        return bool(statuses) and "unexplained" not in statuses

    def arguments(self, method: str, package: str) -> dict[str, Any]:
        """The arguments with which xaikit's ``method`` gives the numbers of "DALEX" or "iml".

        Draws count rows among :attr:`positions`.
        """
        check_option("method", method, dict(self.replays.keys()))
        check_option("package", package, [name for own, name in self.replays if own == method])
        stored = self.replays[method, package].items()
        return {k: getattr(dalex, v.name) if isinstance(v, Omitted) else v for k, v in stored}

    def to_frame(self) -> pd.DataFrame:
        """``before`` and ``after`` are the largest differences from R, over all outputs, without
        and with the line's ``arguments``. ``status`` is that of the method and reference.
        """
        frame = pd.DataFrame(self.lines, columns=COLUMNS)
        output = self.outputs[0] if len(self.outputs) == 1 else None
        return frame.assign(model=self.subject.model, output=typed_values([output] * len(frame)))

    def numbers(self) -> pd.DataFrame:
        """Each package's numbers at its defaults. An importance is the increase in a loss, which
        ``value`` names.
        """
        names = ("method", "package", "feature", "value", "number", "output")
        columns = {n: typed_values([line[i] for line in self.values]) for i, n in enumerate(names)}
        return pd.DataFrame(columns).astype({"number": float})

    def select(self, output: Any) -> Self:
        chosen = super().select(output)
        kept = (line for line in self.values if line[-1] in (None, chosen.outputs[0]))
        return replace(chosen, values=tuple(kept))

    def plot(self, method: str | None = None, *, max_features: int = 8, ax: Any = None) -> Any:
        """The three packages together, in a panel for each method; returns the figure.

        Curves are those of the strongest feature, unless ``method`` asks for one method in full.
        Of several outputs the first is drawn; ``select`` another.
        """
        shown = self.select(self.outputs[0])
        frame = shown.numbers()
        methods = list(frame.method.unique())
        if not methods:
            raise ValueError("Every comparison was skipped, so there is nothing to draw.")
        if method is not None:
            check_option("method", method, methods)
        elif len(methods) > 1 and "lime" in methods:
            methods.remove("lime")  # its weights are not on one scale
        panels = []
        for name in methods if method is None else [method]:
            own = frame[frame.method == name]
            if name in _CURVES:
                panels += _curves(name, own)[: 1 if method is None else max_features]
            else:
                panels.append(_dots(name, own))
        title = f"Each package at its defaults: {self.subject.model}, {shown.subject.describe()}"
        return plot_packages(panels, PACKAGES, title=title, limit=max_features, ax=ax)

    def _heading(self) -> list[str]:
        return [*super()._heading(), self.note]

    def __repr__(self) -> str:
        text = self._heading()
        for (method, reference), own in self.to_frame().groupby(list(COLUMNS[:2]), sort=False):
            first, last = own.iloc[0], own.iloc[-1]
            verdict = {
                "same": "the same",
                "skipped": f"skipped, as {first.convention}",
                "explained": f"{first.before:.2g} apart, explained",
                "unexplained": f"UNEXPLAINED, still {last.after:.2g} apart",
            }[first.status]
            text.append(_wrapped(f"{method} and {reference}: {verdict}", ""))
            for line in own[own.arguments != ""].itertuples():
                text.append(_wrapped(line.convention, "  - "))
                text.append(_wrapped(f"{line.arguments}  →  {line.after:.2g} apart", "      "))
        return "\n".join(text)


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=" " * (len(indent) + 2)
    )


def _curves(method: str, frame: pd.DataFrame) -> list[Comparison]:
    """A panel for each feature, the one with the widest range first."""
    title, axis = _PLOTS[method]
    groups = sorted(frame.groupby("feature", sort=False), key=lambda g: -g[1].number.std())
    return [
        Comparison(f"{title}: {name}", axis, own.assign(x=own.value), curve=True)
        for name, own in groups
    ]


def _dots(method: str, frame: pd.DataFrame) -> Comparison:
    title, axis = _PLOTS[method]
    if method != "permutation_importance":
        labels = list(map(feature_label, frame.feature, frame.value))
        return Comparison(title, axis, frame.assign(x=labels))
    axis, number = axis.format(frame.value.iloc[0]), frame.number
    if frame.value.nunique() > 1:
        axis = "increase in its own loss, over the largest"
        number = number / number.groupby(frame.package).transform("max")
    return Comparison(title, axis, frame.assign(x=frame.feature.map(str), number=number))
