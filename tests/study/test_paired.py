"""Paired tests, and their tables as text."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import xaikit as xk

X = pd.DataFrame({"a": np.arange(12.0), "b": 1.0})
EX = xk.Explainer(lambda d: d.a, X)
ERRORS = np.abs(np.random.default_rng(3).normal([[1], [1.1], [1.6], [3]], 0.5, (4, 12)))


def study_of(names, rows=X, seeds=1):
    def off_by(errors):
        def method(ex, row, random_state):
            i = int(row.a.item()) if seeds == 1 else random_state % 12
            return np.array([row.a.item() - 5.5, 0]) + errors[i]

        return xk.Method(method, quantity="shapley")

    return xk.compare(
        EX, rows, methods=dict(zip(names, map(off_by, ERRORS), strict=False)), seeds=seeds
    )


def test_tests_and_intervals_are_scipys_and_holm_steps_down():
    frame = study_of("pqrs").paired(level=0.9).to_frame()
    for line in frame.itertuples():
        test = ttest_rel(ERRORS["pqrs".index(line.method)], ERRORS["pqrs".index(line.other)])
        assert line.p_value == pytest.approx(test.pvalue)
        assert (line.lower, line.upper) == pytest.approx(test.confidence_interval(0.9))
    frame = frame.sort_values("p_value")
    holm = np.minimum(np.maximum.accumulate(frame.p_value * np.arange(6, 0, -1)), 1)
    np.testing.assert_allclose(frame.p_holm, holm)
    winners = np.where(frame.difference < 0, frame.method, frame.other)
    assert frame.better.tolist() == np.where(holm < 0.1, winners, "").tolist()
    assert 0 < (frame.better != "").sum() < 6


def test_one_method_against_the_rest_is_a_smaller_family():
    frame = study_of("pqrs").paired(against="q").to_frame()
    assert list(zip(frame.method, frame.other, strict=True)) == [(m, "q") for m in "prs"]
    assert frame.p_holm.min() == pytest.approx(3 * frame.p_value.min())


def test_seeds_are_no_extra_rows_unless_there_is_one_row():
    assert study_of("pq", seeds=3).paired().to_frame().pairs.item() == 12
    assert study_of("pq", X[:1], seeds=5).paired().to_frame().pairs.item() == 5
    with pytest.raises(ValueError, match="two or more"):
        study_of("pq", X[:1]).paired()


def test_higher_is_better_where_the_metric_says_so():
    methods = {"wrong": lambda ex, row: [0, 1], "right": lambda ex, row: [1, 0]}
    study = xk.compare(EX, X, methods=methods, metrics=["pgi", "pgu"])
    assert [study.paired(m).to_frame().better.item() for m in study.metrics] == ["right"] * 2


def test_text_stays_text(tmp_path):
    names = ["=1+1", "a|b\n*c* <i>", "[50% $x_1$ & \\b]"]
    result = study_of(names).paired()

    lines = result.to_markdown().splitlines()
    assert len(lines) == 5
    assert r"| =1+1 | a\|b \*c\* &lt;i&gt; | " in lines[2]

    latex = result.to_latex(tmp_path / "table.tex")
    assert r"{[}50\% \$x\_1\$ \& \textbackslash{}b{]} & $" in latex
    assert {line.replace(r"\&", "").count("&") for line in latex.splitlines()} == {0, 8}
    assert (tmp_path / "table.tex").read_text() == latex

    back = pd.read_csv(io.StringIO(result.to_csv()))
    assert back.method.tolist() == ["'=1+1", "'=1+1", names[1]]
    np.testing.assert_allclose(back.difference, result.to_frame().difference, rtol=1e-13)
    assert (back.difference < 0).any()
