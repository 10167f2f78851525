"""Tables as Markdown, LaTeX and CSV, in which users' text stays text."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import pandas as pd

from xaikit.core.result import Result
from xaikit.core.saving import write_atomically

Path = str | os.PathLike[str] | None

_MARKDOWN = str.maketrans(
    {c: f"\\{c}" for c in "\\`*_[]|$~"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # after a line's end, these would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
#: Spreadsheets run a cell that starts like this as a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exportable(Result):
    """A result whose table goes into a paper. Each method returns the text, and may write it."""

    def to_markdown(self, path: Path = None) -> str:
        """The table as it is displayed, with four significant digits."""
        return to_markdown(self._display(), path)

    def to_latex(self, path: Path = None) -> str:
        """The same as a ``tabular``, which needs the booktabs package."""
        return to_latex(self._display(), path)

    def to_csv(self, path: Path = None) -> str:
        """The table with every digit. Text that a spreadsheet would run gets an apostrophe."""
        return to_csv(self._exported(), path)

    def _exported(self) -> pd.DataFrame:
        return self.to_frame()


def to_markdown(frame: pd.DataFrame, path: Path = None) -> str:
    head, *body = _cells(frame, lambda text: text.translate(_MARKDOWN), str)
    rule = ["---:" if right else ":---" for right in _numeric(frame)]
    return _written("".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body)), path)


def to_latex(frame: pd.DataFrame, path: Path = None) -> str:
    cells = _cells(frame, lambda text: text.translate(_LATEX), _latex_number)
    head, *body = (" & ".join(line) + r" \\" for line in cells)
    sides = "".join("r" if right else "l" for right in _numeric(frame))
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body]
    return _written("\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]), path)


def to_csv(frame: pd.DataFrame, path: Path = None) -> str:
    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = frame.astype(object).map(inert).rename(columns=inert)
    whole = {inert(name): dtype for name, dtype in frame.dtypes.items() if dtype == "Int64"}
    return _written(safe.astype(whole).to_csv(index=False, lineterminator="\n"), path)


def _cells(
    frame: pd.DataFrame, escape: Callable[[str], str], typeset: Callable[[str], str]
) -> list[list[str]]:
    def cell(value: Any) -> str:
        if pd.isna(value) is True:
            return ""
        if isinstance(value, Real) and not isinstance(value, bool):
            whole = isinstance(value, Integral) or 1e4 <= abs(float(value)) < 1e12
            return typeset(f"{value:.0f}" if whole else f"{value:.4g}")
        return escape(" ".join(str(value).split()))

    lines = [list(frame.columns), *frame.astype(object).to_numpy().tolist()]
    return [[cell(value) for value in line] for line in lines]


def _latex_number(text: str) -> str:
    digits, _, power = text.replace("inf", r"\infty").partition("e")
    return rf"${digits} \times 10^{{{int(power)}}}$" if power else f"${digits}$"


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]


def _written(text: str, path: Path) -> str:
    if path is not None:
        write_atomically(path, text.encode())
    return text
