"""The package works where it cannot write: not beside itself, and not in the user's home."""

import os
import shutil
import subprocess
import sys

import pytest

JOB = """
import numpy as np, xaikit as xk
X, y = xk.datasets.german_credit()
ex = xk.Explainer(lambda d: d.age, X[["age"]])
print(xk.__file__, xk.neighbors(ex, {"age": 200}, k=1).to_frame().neighbor.item() == X.age.idxmax())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the home is blocked through XDG variables")
@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_installation(pytestconfig, tmp_path, has_home):
    package, home = tmp_path / "site" / "xaikit", tmp_path / "home"
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(pytestconfig.rootpath / "xaikit", package, ignore=caches)
    # A file in a folder's place stops even root, whom permissions do not.
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    home.mkdir() if has_home else home.touch()
    before = set(package.rglob("*"))

    variables = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_"))}
    said = subprocess.check_output(
        [sys.executable, "-c", JOB],
        cwd=package.parent,
        env=variables | {"HOME": str(home)},
        text=True,
    )
    assert said.split() == [str(package / "__init__.py"), "True"]
    assert set(package.rglob("*")) == before
    assert any(home.rglob("*.nbi")) == has_home  # compiled kernels are kept where they can be
