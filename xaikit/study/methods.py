"""The methods of a study: named ones, other libraries', and any function of an explainer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import xaikit
from xaikit.core.checks import Array, listing, unknown
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import model_name
from xaikit.core.randomness import generator, resolve_seed
from xaikit.games.estimators import ESTIMATORS
from xaikit.local.break_down import break_down
from xaikit.local.shapley import shapley
from xaikit.study.peers import shap, shapiq
from xaikit.study.peers.dalex import run_dalex
from xaikit.study.peers.job import MARGINAL
from xaikit.study.peers.lime import run_lime


@dataclass(frozen=True)
class Method:
    """A function for :func:`compare`, with what a study cannot tell from its answers.

    Parameters
    ----------
    function
        Called as ``function(ex, row)``, and with ``budget`` and ``random_state`` if it takes them.
        It returns an xaikit result; or a table or array with a number for each feature (and
        output), alone or in a pair with its standard errors.
    name
        Its name in tables and plots.
    quantity
        What bare numbers estimate. Only ``"shapley"``, short for "marginal Shapley values", is
        scored against the exact values that a study computes.
    """

    function: Callable[..., Any]
    name: str = ""
    quantity: str | None = None
    #: For one of xaikit's named methods, that name.
    key: str = field(default="", repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"A method is a name or a function, not {self.function!r:.60}.")
        if self.quantity == "shapley":
            object.__setattr__(self, "quantity", MARGINAL)

    @property
    def package(self) -> str | None:
        """What a named method imports, which is done before the clock starts."""
        if self.key == "lime":
            return "xaikit.local.surrogates.lime"
        return self.key.partition(".")[0] if self.key in _PEERS else None

    @cached_property
    def options(self) -> frozenset[str]:
        """Which of ``budget`` and ``random_state`` it takes, and has not fixed with ``partial``."""
        parameters = inspect.signature(self.function).parameters
        anything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        taken = {name for name in ("budget", "random_state") if anything or name in parameters}
        return frozenset(taken - set(getattr(self.function, "keywords", ())))

    def __call__(self, ex: Explainer, rows: Any, budget: int | None, random_state: Any) -> Any:
        given = {"budget": budget, "random_state": random_state}
        options = {name: given[name] for name in self.options if given[name] is not None}
        return self.function(ex, rows, **options)


def random_ranking(ex: Explainer, rows: Any, *, random_state: Any = None) -> Array:
    """Numbers that know nothing of the model: what any measure of an explanation must beat."""
    shape = (*Evaluator(ex).encode(rows).values.shape, len(ex.outputs))
    return generator(resolve_seed(random_state)).normal(size=shape)


def _lime(ex: Explainer, rows: Any, *, budget: int = 5000, random_state: Any = None) -> Any:
    """Loaded on first use: it brings scikit-learn, which quadruples a worker's time to start."""
    return xaikit.lime(ex, rows, budget=budget, random_state=random_state)


def _exact(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A method that draws nothing and takes what it needs, so that it runs once for each row."""
    return partial(function, random_state=0, **options)


_OWN: dict[str, Callable[..., Any]] = {
    "shapley": shapley,
    **{name: partial(shapley, method=name) for name in ESTIMATORS},
    **{name: _exact(shapley, method=name, budget=None) for name in ("exact", "linear", "tree")},
    "tree_path": _exact(shapley, value_function="tree_path", budget=None),
    "break_down": _exact(break_down),
    "lime": _lime,
}
_PEERS: dict[str, Callable[..., Any]] = {
    **{f"shap.{name}": partial(shap.run_shap, method=name) for name in shap.METHODS[:3]},
    **{f"shap.{m}": _exact(shap.run_shap, method=m, budget=None) for m in shap.METHODS[3:]},
    **{f"shapiq.{name}": partial(shapiq.run_shapiq, method=name) for name in shapiq.APPROXIMATORS},
    "lime.tabular": run_lime,
    "dalex.shap": run_dalex,
    "dalex.break_down": _exact(run_dalex, method="break_down", budget=None),
    "shap": shap.run_shap,
    "shapiq": shapiq.run_shapiq,
    "dalex": run_dalex,
}
NAMED = {
    **{name: Method(function, name, key=name) for name, function in (_OWN | _PEERS).items()},
    "random": Method(random_ranking, "random", "random numbers", key="random"),
}
DEFAULT = (*ESTIMATORS, "lime")


def resolve_method(method: Any) -> Method:
    if isinstance(method, str):
        if method.partition(".")[0] in ("iml", "DALEX", "r_bridge"):
            raise ValueError(
                f"R's methods are functions, not names such as {method!r}. "
                "Pass r_bridge.iml.shapley or r_bridge.dalex.shapley."
            )
        if method not in NAMED:
            raise unknown("method", method, NAMED)
        return NAMED[method]
    own = method if isinstance(method, Method) else Method(method)
    return own if own.name else replace(own, name=_name(own.function))


def resolve_methods(methods: Any) -> tuple[Method, ...]:
    """``methods`` is one, a list of them, or ``{name: method}``."""
    if isinstance(methods, Mapping):
        found = [replace(resolve_method(m), name=str(name)) for name, m in methods.items()]
    else:
        one = isinstance(methods, str) or not np.iterable(methods)
        found = [resolve_method(m) for m in ([methods] if one else methods)]
    names = [method.name for method in found]
    if not names:
        raise ValueError("methods is empty. Name at least one, or leave it out.")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(
            f"Several methods are called {listing(sorted(repeated))}. Pass {{name: method}}."
        )
    return tuple(found)


def _name(function: Any) -> str:
    if isinstance(function, partial):
        plain = (str, int, float)
        shown = [f"{k}={v}" for k, v in function.keywords.items() if isinstance(v, plain)]
        return _name(function.func) + f"({', '.join(shown)})" * bool(shown)
    package, _, module = (getattr(function, "__module__", None) or "").partition(".")
    return f"{module}.{function.__name__} (R)" if package == "r_bridge" else model_name(function)
