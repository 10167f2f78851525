import xaikit as xk
from tests.contract.method import Method


def measure(function, **fixed):
    """Of attributions that take no model rows, so that the suite counts only the measure's."""

    def call(ex, rows, **options):
        n_rows, n_features = xk.Evaluator(ex).encode(rows).values.shape
        phi = [[[(-1.5) ** j] * len(ex.outputs) for j in range(n_features)]] * n_rows
        return function(ex, phi, rows=rows, **fixed | options)

    return Method(function.__name__, call, seeded=True)


def compare(ex, rows, **options):
    settings = {"budgets": 300, "seeds": 2, "background": 4, "metrics": "pgi"}
    return xk.compare(ex, rows, methods=["strumbelj", "lime"], **settings | options)


def sensitivity(ex, rows, **options):
    return xk.max_sensitivity(ex, rows, method="strumbelj", budget=100, samples=2, **options)


def run_shap(ex, rows, **options):
    return xk.run_shap(ex, rows, method="kernel", budget=300, **options)


def run_lime(ex, rows, **options):
    return xk.run_lime(ex, rows, budget=100, **options)


METHODS = [
    Method("compare", compare, per_row=False),
    measure(xk.deletion, background=8),
    measure(xk.insertion, background=8),
    measure(xk.pgi, samples=20),
    measure(xk.pgu, samples=20),
    measure(xk.infidelity, samples=50),
    Method("max_sensitivity", sensitivity, seeded=True),
    Method("run_shap", run_shap, seeded=True, parallel=False),
    Method("run_lime", run_lime, seeded=True, parallel=False),
]
