"""xaikit in R: the checks of `in_r.R` and the example in the manual, under real Rscript."""

import re
from pathlib import Path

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
