"""Run a saved result again, and say whether it reproduces."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

import xaikit
from xaikit.core.checks import Array, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Omitted, Provenance, library_versions
from xaikit.core.result import Result
from xaikit.core.saving import load
from xaikit.core.schema import Table
from xaikit.games.game import Game
from xaikit.local.surrogates.pick import SubmodularPick, submodular_pick
from xaikit.study.compare import identity_of
from xaikit.study.design import named_explainers
from xaikit.study.running import describe
from xaikit.study.sameness import Gaps, precision_of
from xaikit.study.verification import DATA, MODEL, NUMBERS, VERSIONS, Verification

Line = tuple[str, str, str]
#: Fields that users know by another name.
_PARTS = {"phi": "contributions", "phi_stderr": "stderr", "coefficients": "weights"}
_PUBLIC = frozenset(vars(xaikit)["__all__"])


def verify(result: Result | str | os.PathLike[str], ex: Any, /, **callables: Any) -> Verification:
    """Compute a result again from its provenance, and compare to the model's own precision.

    Parameters
    ----------
    result
        A result, or the path of a saved one.
    ex
        What it was computed from: the explainer; for a study of several models, all of them; for
        a game's values, the game; for a network's, the module; for a study's tests, the study.
    callables
        The arguments that a file cannot hold, by name: a ``loss`` or a ``kernel``, ``train``, a
        study's ``methods``. For a function outside xaikit, such as R's, pass it as ``function``.
        ``n_jobs`` may be given too.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0, 1, 2], "w": [0, 1, 5]})
    >>> result = xk.shapley(xk.Explainer(lambda d: d.u * d.w, X), X[:1])
    >>> xk.verify(result, xk.Explainer(lambda d: d.u * d.w, X)).passed
    True
    >>> xk.verify(result, xk.Explainer(lambda d: d.u * d.w + d.u, X)).changed
    ('model predictions',)
    """
    saved = load(result) if isinstance(result, str | os.PathLike) else result
    if not isinstance(saved, Result):
        raise TypeError(f"verify takes a result or its path, not a {type(saved).__name__}.")
    rerun = _plan(saved, ex, callables)
    listed = saved.provenance.function == "compare"
    explainers = list(named_explainers(ex).values()) if listed or isinstance(ex, Explainer) else []
    probes = np.array(saved.provenance.probes, dtype=float)
    gaps = Gaps(float(np.abs(probes).max(initial=0)), _precision(explainers, probes))

    again = None
    try:
        again = rerun()
        if again.outputs != saved.outputs and set(saved.outputs) < set(again.outputs):
            again = again.select(saved.outputs[0])
    except Exception as error:  # with other data or another model, it may not run at all
        numbers = (NUMBERS, "changed", f"it no longer runs: {describe(error)}")
    else:
        gaps.walk(saved, again)
        numbers = _numbers(saved, again, gaps)

    now = Provenance("", "", "") if again is None else again.provenance
    now = identity_of(explainers, {}) if explainers else now
    lines = [numbers, *_inputs(saved, again, now, gaps)]
    lines.append(_versions(saved.provenance, now if again is None else again.provenance))
    record = replace(
        now, function="verify", method="verify", quantity="reproducibility", arguments={}
    )
    return Verification(
        subject=saved.subject,
        provenance=replace(record, model_rows=again.provenance.model_rows if again else 0),
        function=saved.provenance.function,
        lines=tuple(lines),
        max_abs_diff=gaps.largest if gaps.compared else float("nan"),
        tolerance=gaps.tolerance if gaps.compared else float("nan"),
    )


def _precision(explainers: list[Explainer], probes: Array) -> float:
    """Without an explainer, as for a network, predictions that fit float32 show that it is used."""
    with np.errstate(over="ignore"):
        narrow = not explainers and probes.size and (probes.astype(np.float32) == probes).all()
    return precision_of(
        [float(np.finfo(np.float32).eps)] if narrow else [e.precision for e in explainers]
    )


def _plan(saved: Result, ex: Any, given: dict[str, Any]) -> Callable[[], Result]:
    """The call that made the result. What it lacks is an error, and no failure to reproduce."""
    record, given = saved.provenance, dict(given)
    if isinstance(saved, SubmodularPick):
        parts: list[Any] = [_plan(surrogate, ex, given) for surrogate in saved.surrogates]
        return lambda: submodular_pick([part() for part in parts], **record.arguments)
    function = _function(record.function, ex, given.pop("function", None))
    parameters = inspect.signature(function).parameters
    anything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not anything and (unknown := [name for name in given if name not in parameters]):
        raise TypeError(f"{record.function} takes no {listing(unknown)}.")

    # A file chooses what is computed, but not where anything is written or by how many workers.
    recorded = {k: v for k, v in record.arguments.items() if k not in ("checkpoint", "n_jobs")}
    options = {name: value for name, value in recorded.items() if anything or name in parameters}
    for name in {"rows", "row"} & set(parameters) - set(options):
        options[name] = next(_tables(saved), Omitted(name))
    if "inputs" in parameters and hasattr(saved, "inputs"):
        options["inputs"] = saved.inputs
    if "random_state" in parameters:
        options["random_state"] = record.seed
    options = {name: _argument(value) for name, value in options.items()} | given
    required = [n for n, p in parameters.items() if p.default is p.empty and p.kind < p.VAR_KEYWORD]
    lacking = [name for name in required if name not in options]
    if lacking := lacking + [name for name, value in options.items() if _is_omitted(value)]:
        raise ValueError(
            f"A saved result cannot hold {listing(lacking)}. Pass what {record.function} was "
            f"given: xk.verify(result, ex, {lacking[0]}=...)."
        )
    return partial(function, **options)


def _function(name: str, ex: Any, given: Any) -> Callable[..., Any]:
    """The function, with its first argument in place."""
    owner, _, method = name.rpartition(".")
    if given is None and owner in _PUBLIC and not method.startswith("_"):
        maker = getattr(xaikit, owner)  # a class, or a function such as text_game
        if not isinstance(ex, maker if isinstance(maker, type) else Game):
            raise TypeError(f"This result comes from a {owner}. Pass that as the second argument.")
        found: Callable[..., Any] = getattr(ex, method)
        return found
    if given is None and (name not in _PUBLIC or name in ("load", "verify")):
        raise ValueError(
            f"This result was made by {name}, which verify cannot find by itself. "
            "Pass that function: xk.verify(result, ex, function=...)."
        )
    function = given or getattr(xaikit, name)
    if next(iter(inspect.signature(function).parameters)) == "ex":
        named_explainers(ex if name == "compare" else Evaluator(ex).ex)
    return partial(function, ex)


def _tables(result: Any) -> Iterator[Table]:
    """The explained rows: the result's own, or else those of the results inside it."""
    if isinstance(table := getattr(result, "table", None), Table):
        yield table
    for field in fields(result):
        value = getattr(result, field.name)
        for inner in value[:1] if isinstance(value, tuple) else (value,):
            if isinstance(inner, Result):
                yield from _tables(inner)


