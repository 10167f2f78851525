"""xaikit in R: the checks of `in_r.R` and the example in the manual, under real Rscript."""

import re
from pathlib import Path

import pytest

from r_bridge.r_terms import in_r_terms
from tests.r_bridge.problems import rscript

SCRIPT = Path(__file__).with_name("in_r.R").read_text(encoding="utf-8")
PAGE = (Path(__file__).parents[2] / "docs" / "r-models.md").read_text(encoding="utf-8")
EXAMPLE = re.search("## xaikit in R.*?```r\n(.*?)```", PAGE, re.S)[1]
SCRIPT += f'check("the example in the manual runs", local({{\n{EXAMPLE}}}))\n'


def test_every_check_passes_in_rscript(tmp_path):
    rscript(SCRIPT, tmp_path)
    verdicts = (tmp_path / "verdicts.tsv").read_text(encoding="utf-8").splitlines()
    names = re.findall(r'^check\("(.+?)"', SCRIPT, re.M)
    assert verdicts == [f"{name}\tok" for name in names]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Use xk.Explainer(..., scale='link').", "Use xk$explainer(..., scale='link')."),
        ("The model's 'None' level isn't None.", "The model's 'None' level isn't NULL."),
        ("Pass {name: [columns]}, or False.", "Pass list(name = c(columns)), or FALSE."),
        ("It needs train=(X, y).", "It needs train=list(X, y)."),
        ("See .failures().", 'See xk$part(result, "failures").'),
    ],
)
def test_messages_name_their_remedy_in_r_and_leave_the_users_text(message, expected):
    assert in_r_terms(message) == expected
