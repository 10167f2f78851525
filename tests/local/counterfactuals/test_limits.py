"""Every limit holds in the answers, and in every candidate that the model sees."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xaikit as xk
from tests.support import mixed_data, mixed_model

X = mixed_data(200)
ROW = X[:1].assign(size=0.1, share=0.3, rooms=3, area="east", lift=False)
ROW["grade"] = pd.Categorical(["mid"], dtype=X.grade.dtype)


def tried(row=ROW, data=X, model=mixed_model, target=(4.5, None), **options):
    """The result, and the candidates and answers together."""
    seen = []
    ex = xk.Explainer(lambda d: seen.append(d) or model(d), data)
    seen.clear()
    options = {"n": 2, "budget": 2000, "random_state": 0} | options
    found = xk.counterfactual(ex, row, target=target, **options)
    _, first, *later = seen  # after the look at whether the model has changed
    return found, pd.concat([first[1:], *later, found.rows])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_fixed_and_unchanged_floats_keep_their_bits(dtype):
    data = X.assign(share=X.share.astype(dtype), zero=X["size"], big=2**60 + X.rooms)
    row = data[:1].assign(zero=-0.0)
    found, seen = tried(row, data, fixed=["share", "area"])
    assert found.found.item()
    assert (seen.area == row.area.item()).all()
    assert {value.tobytes() for value in seen.share.to_numpy()} == {row.share.to_numpy().tobytes()}
    assert np.signbit(found.rows.zero).all()
    assert (found.rows.big == row.big.item()).all()


@given(
    low=st.floats(-3, 1),
    room=st.floats(0, 4),
    rooms=st.sampled_from([(1.5, 4.5), (None, 2), (4, None), (0, 9)]),
    areas=st.sets(st.sampled_from(["east", "north", "west"]), min_size=1),
    sign=st.sampled_from([1, -1]),
    seed=st.integers(0, 99),
)
def test_all_limits_hold_together(low, room, rooms, areas, sign, seed):
    found, seen = tried(
        target=(2, 2.5),
        bounds={"size": (low, low + room), "rooms": rooms, "area": sorted(areas)},
        directions=dict.fromkeys(["share", "grade", "lift"], {1: "increase", -1: "decrease"}[sign]),
        constraint=lambda d: d.share * d.rooms < 3,
        budget=400,
        random_state=seed,
    )
    assert len(seen) > 1
    assert seen.dtypes.equals(X.dtypes)
    assert seen["size"].between(low, low + room).all()
    assert seen.rooms.between(rooms[0] or 0, rooms[1] or 5).all()
    assert set(seen.area) <= areas
    for steps in (seen.share - 0.3, seen.grade.cat.codes - 1, seen.lift):
        assert (sign * steps >= 0).all()
    assert (seen.share * seen.rooms < 3).all()
    assert pd.Series(mixed_model(found.rows)).between(2, 2.5).all()


def test_values_stay_valid_and_within_the_datas_range():
    data = X.assign(
        whole=X.rooms.astype(float).mask(X.lift),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.rooms**3, "D"),
        grade=X.grade.cat.add_categories("unused"),
    )
    _, seen = tried(data[~X.lift][:1], data, target=(99, None))
    assert seen.dtypes.equals(data.dtypes)
    for name in ("rooms", "whole", "area", "grade", "lift"):
        assert set(seen[name]) == set(data[name].dropna())
    for name in ("size", "share", "day"):
        assert seen[name].between(data[name].min(), data[name].max()).all()
    assert (seen.day == seen.day.dt.normalize()).all()


@pytest.mark.parametrize(
    ("bounds", "levels"),
    [(("b", "d"), "bcd"), (("c", None), "cde"), ((None, "b"), "ab"), (["b", "d"], "bd")],
)
def test_a_pair_of_ordered_levels_is_a_range_and_a_list_is_not(bounds, levels):
    data = pd.DataFrame({"band": pd.Categorical(list("abcde"), ordered=True)})
    found, seen = tried(data[:1], data, lambda d: d.band.cat.codes, (9, 9), bounds={"band": bounds})
    assert set(seen.band) == set(levels)
    assert list(found.provenance.arguments["bounds"]["band"]) == list(levels)


def test_bounds_can_reach_past_the_data():
    options = {"model": lambda d: 1.0 * d.rooms, "target": (7.5, None), "n": 1}
    assert not tried(**options)[0].found.item()
    assert tried(bounds={"rooms": (1, 20)}, **options)[0].rows.rooms.item() == 8


def test_bounds_hold_for_short_floats_and_dates():
    start = pd.Timestamp("2020-01-01")
    data = X.assign(share=X.share.astype("float32"), day=start + pd.to_timedelta(X.rooms**3, "D"))
    days = (pd.Timestamp("2020-01-10 12:00"), pd.Timestamp("2020-02-01"))
    _, seen = tried(data[:1], data, bounds={"share": (0.7, 0.8), "day": days})
    assert seen.dtypes.equals(data.dtypes)
    assert seen.share.astype(float).between(0.7, 0.8).all()
    assert seen.day.between(*days).all()


def test_a_missing_value_can_be_filled_in_or_fixed():
    data = X.assign(size=X["size"].mask(X.lift))
    options = {"model": lambda d: d["size"].fillna(0), "target": (1, None), "n": 1}
    found, _ = tried(ROW.assign(size=np.nan), data, **options)
    assert found.rows["size"].item() >= 1
    assert found.distances.item() == pytest.approx(1 / 6)
    assert not tried(ROW.assign(size=np.nan), data, fixed="size", **options)[0].found.item()


def test_a_constraint_can_relate_each_candidate_to_its_own_row():
    def same_total(d):
        return (d.rooms + d.beds).to_numpy() == (data.rooms + data.beds)[d.index].to_numpy()

    data = pd.DataFrame({"rooms": [1, 2, 9], "beds": [7, 5, 0]}, index=list("abc"))
    ex = xk.Explainer(lambda d: 1.0 * d.rooms, data)
    found = xk.counterfactual(ex, data[:2], target=(5, None), constraint=same_total, random_state=0)
    assert found.rows.to_numpy().tolist() == [[5, 3], [5, 2]]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"fixed": list(X)}, "none found and nothing left to try"),
        ({"constraint": lambda d: d.rooms < 0}, "none found and nothing left to try"),
        ({"fixed": "rooms", "bounds": {"rooms": (4, 5)}}, "none: the limits leave no value"),
        ({"bounds": {"rooms": (3.2, 3.8)}}, "none: the limits leave no value"),
        (
            {"bounds": {"size": (1, 2)}, "directions": {"size": "decrease"}},
            "none: the limits leave no value",
        ),
    ],
)
def test_limits_that_leave_no_answer_say_so(options, status):
    found, _ = tried(**options)
    assert found.status.item() == status
    assert found.to_frame().empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["room"]}, "rooms"),
        ({"bounds": [0, 1]}, "dict by feature"),
        ({"bounds": {"size": (2, 1)}}, "low, then high"),
        ({"bounds": {"size": 2}}, r"\(low, high\)"),
        ({"bounds": {"area": ["wset"]}}, "west"),
        ({"directions": {"area": "increase"}}, "no order"),
        ({"directions": {"size": "up"}}, "increase"),
        ({"constraint": lambda d: True}, "for each of"),
        ({"constraint": lambda d: d.rooms}, "True or False"),
        ({"n": 0}, "n must"),
        ({"budget": 2}, "budget"),
        ({"budget": 10**8}, "limit of 10,000,000"),
        ({"sparsity": -1}, "sparsity"),
        ({"row": ROW.assign(size=np.inf)}, "infinity"),
    ],
)
def test_bad_limits_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        tried(**options)
