import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, LinearRegression

import xaikit as xk
from tests.contract.method import all_methods
from tests.contract.test_contract import ROWS, X, Y
from tests.support import mixed_model

EX = xk.Explainer(mixed_model, X, Y)
SAMPLED = xk.shapley(EX, ROWS, method="strumbelj", budget=200)
#: Their contract cases make an explainer or a refitting function of their own.
OWN_SET_UP = ("drop_column_importance", "influential_rows", "most_confused")


@pytest.fixture
def saved(tmp_path):
    def save(result, edit=lambda document: None):
        result.save(path := tmp_path / "result.json")
        edit(document := json.loads(path.read_text()))
        path.write_text(json.dumps(document))
        return path

    return save


@pytest.mark.parametrize(
    "method", [m for m in all_methods() if m.name not in OWN_SET_UP], ids=lambda m: m.name
)
def test_every_method_reproduces_from_its_file(method, saved):
    found = xk.verify(saved(method.call(EX, ROWS)), xk.Explainer(mixed_model, X, Y, batch_size=500))
    assert (found.passed, found.changed) == (True, ()), repr(found)


NEW = ROWS.assign(area="far south", rooms=2.5)


@pytest.mark.parametrize(
    "call",
    [
        partial(
            xk.shapley, rows=NEW, background=NEW.assign(area="isle"), groups=[["size", "area"]]
        ),
        partial(xk.shapley, rows=ROWS, background=xk.Background(X[:3], [1, 2, 3]), tolerance=0.1),
        partial(xk.shapley, rows=ROWS, method="permutation", draws=xk.Draws([np.arange(6)] * 2)),
        partial(xk.break_down, rows=ROWS, order=["lift", ("size", "area")]),
        partial(xk.ceteris_paribus, rows=NEW, features=["area", "size"], grid={"area": ["isle"]}),
        partial(xk.neighbors, rows=NEW, k=3, weights={"size": 2}),
        partial(xk.lime, rows=NEW, draws=X),
        partial(xk.lime, rows=ROWS, budget=50, statistics=xk.training_statistics(EX)),
        partial(xk.counterfactual, rows=ROWS, target=(5, 9), bounds={"rooms": (1, 4)}, budget=500),
        partial(xk.partial_dependence, features=["size", "rooms"], grid=3, by="lift"),
        partial(xk.partial_dependence, features=[("size", "rooms")], grid=3),
        partial(xk.interaction_strength, pairs=[("size", "rooms")], max_rows=8),
        partial(xk.permutation_importance, loss=["mae", "rmse"], groups={"g": ["size", "area"]}),
        partial(xk.compare, rows=NEW, methods={"mine": "exact"}, background=X[:4]),
    ],
    ids=lambda call: call.func.__name__,
)
def test_arguments_keep_their_meaning_through_a_file(call, saved):
    found = xk.verify(saved(call(EX)), EX)
    assert found.passed, repr(found)


def test_callables_and_training_data_are_passed_again(saved):
    def loss(y, p):
        return np.abs(y - p).max()

    data = X[["size", "share"]]
    ex = xk.Explainer(LinearRegression().fit(data, Y), data, Y)
    for function, fixed, again in [
        (xk.permutation_importance, {}, {"loss": loss}),
        (xk.drop_column_importance, {}, {"train": (data, Y)}),
        (xk.influential_rows, {"candidates": 3}, {"train": (data, Y)}),
        (xk.lime, {"rows": data[:1], "budget": 50}, {"surrogate": Lasso(0.01)}),
        (xk.compare, {"rows": data[:1]}, {"methods": [lambda ex, row: [1, 2]]}),
    ]:
        path = saved(function(ex, **fixed, **again))
        with pytest.raises(ValueError, match=f"verify.result, ex, {next(iter(again))}=...."):
            xk.verify(path, ex)
        assert xk.verify(path, ex, **again).passed
    assert not xk.verify(path, ex, methods=[lambda ex, row: [1, 3]]).passed
    with pytest.raises(TypeError, match="takes no 'method'"):
        xk.verify(path, ex, method=loss)


def test_a_changed_model_is_named():
    found = xk.verify(SAMPLED, xk.Explainer(lambda d: mixed_model(d) * (1 + 1e-7), X, Y))
    assert (found.passed, bool(found), found.changed) == (False, False, ("model predictions",))


def test_a_change_that_the_probes_miss_shows_in_the_mean():
    odd = X["size"].iloc[1]
    ex = xk.Explainer(lambda d: mixed_model(d) + (d["size"] == odd), X, Y)
    assert xk.verify(SAMPLED, ex).changed == ("model predictions",)


