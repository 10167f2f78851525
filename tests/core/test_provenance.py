import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import Ridge

import xaikit as xk
from tests.core.problems import AMOUNT, MIXED, NUMBERS
from tests.support import mixed_model
from xaikit.core.randomness import generator, resolve_seed


def fingerprint(X, y=None, **options):
    return xk.Explainer(lambda d: np.zeros(len(d)), X, y, **options).fingerprint


def test_a_result_records_how_it_was_made():
    model = Ridge().fit(NUMBERS, AMOUNT)
    ex = xk.Explainer(model, NUMBERS)
    run = xk.Evaluator(ex)
    run.predict(ex.data.values[:7])
    record = run.provenance("mine", "a quantity", {"k": 3}, seed=5)
    assert (record.function, record.method, record.route) == ("mine", "mine", "general")
    assert (record.arguments, record.seed, record.model_rows) == ({"k": 3}, 5, 7)
    assert record.versions["scikit-learn"] == sklearn.__version__
    assert record.versions["xaikit"] == xk.__version__
    assert record.fingerprint == ex.fingerprint
    np.testing.assert_allclose(np.ravel(record.probes)[[0, -1]], model.predict(NUMBERS)[[0, -1]])
    assert pickle.loads(pickle.dumps(record)) == record


def test_the_fingerprint_follows_the_values_and_not_their_storage():
    assert fingerprint(MIXED) == fingerprint(MIXED.astype({"area": object, "rooms": "Int8"}))
    changed = [
        fingerprint(MIXED),
        fingerprint(MIXED, AMOUNT),
        fingerprint(MIXED, AMOUNT + 1),
        fingerprint(MIXED, sample_weight=AMOUNT),
        fingerprint(MIXED[::-1]),
        fingerprint(MIXED.rename(columns={"size": "Size"})),
        fingerprint(MIXED.replace({"west": "western"})),
        fingerprint(MIXED.assign(share=np.nextafter(MIXED["share"], 2))),
        fingerprint(pd.DataFrame({"id": [0, 2**60]})),
        fingerprint(pd.DataFrame({"id": [0, 2**60 + 1]})),
    ]
    assert len(set(changed)) == len(changed)


def test_later_changes_to_the_arguments_leave_the_record_alone():
    arguments = {"list": [1], "map": {"a": [1]}, "array": np.ones(1), "series": pd.Series([1])}
    record = xk.Provenance("f", "m", "q", arguments | {"loss": mixed_model})
    for value in (
        arguments["list"],
        arguments["map"]["a"],
        arguments["array"],
        arguments["series"],
    ):
        value[0] = 2
    kept = record.arguments
    assert [kept["list"][0], kept["map"]["a"][0], kept["array"][0], kept["series"][0]] == [1] * 4
    assert kept["loss"].name == "mixed_model"
    with pytest.raises(TypeError, match="immutable"):
        kept["list"] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        record.seed = 1


def test_seeds():
    assert resolve_seed(np.int8(3)) == 3
    assert len({resolve_seed(None) for _ in range(5)}) > 1
    assert resolve_seed(np.random.default_rng(0)) == resolve_seed(np.random.default_rng(0))
    assert generator(1, 2).random() == generator(1, 2).random() != generator(1, 3).random()
    for bad in (-1, 0.5, "1"):
        with pytest.raises(ValueError, match="random_state must be"):
            resolve_seed(bad)
