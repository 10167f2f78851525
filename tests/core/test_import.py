import subprocess
import sys

import xaikit as xk


def loaded_after(code):
    script = f"import sys; {code}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


HEAVY = {"sklearn", "scipy", "numba", "matplotlib", "statsmodels", "rpy2", "rattler", "torch"}


def test_importing_loads_nothing_heavy():
    loaded = loaded_after("import xaikit, r_bridge")
    assert "xaikit" in loaded
    assert not loaded & (HEAVY | {"numpy", "pandas", "joblib"})


def test_an_explainer_of_a_function_loads_no_model_or_plotting_library():
    loaded = loaded_after("import xaikit; xaikit.Explainer(lambda a: a[:, 0], [[1.0], [2.0]])")
    assert "pandas" in loaded
    assert not loaded & (HEAVY | {"xgboost", "lightgbm", "catboost", "polars"})


def test_every_public_name_loads():
    assert {"Explainer", "load", "datasets"} <= set(dir(xk))
    assert [name for name in xk.__all__ if not hasattr(xk, name)] == []
