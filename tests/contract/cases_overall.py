import xaikit as xk
from tests.contract.method import Method


def whole(name, function, seeded=True, parallel=True, **fixed):
    def call(ex, rows, **options):
        return function(ex, **fixed | options)

    return Method(name, call, seeded=seeded, parallel=parallel, per_row=False)


def on_a_pair(function):
    def call(ex, **options):
        first, second = xk.Evaluator(ex).schema.names[:2]
        return function(ex, features=[(first, second), second], **options)

    return call


METHODS = [
    whole("partial_dependence", xk.partial_dependence, grid=5, max_rows=12),
    whole("partial_dependence-pair", on_a_pair(xk.partial_dependence), grid=4, center=True),
    whole("accumulated_effects", xk.accumulated_effects, grid=3, max_rows=20),
    whole("accumulated_effects-pair", on_a_pair(xk.accumulated_effects), grid=4),
    whole("accumulated_effects-kernel", xk.accumulated_effects, grid=4, method="kernel"),
    whole("observed_effects", xk.observed_effects, parallel=False, grid=4),
    whole("permutation_importance", xk.permutation_importance, repeats=3, max_rows=30),
    whole("interaction_strength", xk.interaction_strength, max_rows=10),
]
