"""Simulated problems whose Shapley values have a closed form, for any number of features.

Each model is a sum of products, Σ c · Π g(x_j). Against one background row b, Owen's multilinear
extension gives feature j of a product the value

    (g(x_j) − g(b_j)) · ∫₀¹ Π_{k≠j} (t g(x_k) + (1 − t) g(b_k)) dt.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.games.exact import shapley_values
from xaikit.local.attribution import Attribution

KINDS = ("linear", "correlated", "interactions", "mixed")
#: Features are correlated within blocks of this many, and independent between them.
BLOCK = 3
MAX_CELLS = 10**8
_LEVELS = np.array(["low", "mid", "top"], dtype=object)


@dataclass(frozen=True, eq=False)
class SumOfProducts:
    """A model. ``effects`` turns each column into g(x_j), and ``terms`` are (c, its features)."""

    names: tuple[str, ...]
    effects: tuple[Callable[[Any], Any], ...]
    terms: tuple[tuple[float, tuple[int, ...]], ...]

    def factors(self, table: pd.DataFrame) -> Array:
        """Features × rows."""
        both = zip(self.names, self.effects, strict=True)
        return np.array([effect(table[name].to_numpy()) for name, effect in both], dtype=float)

    def __call__(self, table: pd.DataFrame) -> Array:
        g = self.factors(table)
        return np.asarray(sum(c * g[list(members)].prod(axis=0) for c, members in self.terms))


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Data and a model with known attributions, from :func:`simulate`."""

    kind: str
    X: pd.DataFrame
    model: SumOfProducts
    correlation: float
    seed: int

    @cached_property
    def explainer(self) -> Explainer:
        """The model as a black box, with its own predictions as ``y``."""
        return Explainer(self.model, self.X, self.model(self.X), task="regression", label=self.kind)

    def truth(self, rows: Any, *, value_function: str = "marginal") -> Attribution:
        """The true Shapley values of ``rows``, computed without playing a game on the model.

        ``"marginal"`` values are against all of ``X``. The two linear kinds also have
        ``"conditional"`` ones, in which absent features follow their Gaussian law given the others.
        """
        check_option("value_function", value_function, ("marginal", "conditional"))
        run = Evaluator(self.explainer)
        table = run.encode(rows)
        x, predictions = self.model.factors(table.to_frame()), run.predict_unaltered(table)
        phi = self._marginal(x) if value_function == "marginal" else self._conditional(x)
        quantity, arguments = f"{value_function} Shapley values", {"value_function": value_function}
        return Attribution(
            subject=run.subject,
            provenance=run.provenance("Problem.truth", quantity, arguments, method=value_function),
            table=table,
            features=run.schema.names,
            members=tuple((j,) for j in range(len(x))),
            phi=phi.T[..., None].copy(),
            phi_stderr=np.zeros((*phi.T.shape, 1)),
            base_values=predictions - phi.sum(axis=0)[:, None],
            predictions=predictions,
        )

    def _marginal(self, x: Array) -> Array:
        b, phi = self.model.factors(self.X), np.zeros(x.shape)
        for c, members in self.model.terms:
            # Gauss–Legendre quadrature is exact for these polynomials in t.
            nodes, weights = np.polynomial.legendre.leggauss(len(members))
            for i, row in enumerate(x.T):
                gaps = row[list(members), None] - b[list(members)]
                along = b[list(members)] + (nodes[:, None, None] + 1) / 2 * gaps
                for at, j in enumerate(members):
                    others = np.delete(along, at, axis=1).prod(axis=1)
                    phi[j, i] += c * np.mean(gaps[at] * (weights / 2 @ others))
        return phi

    def _conditional(self, x: Array) -> Array:
        if self.kind not in ("linear", "correlated"):
            raise ValueError("Conditional values are known for 'linear' and 'correlated' only.")
        slopes, phi, rho = np.zeros(len(x)), np.zeros(x.shape), self.correlation
        for c, (j,) in self.model.terms:
            slopes[j] = c
        for start in range(0, len(x), BLOCK):
            w, own = slopes[start : start + BLOCK], x[start : start + BLOCK]
            known = (np.arange(2 ** len(w))[:, None] >> np.arange(len(w))) & 1
            # Given s of the features, another's mean is ρ / (1 + (s − 1) ρ) of their sum.
            s = known.sum(axis=1, keepdims=True)
            expected = rho / (1 + (s - 1) * rho) * (known @ own)
            worths = (known * w) @ own + ((1 - known) @ w)[:, None] * expected
            phi[start : start + BLOCK] = shapley_values(worths)
        return phi

    def __repr__(self) -> str:
        n_rows, n_features = self.X.shape
        size = f"{n_rows:,} rows × {n_features} features"
        return f"Problem({self.kind}, {size}, correlation={self.correlation:g}, seed={self.seed})"


