"""A reproduction is worth something only if it can fail."""

import sys
from fractions import Fraction
from math import nan

import pytest

import r_bridge
import xaikit as xk
from papers.__main__ import main
from papers.findings import claimed, derived, printed, refuted


@pytest.mark.parametrize(
    ("figure", "inside", "outside"),
    [
        ("0.422", 0.4224, 0.4226),
        ("-0.030", -0.0296, -0.0294),
        ("283", 283.4, 283.6),
        ("4.132e-10", 4.1324e-10, 4.1326e-10),
        ("7/30", Fraction(7, 30), Fraction(7, 30) + Fraction(1, 10**20)),
    ],
)
def test_a_figure_is_held_to_its_last_digit(figure, inside, outside):
    assert printed("", figure, inside).passed
    assert not printed("", figure, outside).passed
    assert refuted("", figure, outside).passed
    assert not refuted("", figure, inside).passed


def test_nan_passes_nothing():
    findings = [printed("", "1", nan), refuted("", "1", nan), derived("", 1, nan, within=10)]
    assert not any(finding.passed for finding in findings)


def test_a_reproduction_exits_with_zero(capsys):
    assert main(["molnar"]) == 0
    assert capsys.readouterr().out.endswith("6 derived, 0 missed\n")


def test_a_wrong_method_is_a_miss(monkeypatch, capsys):
    monkeypatch.setattr(xk, "shapley", lambda ex, row, method: xk.break_down(ex, row))
    assert main(["lundberg_2017", "molnar"]) == 1
    assert "MISS  lundberg_2017: Sickness, fever" in capsys.readouterr().out


def test_a_false_claim_is_a_miss(monkeypatch):
    monkeypatch.setattr("papers.molnar.run", lambda: [claimed("", "rises", "falls", False)])
    assert main(["molnar"]) == 1


def test_without_r_the_rest_run_and_that_is_no_pass(monkeypatch, capsys):
    def missing(*arguments):
        raise r_bridge.RNotInstalledError("R is not installed.")

    monkeypatch.setattr(r_bridge, "dataset", missing)
    assert main(["biecek_titanic", "molnar"]) == 1
    assert "6 derived, 1 missed\nMISS  biecek_titanic did not run" in capsys.readouterr().out


def test_a_missing_library_is_named_and_the_rest_run(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "papers.lundberg_2018", raising=False)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert main(["lundberg_2018", "molnar"]) == 1
    summary, miss = capsys.readouterr().out.splitlines()[-2:]
    assert summary == "6 derived, 1 missed"
    assert "xgboost" in miss


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["molner"], "no paper 'molner'"), (["--quick", "biecek_titanic"], "needs R")],
)
def test_bad_names_are_refused(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err
