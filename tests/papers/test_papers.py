import importlib
import re
from pathlib import Path

import pytest

from papers.__main__ import NAMES, table

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", NAMES)
def test_every_result_reproduces(name):
    findings = list(importlib.import_module(f"papers.{name}").run())
    assert findings
    assert all(finding.passed for finding in findings), table(findings)


def test_every_script_is_run_and_documented():
    scripts = {path.stem for path in (ROOT / "papers").glob("[a-z]*.py")} - {"findings"}
    page = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    assert scripts == set(NAMES) == set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))