def simulate(
    kind: str = "interactions",
    *,
    n_features: int = 12,
    n_rows: int = 200,
    correlation: float | None = None,
    random_state: Any = None,
) -> Problem:
    """A problem with known attributions: its ``explainer``, ``X``, and ``truth(rows)``.

    Parameters
    ----------
    kind
        ``"linear"``: a weighted sum of Gaussian features. ``"correlated"``: the same, but the model
        ignores every third feature, which is a proxy for the two before it. ``"interactions"``:
        products of up to five curved effects. ``"mixed"``: those on numbers, integers, text and
        booleans. In the last two, the model ignores the last feature.
    correlation
        Between the features in each block of three: by default 0.8 if ``"correlated"``, else 0.

    Examples
    --------
    >>> import xaikit as xk
    >>> problem = xk.simulate("correlated", n_features=3, random_state=0)
    >>> for kind in ("marginal", "conditional"):  # only conditional values credit the proxy
    ...     print(problem.truth(problem.X[:1], value_function=kind).contributions.x3.item() != 0)
    False
    True
    """
    check_option("kind", kind, KINDS)
    d, n = check_count("n_features", n_features, 3), check_count("n_rows", n_rows, 2)
    if d * n > MAX_CELLS:
        raise ValueError(
            f"{n:,} rows of {d:,} features pass the limit of {MAX_CELLS:,} cells. Use fewer."
        )
    rho = 0.8 * (kind == "correlated") if correlation is None else correlation
    if not 0 <= rho < 1:
        raise ValueError(f"correlation must be at least 0 and less than 1, not {rho!r}.")
    seed = resolve_seed(random_state)
    rng, names = generator(seed, 0), tuple(f"x{j + 1}" for j in range(d))
    common = rng.normal(size=(-(-d // BLOCK), n)).repeat(BLOCK, axis=0)[:d]
    latent = np.sqrt(rho) * common + np.sqrt(1 - rho) * rng.normal(size=(d, n))

    forms = {"interactions": _CURVED, "mixed": _MIXED}.get(kind, [(np.asarray, np.asarray)])
    observe, effects = zip(*(forms[j % len(forms)] for j in range(d)), strict=True)
    X = pd.DataFrame({name: see(z) for name, see, z in zip(names, observe, latent, strict=True)})
    model = SumOfProducts(names, effects, _terms(kind, d, generator(seed, 1)))
    return Problem(kind, X, model, float(rho), seed)


def _terms(kind: str, d: int, rng: np.random.Generator) -> Any:
    used: Sequence[int] = range(d if kind == "linear" else d - 1)
    if kind == "correlated":
        used = [j for j in range(d) if j % BLOCK < BLOCK - 1]
    members = [(j,) for j in used]
    if kind in ("interactions", "mixed"):
        sizes = [min(2 + i % 4, len(used)) for i in range(d)]
        members += [tuple(rng.choice(len(used), size, replace=False).tolist()) for size in sizes]
    sizes_and_signs = rng.uniform(0.5, 2, len(members)) * rng.choice([-1, 1], len(members))
    return tuple(zip(sizes_and_signs.tolist(), members, strict=True))


def _level(z: Array) -> Array:
    return _LEVELS[np.digitize(z, [-0.5, 0.5])]


def _level_effect(labels: Array) -> Array:
    return np.asarray(1.0 * (labels == "top") - 0.5 * (labels == "low"))


def _count(z: Array) -> Array:
    return np.rint(3 + 1.5 * z).clip(0).astype(int)


#: How a Gaussian is observed, and the effect of what is observed.
_CURVED: list[Any] = [(np.asarray, effect) for effect in (np.tanh, np.cos, np.abs, np.sin)]
_MIXED: list[Any] = [
    (np.asarray, np.tanh),
    (_level, _level_effect),
    (_count, np.log1p),
    (partial(np.less, 0), np.asarray),
]
