"""The trees that are read must predict what the model predicts."""

import numpy as np
import pytest

from tests.trees.models import CASES, close, each_model, explainer
from xaikit.trees.ensemble import assemble
from xaikit.trees.readers import lightgbm
from xaikit.trees.reading import read_trees


def mixtures(ex, n=600):
    """Encoded rows whose cells come from different rows of the data."""
    values = ex.data.values
    at = np.random.default_rng(0).integers(len(values), size=(n, values.shape[1]))
    return np.take_along_axis(values, at, axis=0)


@each_model
def test_the_trees_predict_as_the_model_on_and_beside_every_threshold(name):
    for additive in {False, CASES[name].linked}:
        ex = explainer(name, additive)
        model = read_trees(ex, ex.schema)
        assert (model.link is None) == (additive or not CASES[name].linked)
        nodes = model.ensemble.nodes[model.ensemble.splits]
        nodes["feature"] = model.tested[nodes["feature"]]
        nodes = nodes[np.isin(nodes["feature"], [0, 1, 4]) & (np.abs(nodes["threshold"]) < 1e30)]
        rows = mixtures(ex, 3000)
        for k, row in enumerate(rows[:2500] if len(nodes) else ()):
            node = nodes[k % len(nodes)]
            at = (np.float64, np.float32)[k // len(nodes) % 2](node["threshold"])
            row[node["feature"]] = (at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf))[
                k % 7 % 3
            ]
        close(model.predict(ex.schema, rows), ex.predict_encoded(ex.schema, rows), ex)


@pytest.mark.parametrize("name", ["lgb-classes", "lgb-stopped", "lgb-forest"])
def test_lightgbms_text_is_read_in_parts(name, monkeypatch):
    monkeypatch.setattr(lightgbm, "_FIRST_TREES", 2)
    monkeypatch.setattr(lightgbm, "_CHARACTERS", 9000)
    ex = explainer(name)
    rows = mixtures(ex)
    close(
        read_trees(ex, ex.schema).predict(ex.schema, rows), ex.predict_encoded(ex.schema, rows), ex
    )


def test_the_depth_is_known_and_nodes_out_of_order_or_without_a_value_are_refused():
    """Kernels size their scratch space by the depth, and check no bounds."""
    ex = explainer("forest")
    depth = max(tree.get_depth() for tree in ex.model.estimators_)
    assert read_trees(ex, ex.schema).ensemble.depth == depth
    fields = dict.fromkeys(["feature", "threshold", "missing_left", "cover", "value"], np.ones(5))
    left, right = np.array([[3, -1, -1, 1, -1], [4, -1, -1, 2, -1]])
    with pytest.raises(ValueError, match="before their parents"):
        assemble(sizes=[5], left=left, right=right, base=0, **fields)
    left, right = np.array([[1, 3, -1, -1, -1], [2, 4, -1, -1, -1]])
    with pytest.raises(ValueError, match="NaN"):
        assemble(sizes=[5], left=left, right=right, base=0, **fields | {"value": left * np.nan})
