"""Ceteris-paribus profiles and oscillations against DALEX, and against iml's ICE curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from r_bridge.checks.case import Case, Check, Pair
from r_bridge.errors import CannotCompareError
from r_bridge.python_model import model_for_r
from r_bridge.session import call
from xaikit.core.checks import Array

#: R copies the whole table for each feature, so its time grows with the square of their number.
MAX_FEATURES = 50


def _request(case: Case, output: int) -> tuple[list[int], dict[str, Any], Array, str]:
    features = case.strongest(MAX_FEATURES, output)
    if not features:
        raise CannotCompareError("every column of the data is missing")
    request = {
        "model": model_for_r(case.run, output),
        "grids": [case.profiles.grids[j].values[:, 0] for j in features],
        "features": np.array(features) + 1,
    }
    by_feature, n_columns = case.profiles.by_feature(), len(case.ex.features)
    ours = np.hstack([by_feature[j][..., output] for j in features])
    note = f"the {len(features)} strongest of {n_columns} features" * (len(features) < n_columns)
    return features, request, ours, note


def _dalex(case: Case, output: int) -> Iterator[Pair]:
    features, request, ours, note = _request(case, output)
    found = call("dalex_profiles", rows=case.rows.values, **request)
    yield Pair("ceteris_paribus", ours, np.hstack(found["curves"]), note)
    oscillations = case.profiles.select(case.ex.outputs[output]).oscillations().to_numpy()
    yield Pair("oscillations", oscillations[:, features], found["oscillations"], note)


def _iml(case: Case, output: int) -> Iterator[Pair]:
    _, request, ours, note = _request(case, output)
    # iml refuses a column that is all missing, or constant: add rows that span the data.
    span = np.nan_to_num(case.span)
    curves = call("iml_ice", rows=np.vstack([case.rows.values, span]), **request)
    yield Pair("ceteris_paribus as ICE", ours, np.hstack(curves)[: len(case.rows)], note)


CHECKS = (
    Check(
        {
            "ceteris_paribus": "DALEX::predict_profile",
            "oscillations": "ingredients::calculate_oscillations",
        },
        _dalex,
    ),
    Check({"ceteris_paribus as ICE": "iml::FeatureEffect"}, _iml),
)
