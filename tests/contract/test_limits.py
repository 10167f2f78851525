"""Past a size limit, the refusal comes before the memory or the time is taken."""

import json
import re
import subprocess
import sys

import pytest

REFUSAL = r"ValueError: .*(limit\w* (of|is|are|to)|up to|at most|take over|stops at|from 1 to) \d"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_each_limit_is_named_before_the_work_starts(pytestconfig):
    command = [sys.executable, "-m", "tests.contract.too_large"]
    said = json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath))
    assert len(said) > 40
    assert {job: text for job, text in said.items() if not re.match(REFUSAL, text)} == {}
