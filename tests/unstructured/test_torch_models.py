"""PyTorch modules in an explainer, and Hugging Face pipelines in a text game."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import xaikit as xk
from tests.support import marginal_shapley, shapley_by_definition

pytest.importorskip("torch")
from tests.unstructured.nets import mlp, nn, normal, seeded, torch

TABLE = pd.DataFrame(normal(12, 5).numpy(), columns=list("abcde")).assign(e=np.arange(12) % 3)
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "not", "a", "good", "film"]


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray, pl.from_pandas])
def test_a_module_in_training_mode_is_explained_in_evaluation_mode(container):
    module = seeded(lambda: nn.Sequential(nn.BatchNorm1d(5), nn.Dropout(), mlp(outputs=1))).float()
    plain = copy.deepcopy(module).eval().requires_grad_(False)
    expected = marginal_shapley(
        lambda d: plain(torch.tensor(d.to_numpy()).float())[:, 0], TABLE[:1], TABLE
    )
    found = xk.shapley(xk.Explainer(module, container(TABLE)), container(TABLE[:1]))
    assert_allclose(found.contributions.iloc[0], expected, atol=1e-6)
    assert all(layer.training for layer in module.modules())
    assert module[0].num_batches_tracked == 0
    assert "torch" in found.provenance.versions


def test_probabilities_and_margins():
    logits, y = mlp(), np.array(["x", "y", "z"] * 4)
    margins = logits(torch.tensor(TABLE.to_numpy())).detach()
    classifier = nn.Sequential(logits, nn.Softmax(dim=1))
    ex = xk.Explainer(classifier, TABLE, y)
    assert ex.classes == ("x", "y", "z")
    assert_allclose(ex.predict(TABLE), margins.softmax(dim=1))
    for module in (classifier, logits):
        ex = xk.Explainer(module, TABLE, y, scale="link")
        assert ex.classes == ("x", "y", "z")
        assert_allclose(ex.predict(TABLE), margins)
    with pytest.raises(ValueError, match="scale='link'"):
        xk.Explainer(logits, TABLE, y, task="classification")


def test_text_columns_and_bare_modules_in_games_are_refused():
    with pytest.raises(ValueError, match="hold none: 'e'"):
        xk.Explainer(mlp(), TABLE.assign(e="3"))
    with pytest.raises(TypeError, match="Pass a function"):
        xk.image_game(mlp(), np.eye(5), segments=(1, 2))


def test_a_games_function_may_return_a_tensor():
    module = mlp(nn.Identity, outputs=1)
    game = xk.image_game(
        lambda x: module(torch.from_numpy(x)[:, 0]), np.ones((1, 5)), segments=(1, 5), hide=0
    )
    slopes = module[4].weight @ module[2].weight @ module[0].weight
    assert_allclose(game.shapley().contributions, slopes.detach()[0], atol=1e-12)


def tiny_pipeline(labels, **settings):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        initializer_range=0.7,
        id2label=dict(enumerate(labels)),
        **settings,
    )
    model = seeded(lambda: transformers.BertForSequenceClassification(config)).float()
    tokenizer = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)})
    return transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")


@pytest.mark.parametrize(
    ("labels", "settings", "scale", "activation", "explained"),
    [
        (["sad", "glad"], {}, "response", lambda z: z.softmax(0), [1]),
        (["c", "a", "b"], {}, "response", lambda z: z.softmax(0), [0, 1, 2]),
        (["c", "a", "b"], {}, "link", lambda z: z, [0, 1, 2]),
        (
            ["x", "y"],
            {"problem_type": "multi_label_classification"},
            "response",
            torch.sigmoid,
            [0, 1],
        ),
        (["stars"], {"problem_type": "regression"}, "response", lambda z: z, [0]),
    ],
)
def test_a_pipeline_against_the_definition(labels, settings, scale, activation, explained):
    pipeline = tiny_pipeline(labels, **settings)
    plain = copy.deepcopy(pipeline.model).eval().requires_grad_(False)

    def worth(shown):
        return activation(plain(torch.tensor([[2, *sorted(shown), 3]])).logits[0])[explained]

    pipeline.model.train()
    values = xk.text_game(pipeline, "not a good film", scale=scale).shapley()
    assert values.outputs == tuple(labels[k] for k in explained)
    assert np.abs(values.phi).max() > 1e-3
    assert_allclose(values.phi, shapley_by_definition(range(5, 9), worth), atol=1e-5)
    assert pipeline.model.training


def test_gradients_of_a_transformer_at_its_embeddings():
    model, tokens = tiny_pipeline(["sad", "glad"]).model, [[2, 5, 7, 3]]
    options = {"background": [[2, 4, 4, 3]], "layer": "bert.embeddings", "output": 1}
    result = xk.gradient_shap(model, tokens, **options, random_state=0)
    assert abs(result.gap[0]) < 0.02 * abs(result.prediction[0] - result.base[0])
    assert_allclose(result.contributions[0, [0, 3]], 0, atol=1e-6)
    with pytest.raises(ValueError, match=r"attention\.self.*scaled_dot_product_attention"):
        xk.deep_shap(model, tokens, **options)
