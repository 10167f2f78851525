"""Files that earlier versions wrote must open, and hold the table that they held then."""

import io

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import xaikit as xk
from tests.saved.write import fixtures, missing


def test_every_saved_type_has_a_fixture():
    assert missing() == [], "Run: python -m tests.saved.write"


@pytest.mark.parametrize("path", fixtures(), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_fixture_opens(path):
    result, then = xk.load(path), pd.read_csv(path.with_suffix(".csv"))
    now = pd.read_csv(io.StringIO(result.to_frame().to_csv(index=False)))
    assert_frame_equal(now[then.columns], then, rtol=1e-9)  # later versions may add columns
    assert repr(result)