def test_changed_data_is_not_blamed_on_the_model():
    other = xk.Explainer(mixed_model, X[::-1], Y[::-1])
    assert xk.verify(SAMPLED, other).changed == ("data",)
    found = xk.verify(xk.partial_dependence(EX, grid=3), xk.Explainer(mixed_model, X[:30]))
    assert found.to_frame().status.tolist() == ["changed", "changed", "unknown", "same"]
    changes = xk.counterfactual(EX, ROWS, target=(9, None), budget=500)
    assert xk.verify(changes, xk.Explainer(mixed_model, X[:9])).changed == ("data",)
    both = xk.Explainer(lambda d: 2 * mixed_model(d), X[:30])
    assert xk.verify(SAMPLED, both).changed == ("data", "model predictions")


def test_data_on_which_it_no_longer_runs_is_reported():
    found = xk.verify(SAMPLED, xk.Explainer(mixed_model, X.assign(extra=1)))
    assert (found.passed, found.changed) == (False, ("data",))
    assert "lacks the columns 'extra'" in repr(found)


def test_versions_and_numbers(saved):
    def older(document):
        document["result"]["provenance"]["versions"]["of"].append(["numpy", "1.0"])

    def edited(document):
        document["result"]["phi"]["of"][3] += 1e-6

    found = xk.verify(saved(SAMPLED, older), EX)
    assert (found.passed, found.changed) == (True, ("library versions",))
    assert f"numpy 1.0 → {np.__version__}" in repr(found)
    found = xk.verify(saved(SAMPLED, edited), EX)
    assert (found.passed, found.changed) == (False, ("numbers",))
    assert found.max_abs_diff == pytest.approx(1e-6)
    assert "only the numbers" in repr(found)
    found.plot().figure.canvas.draw()


def test_the_tolerance_is_the_models_precision():
    def narrow(factor):
        return xk.Explainer(lambda d: (mixed_model(d) * factor).astype("float32"), X)

    result = xk.shapley(narrow(1), ROWS)
    assert xk.verify(result, narrow(1 + 1e-7)).passed
    assert not xk.verify(result, narrow(1 + 1e-4)).passed


def test_a_share_does_not_hide_in_the_noise_of_large_predictions(saved):
    ex = xk.Explainer(lambda d: (1e6 * mixed_model(d)).astype("float32"), X)

    def edited(document):
        document["result"]["r2_values"]["of"][0] -= 0.01

    assert not xk.verify(saved(xk.lime(ex, ROWS, budget=50), edited), ex).passed


def test_one_selected_output():
    ex = xk.Explainer(lambda d: np.column_stack([d["size"], d.rooms * d.share]), X)
    result = xk.shapley(ex, ROWS)
    assert xk.verify(result.select(result.outputs[1]), ex).passed


def test_games_and_other_owners(saved):
    game = xk.Game(12, lambda s: len(s) ** 2 + (3 in s))
    path = saved(game.shapley(budget=300))
    assert xk.verify(path, game).passed
    assert not xk.verify(path, xk.Game(12, len)).passed
    with pytest.raises(TypeError, match="comes from a Game"):
        xk.verify(path, EX)
    small = xk.Game.weighted_voting(3, [2, 1, 1])
    for result in (small.shapley(fractions=True), small.banzhaf(), small.check_axioms()):
        assert xk.verify(saved(result), small).passed

    def spam(word):
        return xk.text_game(lambda texts: [word in text for text in texts], "get free money")

    path = saved(spam("free").lime(budget=50))
    assert xk.verify(path, spam("free")).passed
    assert xk.verify(path, spam("cash")).changed == ("model predictions",)
    study = xk.compare(EX, ROWS, methods=["strumbelj", "exact"], budgets=100, background=4)
    assert all(xk.verify(saved(r), study).passed for r in (study.paired(), study.disagreement(k=2)))


def test_a_file_cannot_choose_what_is_called_or_written(saved, tmp_path):
    def rename(document):
        document["result"]["provenance"]["function"] = "os.remove"

    with pytest.raises(ValueError, match="function="):
        xk.verify(saved(SAMPLED, rename), EX)
    assert xk.verify(saved(SAMPLED, rename), EX, function=xk.shapley).passed

    def redirect(document):
        arguments = document["result"]["provenance"]["arguments"]["of"]
        arguments.append(["checkpoint", str(tmp_path / "written")])

    assert xk.verify(saved(xk.compare(EX, ROWS, methods="random", exact=False), redirect), EX)
    assert not (tmp_path / "written").exists()


def test_damaged_and_newer_files_and_wrong_arguments(saved):
    with pytest.raises(ValueError, match="Upgrade xaikit"):
        xk.verify(saved(SAMPLED, lambda document: document.update(xaikit_format=99)), EX)
    path = saved(SAMPLED)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="damaged"):
        xk.verify(path, EX)
    with pytest.raises(TypeError, match="must be an Explainer"):
        xk.verify(SAMPLED, mixed_model)
    with pytest.raises(TypeError, match="a result or its path"):
        xk.verify(pd.DataFrame(), EX)
