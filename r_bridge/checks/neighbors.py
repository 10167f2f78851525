"""Neighbours, their residuals and the Kolmogorov–Smirnov statistic against DALEX."""

from collections.abc import Iterator

import numpy as np

from r_bridge.checks.case import CannotCompareError, Case, Check, Pair
from r_bridge.python_model import model_for_r
from r_bridge.session import call
from xaikit.local.fidelity import compare_residuals, local_fidelity
from xaikit.local.neighbors import neighbors

K = 50
_UNITLESS = 1e-9


def _dalex(case: Case, output: int) -> Iterator[Pair]:
    ex, k = case.ex, min(K, len(case.ex.data) // 2)
    if k == 0:
        raise CannotCompareError("the data has one row")
    try:
        y, no_residuals = ex.targets("This check")[:, output], ""
    except ValueError as error:
        y, no_residuals = np.zeros(len(ex.data)), str(error)
    model = model_for_r(case.run, output)
    for i in range(len(case.rows)):
        row = case.rows.take([i])
        found = call(
            "dalex_diagnostics", model=model, data=ex.data.values, y=y, row=row.values, k=k
        )
        ours, theirs = neighbors(ex, row, k=k), found["positions"]
        near, distances = ours.positions[0], found["distances"]
        # Equal distances round differently in R, and may swap places. So compare our distances
        # with R's distances to our neighbours and to its own, rank by rank.
        tied = set(near) != set(theirs)
        note = f"{k} neighbours" + "; R chose others among equally distant rows" * tied
        expected = [distances[near], distances[theirs]]
        yield Pair("neighbors", [ours.distances[0]] * 2, expected, note, _UNITLESS)
        if no_residuals:
            yield Pair("local_fidelity residuals", skipped=no_residuals)
            yield Pair("local_fidelity KS statistic", skipped=no_residuals)
            continue
        fidelity = local_fidelity(ex, row, k=k, features=ex.features[:1], grid=2)
        residuals = found["residuals"][fidelity.positions]
        yield Pair("local_fidelity residuals", fidelity.residuals[:, output], residuals)
        if found["problem"]:
            yield Pair("local_fidelity KS statistic", skipped=f"R stopped: {found['problem'][0]}")
            continue
        statistics = compare_residuals(ex.residuals(""), theirs)[0] if tied else fidelity.statistics
        note = "on R's choice among equally distant rows" * tied
        yield Pair(
            "local_fidelity KS statistic", statistics[[output]], found["statistic"], note, _UNITLESS
        )


_LINES = ("neighbors", "local_fidelity residuals", "local_fidelity KS statistic")
CHECKS = (Check(dict.fromkeys(_LINES, "DALEX::predict_diagnostics"), _dalex),)
