"""Sampled Shapley values against iml and DALEX on their draws; exact ones against kernelshap."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.session import call
from xaikit.games.draws import Draws
from xaikit.local.shapley import shapley

#: iml builds a table for each sample and feature, at about a millisecond each.
IML_SAMPLES, IML_FEATURES = 20, 30
EXACT_FEATURES, EXACT_BACKGROUND = 8, 128
DALEX_ORDERS, DALEX_FEATURES, DALEX_BACKGROUND = 3, 12, 500
_BY_KERNEL = "shapley exact, by regression"


def _iml(case: Case, output: int) -> Iterator[Pair]:
    for part in case.narrowed(output, IML_FEATURES, 10_000):
        found = call("iml_shapley", **part.for_r, samples=IML_SAMPLES, seed=case.r_seed)
        draws = Draws(part.widen(found["orders"]), found["rows"])
        ours = shapley(
            case.ex, part.row, method="strumbelj", background=part.background, draws=draws
        )
        yield Pair(
            "shapley strumbelj",
            [ours.phi[0, part.columns, output], ours.phi_stderr[0, part.columns, output]],
            [found["values"], found["stderr"]],
            "; ".join(filter(None, [f"values and errors on iml's {IML_SAMPLES} draws", part.note])),
        )


def _dalex(case: Case, output: int) -> Iterator[Pair]:
    for part in case.narrowed(output, DALEX_FEATURES, DALEX_BACKGROUND):
        found = call("dalex_shap", **part.for_r, n_orders=DALEX_ORDERS, seed=case.r_seed)
        draws = Draws(part.widen(found["orders"]))
        ours = shapley(
            case.ex, part.row, method="permutation", background=part.background, draws=draws
        )
        note = "; ".join(filter(None, [f"on DALEX's {DALEX_ORDERS} orders", part.note]))
        yield Pair("shapley permutation", ours.phi[0, part.columns, output], found["values"], note)


def _exact(line: str, algorithm: str, case: Case, output: int) -> Iterator[Pair]:
    for part in case.narrowed(output, EXACT_FEATURES, EXACT_BACKGROUND):
        theirs = call("exact_shapley", **part.for_r, algorithm=algorithm)
        ours = shapley(case.ex, part.row, method="exact", background=part.background)
        values = np.append(ours.base_values[0, output], ours.phi[0, part.columns, output])
        yield Pair(line, values, theirs, part.note)


CHECKS = (
    Check({"shapley strumbelj": "iml::Shapley"}, _iml),
    Check({"shapley exact": "kernelshap::permshap"}, partial(_exact, "shapley exact", "permshap")),
    Check({_BY_KERNEL: "kernelshap::kernelshap"}, partial(_exact, _BY_KERNEL, "kernelshap")),
    Check({"shapley permutation": "DALEX::predict_parts"}, _dalex),
)