def _argument(value: Any) -> Any:
    return value.to_frame() if isinstance(value, Table) else value


def _is_omitted(value: Any) -> bool:
    inside = value.values() if isinstance(value, Mapping) else value
    inside = inside if isinstance(value, Mapping | list | tuple) else ()
    return isinstance(value, Omitted) or any(map(_is_omitted, inside))


def _numbers(saved: Result, again: Result, gaps: Gaps) -> Line:
    size = f"largest difference {gaps.largest:.2g}, allowed {gaps.tolerance:.2g}"
    if type(saved) is not type(again) or saved.subject.describe() != again.subject.describe():
        was, now = saved.subject.describe(), again.subject.describe()
        if saved.subject.scale != again.subject.scale or gaps.differing:
            return NUMBERS, "changed", f"the result is for the {was}, and this is the {now}"
    if gaps.differing:
        route = again.provenance.route
        other = f"; by the {route} route now" * (route != saved.provenance.route)
        parts = ", ".join(_PARTS.get(name, name.replace("_", " ")) for name in gaps.differing[:4])
        return NUMBERS, "changed", f"in {parts}; {size}{other}"
    return NUMBERS, "same", f"{gaps.compared:,} compared; {size}"


def _inputs(saved: Result, again: Any, now: Provenance, gaps: Gaps) -> Iterator[Line]:
    if saved.provenance.fingerprint is None or now.fingerprint is None:
        return
    same_data = now.fingerprint == saved.provenance.fingerprint
    what = "names, values, targets and weights"
    yield (DATA, "same", what) if same_data else (DATA, "changed", f"in its {what}, or their order")

    # The probes are rows of the data, so with other data only the explained rows tell of the model.
    both = [(saved.provenance.probes, now.probes)] * same_data + _predictions(
        saved, again, same_data
    )
    pairs = [(np.array(a, float), np.array(b, float)) for a, b in both]
    if not pairs:
        yield MODEL, "unknown", "the rows that identified it are part of the data"
    elif pairs[0][0].shape != pairs[0][1].shape:
        yield MODEL, "changed", "it has other outputs"
    else:
        gap = max(np.abs(a - b).max(initial=0) for a, b in pairs if a.shape == b.shape)
        same = gap <= gaps.precision * max(np.abs(a).max(initial=0) for a, _ in pairs)
        yield MODEL, "same" if same else "changed", f"largest difference {gap:.2g}"


def _predictions(saved: Any, again: Any, same_data: bool) -> list[tuple[Any, Any]]:
    """Predictions in both results that depend on no draws: for the rows, and over all the data."""
    rows = Gaps(0, 0)
    rows.walk(getattr(saved, "table", False), getattr(again, "table", None))
    if rows.differing:
        return []
    # A counterfactual's `predictions` are those of its answers.
    names = ["originals" if hasattr(saved, "originals") else "predictions"]
    names += ["base_values"] * (same_data and saved.provenance.arguments.get("background") is None)
    found = [(getattr(saved, name, None), getattr(again, name, None)) for name in names]
    return [pair for pair in found if all(isinstance(part, np.ndarray) for part in pair)]


def _versions(then: Provenance, now: Provenance) -> Line:
    current = library_versions() | dict(now.versions)
    changes = [
        f"{name} {version} → {current[name]}"
        for name, version in then.versions.items()
        if current.get(name, version) != version
    ]
    if changes:
        return VERSIONS, "changed", ", ".join(changes)
    return VERSIONS, "same", ", ".join(name for name in then.versions if name in current)
