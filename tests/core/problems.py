"""Small data with a target of each kind, and the check that an explainer predicts as it should."""

import numpy as np
import pandas as pd

import xaikit as xk
from tests.support import mixed_data, mixed_model

MIXED = mixed_data(120)
NUMBERS = MIXED[["size", "share", "rooms"]]
CODED = MIXED.astype({"area": "category"})

_SIGNAL = mixed_model(MIXED)
_NOISY = _SIGNAL + np.random.default_rng(1).normal(0, 2, len(MIXED))
AMOUNT = pd.Series(np.exp(_SIGNAL / 5), MIXED.index, name="amount")
TWO = pd.Series((_NOISY > 2).astype(int), MIXED.index, name="two")
THREE = pd.Series(np.digitize(_NOISY, [0.5, 3.5]), MIXED.index, name="three")
YES_NO = TWO.map({0: "no", 1: "yes"})
LEVEL = THREE.map({0: "low", 1: "mid", 2: "high"})
AMOUNTS = pd.DataFrame({"amount": AMOUNT, "signal": _SIGNAL})
FLAGS = pd.DataFrame({"two": TWO, "large": (MIXED["rooms"] > 3).astype(int)})


def check(model, X, y, expected, outputs, **options):
    """The explainer names these outputs, and gives these values for the data and for one row."""
    ex = xk.Explainer(model, X, y, **options)
    expected = np.asarray(expected)
    assert ex.outputs == tuple(outputs)
    assert list(map(type, ex.outputs)) == list(map(type, outputs))
    row = X.iloc[[3], ::-1] if isinstance(X, pd.DataFrame) else X[3:4]
    close = {"rtol": 1e-12, "atol": 1e-12}
    np.testing.assert_allclose(ex.predict(X), expected, **close)
    np.testing.assert_allclose(ex.predict(row), expected[3:4], **close)
    return ex
