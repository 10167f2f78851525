"""Run each check in R, and judge the differences."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from r_bridge.agreement import Agreement
from r_bridge.checks import CHECKS
from r_bridge.checks.case import Case, Check, Pair
from r_bridge.conventions import METHODS
from r_bridge.errors import CannotCompareError, RError
from r_bridge.explaining import chosen_methods, explain_differences
from r_bridge.installation import find
from r_bridge.report import with_r_versions
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import resolve_seed

#: Each row takes R some seconds.
MAX_ROWS = 100


def cross_validate(
    ex: Explainer,
    rows: Any,
    *,
    methods: Any = None,
    defaults: bool = False,
    random_state: Any = None,
) -> Agreement:
    """Compute the same explanations in R's iml, DALEX and kernelshap, and compare the numbers.

    R calls the Python model back, so both sides explain the very same model. Random methods
    replay R's draws. Numbers must agree to 1e-9 (less for tiny predictions), or to the model's
    own precision where that is coarser.

    Parameters
    ----------
    ex, rows
        The explainer, and up to 100 rows to explain.
    methods
        Run only the checks whose ``method`` starts with one of these words, such as
        ``["shapley", "neighbors"]``.
    defaults
        Also run each package at its own defaults, for the first row, and keep what
        :func:`explain_differences` finds as ``differences``.
    random_state
        The seed for R's draws, and for any subset of the data.
    """
    run = Evaluator(ex)
    case = Case(run, run.encode(rows), resolve_seed(random_state))
    if len(case.rows) > MAX_ROWS:
        raise ValueError(f"cross_validate takes up to {MAX_ROWS} rows, not {len(case.rows):,}.")
    known = list(dict.fromkeys(line.split()[0] for check in CHECKS for line in check.lines))
    known += [method for method in METHODS if defaults and method not in known]
    wanted = chosen_methods(methods, known)
    find()  # without R, say so before any work

    lines = []
    for check in CHECKS:
        asked = [line for line in check.lines if line.split()[0] in wanted]
        for output in range(len(ex.outputs)) if asked else ():
            pairs, tolerance = list(_pairs(check, case, output)), case.tolerance(output)
            for line in asked:
                verdict = _judge([pair for pair in pairs if pair.method == line], tolerance)
                lines.append((line, check.lines[line], *verdict, ex.outputs[output]))

    differences = None
    if defaults and (asked := [method for method in METHODS if method in wanted]):
        first = case.rows.take([0])
        differences = explain_differences(ex, first, methods=asked, random_state=case.seed)
    named = None if methods is None else wanted
    arguments = {"rows": case.rows, "methods": named, "defaults": bool(defaults)}
    provenance = run.provenance("cross_validate", "agreement with R", arguments, seed=case.seed)
    return Agreement(
        subject=run.subject,
        provenance=with_r_versions(provenance),
        lines=tuple(lines),
        differences=differences,
    )


def _pairs(check: Check, case: Case, output: int) -> Iterator[Pair]:
    try:
        yield from check.compare(case, output)
    except (RError, CannotCompareError) as error:
        yield from (Pair(line, skipped=" ".join(str(error).split())) for line in check.lines)


def _judge(pairs: list[Pair], tolerance: float) -> tuple[int, float, float, str, str]:
    """Count, largest difference, tolerance, status and note. A partly skipped line is no pass."""
    reasons = [pair.skipped for pair in pairs if pair.skipped]
    gaps = [_gaps(pair) for pair in pairs if not pair.skipped]
    tolerance = next((pair.tolerance for pair in pairs if pair.tolerance), tolerance)
    compared = sum(len(gap) for gap in gaps)
    worst = float(np.concatenate(gaps).max()) if compared else math.nan
    status = "fail" if worst > tolerance else "skipped" if reasons or not compared else "pass"
    parts = reasons + [part for pair in pairs for part in pair.note.split("; ") if part]
    return compared, worst, tolerance, status, "; ".join(dict.fromkeys(parts))


def _gaps(pair: Pair) -> Any:
    ours, theirs = np.asarray(pair.ours, float), np.asarray(pair.theirs, float)
    if ours.shape != theirs.shape:
        return np.array([math.inf])
    gaps = np.nan_to_num(np.abs(ours - theirs), nan=math.inf, posinf=math.inf)
    return gaps[~(np.isnan(ours) & np.isnan(theirs))]
