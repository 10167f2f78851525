"""Break-down and replayed orders against DALEX, and enumeration against kernelshap."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import r_bridge
import xaikit as xk
from r_bridge import cross_validation
from r_bridge.checks import break_down, shapley
from tests.r_bridge.problems import assert_all_pass, function_explainer
from tests.support import mixed_model

LINES = {
    "break_down": (break_down, "break_down"),
    "break_down with interactions": (break_down, "break_down"),
    "shapley permutation": (shapley, "shapley"),
    "shapley exact, by regression": (shapley, "shapley"),
}


def check(monkeypatch, ex, rows, lines=LINES):
    own = [check for check in cross_validation.CHECKS if set(lines) & set(check.lines)]
    monkeypatch.setattr(cross_validation, "CHECKS", own)
    return r_bridge.cross_validate(ex, rows, random_state=0)


def test_they_agree_on_mixed_data(monkeypatch):
    ex = function_explainer(lambda d: mixed_model(d) + 9 * d["size"] * (d.share - 0.5))
    rows = ex.X.iloc[[0, 3, 8]]
    assert any(":" in name for name in xk.break_down(ex, rows, interactions=True).features)
    agreement = check(monkeypatch, ex, rows)
    assert_all_pass(agreement)
    assert set(agreement.to_frame().method) == set(LINES)


def test_they_agree_where_effects_tie_or_vanish(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (40, 12))).add_prefix("v")
    ex = xk.Explainer(lambda d: 1.0 * d.v1 * d.v10 * d.v3 + d.v4 + d.v5 * d.v11, X)
    assert_all_pass(check(monkeypatch, ex, X.iloc[:3]))


@pytest.mark.parametrize("line", LINES)
def test_values_off_by_a_millionth_fail(monkeypatch, line):
    module, name = LINES[line]
    right = getattr(module, name)

    def wrong(*args, **options):
        result = right(*args, **options)
        return replace(result, phi=result.phi + 1e-6)

    monkeypatch.setattr(module, name, wrong)
    ex = function_explainer()
    assert check(monkeypatch, ex, ex.X.iloc[[3]], [line]).to_frame().status.tolist() == ["fail"]


def test_another_order_fails(monkeypatch):
    ex = function_explainer()
    row = ex.X.iloc[[3]]
    backwards = xk.break_down(ex, row).to_frame().feature.tolist()[::-1]
    monkeypatch.setattr(
        break_down, "break_down", lambda *a, **k: xk.break_down(*a, **k | {"order": backwards})
    )
    assert not check(monkeypatch, ex, row, ["break_down"]).passed
