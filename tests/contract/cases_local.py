from functools import partial

import xaikit as xk
from tests.contract.method import Method


def fidelity(ex, rows, **options):
    return xk.local_fidelity(ex, rows[:1], k=8, grid=5, **options)


def shapley(method, **fixed):
    return Method(f"shapley-{method}", partial(xk.shapley, method=method, **fixed), seeded=True)


METHODS = [
    shapley("exact", background=6),
    shapley("strumbelj", budget=400),
    shapley("kernel", budget=400),
    shapley("permutation", budget=600),
    shapley("leverage", budget=300),
    Method("shapley-regression", partial(xk.shapley, method="leverage", budget=1600), seeded=True),
    Method("interactions", partial(xk.shapley_interactions, background=5), seeded=True),
    Method(
        "interactions-sampled",
        partial(xk.shapley_interactions, method="sampling", budget=900),
        seeded=True,
    ),
    Method("break_down", partial(xk.break_down, interactions=True, background=9), seeded=True),
    Method("ceteris_paribus", partial(xk.ceteris_paribus, grid=7)),
    Method("neighbors", partial(xk.neighbors, k=5)),
    Method("local_fidelity", fidelity),
]
