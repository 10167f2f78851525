"""The four kinds of line that a reproduction yields, each with its own rule for a miss."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

#: For a value that only floating-point arithmetic can change.
ROUNDING = 1e-9
#: Standard errors allowed to a sampled value. Chance exceeds that once in 16,000 normal draws.
SIGMAS = 4

Number = float | Fraction


@dataclass(frozen=True)
class Finding:
    kind: str
    what: str
    expected: str
    obtained: str
    tolerance: str
    passed: bool


def printed(what: str, figure: str, obtained: Number, *, within: float | None = None) -> Finding:
    """A figure as the source prints it: right to its last digit, unless theory gives ``within``."""
    tolerance = half_unit(figure) if within is None else within
    passed = _gap(Fraction(figure), obtained) <= tolerance
    return Finding("printed", what, figure, _show(obtained, figure), _short(tolerance), passed)


def refuted(what: str, figure: str, obtained: Number) -> Finding:
    """A printed figure that is wrong or does not reproduce. Agreeing with it is the miss."""
    tolerance = half_unit(figure)
    passed = _gap(Fraction(figure), obtained) > tolerance
    return Finding("refuted", what, figure, _show(obtained, figure), _short(tolerance), passed)


def derived(what: str, value: Number, obtained: Number, *, within: float = ROUNDING) -> Finding:
    """A value that follows from the source's formulas, but that it does not print."""
    passed = _gap(value, obtained) <= within
    return Finding("derived", what, _show(value), _show(obtained), _short(within), passed)


def claimed(what: str, claim: str, obtained: str, holds: bool) -> Finding:
    """A claim in words, such as an ordering."""
    return Finding("claimed", what, claim, obtained, "", bool(holds))


def half_unit(figure: str) -> float:
    """How far rounding can have moved a printed figure. A fraction is exact."""
    if "/" in figure:
        return 0.0
    return 0.5 * 10.0 ** int(Decimal(figure).as_tuple().exponent)


def _gap(expected: Number, obtained: Number) -> float:
    # NaN compares false both ways, so it neither confirms nor refutes.
    return abs(float(expected - obtained))


def _show(value: Number, figure: str = "") -> str:
    if isinstance(value, Fraction):
        return f"{float(value):.4f} = {value}" if "." in figure else str(value)
    return f"{value:.{max(6, sum(map(str.isdigit, figure)) + 1)}g}"


def _short(tolerance: float) -> str:
    return f"{tolerance:.2g}" if tolerance else "exact"
