"""The promises of every result, for methods that take no explainer."""

import dataclasses
import pickle
import re

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import xaikit as xk

RNG = np.random.default_rng(0)
IMAGE = RNG.random((8, 8, 3))


def of_text(solve, seed, **options):
    def model(texts):
        return np.sin(np.outer([len(text) ** 1.5 for text in texts], [1, 2, 3]))

    text, split = "one two three four five six seven eight $nine$", re.compile(r"\S+")
    return getattr(xk.text_game(model, text, split=split, **options), solve)(
        budget=80, random_state=seed
    )


def of_image(solve, seed, **options):
    def model(images):
        return np.sin(images.sum(axis=(1, 2)))

    game = xk.image_game(model, IMAGE, segments=(3, 3), hide=IMAGE[::-1], **options)
    return getattr(game, solve)(budget=80, random_state=seed)


def of_network(solve, seed, **options):
    pytest.importorskip("torch")
    from tests.unstructured.nets import normal, residual

    options |= {"random_state": seed, "budget": 8} if solve == "gradient_shap" else {}
    background = normal(3, 3, 8, 8, seed=1)
    return getattr(xk, solve)(residual(), normal(2, 3, 8, 8), background=background, **options)


GAMES = [(make, solve) for make in (of_text, of_image) for solve in ("shapley", "lime")]
SAMPLED = [*GAMES, (of_network, "gradient_shap")]
each = pytest.mark.parametrize(("make", "solve"), [*SAMPLED, (of_network, "deep_shap")])


@each
def test_saving_and_pickling_keep_everything(make, solve, tmp_path):
    result = make(solve, 1)
    result.save(tmp_path / "result.json")
    for again in (xk.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert_frame_equal(again.to_frame(), result.to_frame())
        assert again._repr_html_() == result._repr_html_()
        assert again.provenance.fingerprint == result.provenance.fingerprint is not None
    again.plot().figure.canvas.draw()


def test_a_saved_attribution_can_be_verified(tmp_path):
    pytest.importorskip("torch")
    from tests.unstructured.nets import mlp, normal

    module, background = mlp(), normal(4, 5, seed=1)
    options = {"classes": list("pqr"), "output": ["r", "p"], "layer": module[1]}
    for explain in (xk.gradient_shap, xk.deep_shap):
        explain(module, normal(2, 5), background=background, **options).save(tmp_path / "a.json")
        saved = xk.load(tmp_path / "a.json")
        assert saved.outputs == ("r", "p")
        assert xk.verify(saved, module, background=background).passed
        assert not xk.verify(saved, module, background=2 * background).passed


@each
def test_results_are_immutable(make, solve):
    result = make(solve, 1)
    arrays = [v for v in vars(result).values() if isinstance(v, np.ndarray)]
    assert arrays
    assert not any(array.flags.writeable for array in arrays)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.subject = None


@each
def test_selecting_an_output_equals_asking_for_it(make, solve):
    every, one = make(solve, 1), make(solve, 1, output=2)
    assert every.outputs == (0, 1, 2)
    if solve != "shapley":  # its regression shares terms between the outputs
        assert_frame_equal(every.select(2).to_frame(), one.to_frame())
    ax = plt.subplots()[1]
    assert one.plot(ax=ax) is ax


@each
def test_batches_do_not_change_the_numbers(make, solve):
    assert_frame_equal(make(solve, 1, batch_size=3).to_frame(), make(solve, 1).to_frame())


@pytest.mark.parametrize(("make", "solve"), SAMPLED)
def test_the_recorded_seed_repeats_the_result(make, solve):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    fresh = make(solve, None)
    assert_frame_equal(make(solve, fresh.provenance.seed).to_frame(), fresh.to_frame())
    assert not make(solve, fresh.provenance.seed + 1).to_frame().equals(fresh.to_frame())
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.parametrize(("make", "solve"), GAMES)
def test_workers_and_a_progress_bar_change_nothing(make, solve, capsys):
    alone = make(solve, 1)
    assert not capsys.readouterr().err
    with joblib.parallel_config("threading"):
        shared = make(solve, 1, n_jobs=2, batch_size=9, progress=True)
    assert "inputs" in capsys.readouterr().err
    assert_frame_equal(shared.to_frame(), alone.to_frame())
