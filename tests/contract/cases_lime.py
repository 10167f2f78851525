from functools import partial

import xaikit as xk
from tests.contract.method import Method


def lime(name, seeded=True, **fixed):
    return Method(f"lime-{name}", partial(xk.lime, n_features=4, **fixed), seeded=seeded)


def pick(ex, rows, **options):
    return xk.submodular_pick(xk.lime(ex, rows, n_features=3, budget=100, **options))


METHODS = [
    lime("default", budget=200),
    lime("centered", budget=200, neighborhood="centered"),
    lime("nearest", False, neighborhood="nearest", k=30, discretizer=None, surrogate="lasso"),
    Method("lime_sweep", partial(xk.lime_sweep, widths=[1, 2], budget=100), seeded=True),
    Method("lime_stability", partial(xk.lime_stability, repeats=2, budget=100), seeded=True),
    Method("submodular_pick", pick, seeded=True, per_row=False),
    Method(
        "counterfactual",
        partial(xk.counterfactual, target=(4, 5), n=2, budget=1500),
        seeded=True,
        several_outputs=False,
        unit_free=False,  # answers are rounded to short decimals
    ),
]
