"""Neighbours, their residuals and the Kolmogorov–Smirnov statistic against DALEX."""

from collections.abc import Iterator

import numpy as np

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.errors import CannotCompareError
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
    ours = neighbors(ex, case.rows, k=k)
    request = {"data": ex.data.values, "y": y, "rows": case.rows.values, "near": ours.positions}
    each = call("dalex_diagnostics", model=model_for_r(case.run, output), **request)
    for i, found in enumerate(each):
        row, theirs = case.rows.take([i]), found["positions"]
        # Equal distances round differently in R, and may swap places. So compare our distances
        # with R's distances to our neighbours and to its own, rank by rank.
        tied = set(ours.positions[i]) != set(theirs)
        note = f"{k} neighbours" + "; R chose others among equally distant rows" * tied
        yield Pair("neighbors", [ours.distances[i]] * 2, found["distances"], note, _UNITLESS)
        if no_residuals:
            yield Pair("local_fidelity residuals", skipped=no_residuals)
            yield Pair("local_fidelity KS statistic", skipped=no_residuals)
            continue
        fidelity = local_fidelity(ex, row, k=k, features=ex.features[:1], grid=2, max_rows=None)
        assert fidelity.residuals is not None
        assert fidelity.statistics is not None
        yield Pair("local_fidelity residuals", fidelity.residuals[:, output], found["residuals"])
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
