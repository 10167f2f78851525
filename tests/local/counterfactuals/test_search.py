"""Counterfactuals are valid, and as small as enumeration or a closed form says they can be."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import xaikit as xk
from tests.support import Counted, mixed_data, mixed_model

X = mixed_data(200).astype({"area": "category"})
NUMBERS = X[["size", "share", "rooms"]]
CLASSES = np.array(["b", "c", "a"])[pd.qcut(mixed_model(X), 3, labels=False)]
EX = xk.Explainer(mixed_model, X)


def search(ex, rows, **options):
    return xk.counterfactual(ex, rows, **{"random_state": 0} | options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (RandomForestClassifier(6, random_state=0), {}),  # whose votes often tie
        (LogisticRegression(), {}),
        (LogisticRegression(), {"output": False}),
        (RidgeClassifier(), {"scale": "link"}),
        (SVC(), {"scale": "link"}),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.8), {}),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.8, pos_label=False), {}),
        (TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9), {"output": False}),
    ],
)
def test_every_answer_has_the_opposite_class_by_the_models_own_predict(model, options):
    model = make_pipeline(StandardScaler(), model).fit(NUMBERS, CLASSES == "a")
    found = search(xk.Explainer(model, NUMBERS, **options), NUMBERS[:12], n=2)
    assert found.found.all()
    assert (model.predict(found.rows) != model.predict(NUMBERS.loc[found.rows.index])).all()


def test_a_model_that_decides_on_another_scale_is_refused():
    model = FixedThresholdClassifier(
        LogisticRegression(), threshold=2.0, response_method="decision_function"
    ).fit(NUMBERS, CLASSES == "a")
    with pytest.raises(ValueError, match="scale='link'"):
        search(xk.Explainer(model, NUMBERS), NUMBERS[:1])
    found = search(xk.Explainer(model, NUMBERS, scale="link"), NUMBERS[:8], target=True)
    assert model.predict(found.rows).tolist() == [True] * 8


@pytest.mark.parametrize("target", ["a", "b", "c", None])
def test_any_of_several_classes_is_reached_on_trees_with_missing_values(target):
    data = X.assign(size=X["size"].mask(X.share < 0.2), area=X.area.mask(X.rooms == 1))
    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=0.4).fit(data, CLASSES)
    found = search(xk.Explainer(model, data), data[:10], target=target)
    before, after = model.predict(data[:10]), model.predict(found.rows)
    assert (after != before).all() if target is None else after.tolist() == [target] * 10
    assert ((found.status == "already at the target") == (before == target)).all()
    assert (found.rows.isna() <= data[:10].isna()).all(axis=None)


def test_the_cheapest_change_matches_enumeration():
    levels = {"a": range(8), "b": range(8), "c": range(8), "d": list("pqrs"), "e": list("xyz")}
    grid = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))

    def model(d):
        return d.a * d.b / 7 + 3 * np.sin(d.c) * (d.d == "q") + 2 * (d.e == "z") * (d.a < 4) + d.c

    rows, goal = grid[model(grid) < 7].sample(25, random_state=0), grid[model(grid) >= 11]
    found = search(xk.Explainer(model, grid), rows, target=(11, None)).summary()
    least = []
    for _, row in rows.iterrows():
        gaps = np.c_[abs(goal.iloc[:, :3] - row[:3]) / 7, goal.iloc[:, 3:] != row[3:]].astype(float)
        least.append((gaps + 0.1 * (gaps > 0)).mean(axis=1).min())
    ratios = (found.distance + 0.1 * found.changes / 5) / least
    assert ratios.min() > 1 - 1e-9
    assert (ratios < 1 + 1e-9).mean() >= 0.9
    assert ratios.mean() < 1.01


@pytest.mark.parametrize("width", [5, 40])
def test_a_linear_model_gets_the_closed_form(width):
    """Without a charge for changes, the steepest features go to their limits in turn."""
    rng = np.random.default_rng(width)
    data, slopes = np.vstack([rng.random((8, width)), np.eye(width)]), rng.normal(size=width)
    goal = 0.8 * slopes[slopes > 0].sum()
    found = search(
        xk.Explainer(lambda a: a @ slopes, data), data[:8], target=(goal, None), sparsity=0
    )
    order, least = np.argsort(-abs(slopes)), []
    for row in data[:8]:
        room = np.r_[0, np.where(slopes > 0, 1 - row, row)[order]]
        gains = np.cumsum(room * np.r_[0, abs(slopes)[order]])
        least.append(np.interp(goal - row @ slopes, gains, np.cumsum(room)) / width)
    np.testing.assert_allclose(found.distances, least, rtol=0.05)


def test_sparsity_and_weights_decide_between_answers():
    data = pd.DataFrame({"a": [0, 10], "b": [0, 10]})
    ex = xk.Explainer(lambda d: 1.0 * ((d.a >= 6) | (d.b >= 8) | ((d.a >= 2) & (d.b >= 2))), data)

    def answer(**options):
        return search(ex, data[:1], target=(1, None), **options).rows.iloc[0].tolist()

    assert answer() == [2, 2]
    assert answer(sparsity=1) == [6, 0]
    assert answer(weights={"a": 10}) == [0, 8]


@pytest.mark.parametrize("target", [(3.0, 3.01), (-4.0, -3.99), (None, -3), (7, None)])
def test_intervals_are_hit_from_either_side(target):
    found = search(EX, X[:6], target=target)
    assert found.found.all()
    assert pd.Series(mixed_model(found.rows)).between(target[0] or -99, target[1] or 99).all()
    np.testing.assert_allclose(found.summary().prediction, mixed_model(found.rows))


def test_a_model_that_is_flat_near_the_row_is_crossed():
    ex = xk.Explainer(lambda d: 1.0 * ((d.rooms == 4) & (d.area == "west") & (d.share > 0.8)), X)
    row = X[:1].assign(rooms=1, area="east", share=0.1)
    found = search(ex, row, target=(1, 1))
    assert set(found.to_frame().feature) == {"rooms", "area", "share"}
    assert 0.8 < found.rows.share.item() < 0.82


def test_several_answers_are_the_smallest_sets_of_changes_cheapest_first():
    data = pd.DataFrame([[0] * 6, [10] * 6], columns=list("abcdef"))

    def model(d):
        return 1.0 * ((d.a >= 9) | (d.b >= 3) | ((d.c >= 2) & (d.d >= 3)) | (d.c * d.e >= 64))

    found = search(xk.Explainer(model, data), data[:1], target=(1, None), n=5)
    changes = found.to_frame().groupby("answer").feature.sum()
    assert changes.tolist() == ["b", "cd", "a", "ce"]
    assert found.rows.sum(axis=1).tolist() == [3, 5, 9, 16]
    assert found.status.item() == "only 4 found and nothing left to try"


def test_the_distance_is_gowers():
    data = X.drop(columns="lift")
    found = search(
        xk.Explainer(lambda d: mixed_model(d.assign(lift=1)), data), data[:1], target=(6, 7), n=3
    )
    expected = xk.gower_distance(found.rows, data)[:, 0]
    np.testing.assert_allclose(found.summary().distance, expected)


@pytest.mark.parametrize("budget", [3, 50, 3000])
def test_an_unreachable_target_ends_at_the_budget_and_says_so(budget):
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X)
    model.rows = -len(ex.watched)
    found = search(ex, X[:1], target=(1000, None), budget=budget)
    assert budget - 1 <= model.rows <= budget
    assert found.status.item() == "none found within the budget"
    assert not found.found.item()
    assert_frame_equal(found.rows, X[:0])
    assert "none found" in repr(found)
    assert "none found" in found.plot().texts[0].get_text()


def test_a_small_space_ends_early_with_the_answers_that_it_has():
    ex = xk.Explainer(lambda d: 1.0 * ~d.lift, X[["lift", "area"]])
    found = search(ex, X[X.lift][:1], target=(1, None), n=2)
    assert found.status.item() == "only 1 found and nothing left to try"
    assert found.provenance.model_rows < 10


def test_an_answer_that_fails_when_predicted_again_is_not_returned():
    def fickle(d):
        return d["size"] * (len(d) > 3)

    found = search(xk.Explainer(fickle, X), X[:1].assign(size=0.0), target=(1, None))
    assert found.rows.empty
    assert "changed its prediction" in found.status.item()


def test_the_table_and_the_plot_show_each_change():
    data = pd.DataFrame({"rooms": [1, 3, 9], "area": ["east", "west", "west"]})
    ex = xk.Explainer(lambda d: 100.0 * d.rooms + 250 * (d.area == "west"), data)
    found = search(ex, data[:1], target=(350, None), n=2)
    lines = found.to_frame()[["answer", "feature", "value", "new_value", "prediction"]]
    assert lines.to_numpy().tolist() == [[1, "rooms", 1, 4, 400], [2, "area", "east", "west", 350]]
    assert "east → west" in repr(found)
    assert [text.get_text() for text in found.plot().texts] == ["↑ 4", "→ west"]


def typed_in(found):
    """The new values, as a reader would copy them from the printed table."""
    texts = re.findall(r"→ (\S+)", repr(found))
    return np.array([float(text.replace("−", "-").replace(",", "")) for text in texts])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("cut", [3.52, -0.0123456, 123456.789])
def test_the_printed_value_is_short_and_reaches_the_target(cut, dtype):
    data = pd.DataFrame({"a": cut + abs(cut) * np.linspace(-0.93, 1.17, 8)}, dtype=dtype)
    ex = xk.Explainer(lambda d: 1.0 * (d.a.astype(float) < cut), data)
    found = search(ex, data[4:], target=(1, None))
    typed = typed_in(found)
    assert (typed.astype(dtype) == found.rows.a).all()
    assert (typed < cut).all()
    assert all(float(f"{value:.5g}") == value for value in typed)
    np.testing.assert_allclose(data.a[4:] - typed, data.a[4:] - cut, rtol=0.03)


@pytest.mark.parametrize(("own", "shown"), [(5.1, "5.1 → 5.09"), (5.10000001, "5.1 → 5.09")])
def test_a_row_on_a_threshold_moves_by_a_visible_amount(own, shown):
    data = pd.DataFrame({"a": [4.0, 4.5, own, 6.0, 7.0]})
    ex = xk.Explainer(lambda d: 1.0 * (d.a < own), data)
    found = search(ex, data[2:3], target=(1, None))
    assert shown in repr(found)
    assert found.provenance.model_rows < 1000
    before, after = re.search(
        r"(\S+) → (\S+)", repr(search(ex, data[2:3], target=(1, 1), tolerance=0))
    ).groups()
    assert float(after) < float(before)


def test_rounding_gives_way_to_a_narrow_target_and_to_a_constraint():
    data = pd.DataFrame({"a": [0.1, 9.7]})
    ex = xk.Explainer(lambda d: d.a, data)
    assert 3.14159 <= typed_in(search(ex, data[:1], target=(3.14159, 3.1416))).item() <= 3.1416
    found = search(ex, data[:1], target=(3.141, None), constraint=lambda d: d.a < 3.149)
    assert 3.141 <= typed_in(found).item() < 3.149


@pytest.mark.parametrize("budget", [4, 6, 9, 40])
def test_rounding_stays_within_the_budget(budget):
    model = Counted(lambda d: d["size"] + d.share)
    ex = xk.Explainer(model, NUMBERS)
    model.rows = -len(ex.watched)
    found = search(ex, NUMBERS[:1].assign(size=-2.0), target=(0, None), n=2, budget=budget)
    assert model.rows == found.provenance.model_rows <= budget


def test_of_several_classes_each_change_is_printed_once_with_its_new_class():
    model = LogisticRegression().fit(NUMBERS, CLASSES)
    found = search(xk.Explainer(model, NUMBERS), NUMBERS[:6])
    printed = [line.split()[-1] for line in repr(found).splitlines() if "→" in line]
    assert printed == model.predict(found.rows).repeat(found.changed.sum(axis=1)).tolist()


@pytest.mark.parametrize(
    ("explainer", "target", "message"),
    [
        ({}, "d", "Unknown class"),
        ({}, (0.5, 1), "one output"),
        ({"output": "a"}, "a", "depends on all"),
        ({"output": "a"}, (0.9, 0.1), "low then high"),
        ({"output": "a"}, (None, None), "low then high"),
        (None, 3, "must be an interval"),
        (None, None, "must be an interval"),
    ],
)
def test_bad_targets_name_their_cause(explainer, target, message):
    model = LogisticRegression().fit(NUMBERS, CLASSES)
    ex = EX if explainer is None else xk.Explainer(model, NUMBERS, **explainer)
    with pytest.raises(ValueError, match=message):
        search(ex, X[:1], target=target)
