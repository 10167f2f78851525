"""Expected gradients, and what both gradient methods promise."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import xaikit as xk

pytest.importorskip("torch")
from tests.unstructured.nets import F, Function, around, mlp, nn, normal, residual, seeded, torch

X, B = 2 * normal(3, 5), normal(7, 5, seed=1)
both = pytest.mark.parametrize("explain", [xk.gradient_shap, xk.deep_shap])


def by_quadrature(module, x, background):
    """Output 0's integrated gradients by Gauss–Legendre, averaged over the background."""
    nodes, weights = map(torch.as_tensor, np.polynomial.legendre.leggauss(60))
    points = (background + (nodes[:, None, None] + 1) / 2 * (x - background)).requires_grad_()
    (gradients,) = torch.autograd.grad(module(points)[..., 0].sum(), points)
    return (torch.tensordot(weights / 2, gradients, 1) * (x - background)).mean(dim=0).numpy()


@both
def test_the_closed_form_on_a_linear_network(explain):
    module = mlp(nn.Identity)
    slopes = (module[4].weight @ module[2].weight @ module[0].weight).detach()
    result = explain(module, X, background=B)
    assert_allclose(result.phi, (X - B.mean(dim=0))[..., None] * slopes.T, atol=1e-12)
    assert_allclose(result.select(1).stderr, 0, atol=1e-12)
    assert_allclose(result.select(1).gap, 0, atol=1e-12)
    assert_allclose(result.select(1).base, module(B)[:, 1].mean().item())
    assert_allclose(explain(module, X, output=2).contributions, X * slopes[2], atol=1e-12)


@pytest.mark.parametrize("n_background", [1, 7, 20, 300])
def test_estimates_are_unbiased_and_their_errors_honest(n_background):
    module, background = mlp(), normal(n_background, 5, seed=1)
    exact = by_quadrature(module, X[0], background)
    # Each row has draws of its own, so copies of one row are independent runs.
    runs = xk.gradient_shap(
        module, X[[0] * 400], background=background, budget=50, output=0, random_state=0
    )
    errors, claimed = runs.contributions - exact, np.sqrt((runs.stderr**2).mean(axis=0))
    assert (np.abs(errors.mean(axis=0)) < 4 * claimed / 20).all()
    # Neighbours on a path also differ by the trend of a smooth gradient, which adds a fifth.
    assert_allclose(claimed / errors.std(axis=0), 1.1, atol=0.25)
    table = runs.completeness()
    assert np.sqrt((table.gap_stderr**2).mean()) / table.gap.std() == pytest.approx(1.1, abs=0.25)
    assert runs.provenance.model_rows == 400 * 50


def test_intervals_cover_the_jumps_of_a_relu_network():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 1)).double()
    inputs, (first, bias, second, _) = normal(300, 5), (p.detach() for p in module.parameters())
    # From zeros, a unit is on for the share Δ relu(z) / Δz of the way.
    rise = inputs @ first.T
    exact = inputs * ((((bias + rise).relu() - bias.relu()) / rise * second) @ first)
    found = xk.gradient_shap(module, inputs, random_state=0)
    covered = np.abs(found.contributions - exact.numpy()) <= 1.96 * found.stderr + 1e-12
    assert 0.92 <= covered.mean() <= 0.98


def test_a_rows_draws_do_not_depend_on_later_rows():
    first, all_rows = (xk.gradient_shap(mlp(), x, background=B, random_state=3) for x in (X[:2], X))
    assert_allclose(first.phi, all_rows.phi[:2], atol=1e-14)


@pytest.mark.parametrize("nested", [False, True])
def test_a_layer_against_quadrature(nested):
    module = mlp()
    with torch.no_grad():
        own, others = module[:2](X[0]), module[:2](B)
    whole = nn.Sequential(module) if nested else module
    found = xk.gradient_shap(whole, X[:1], background=B, layer=module[1], output=0, budget=4000)
    assert_allclose(found.contributions[0], by_quadrature(module[2:], own, others), atol=1e-5)
    assert_allclose(found.to_frame().value, own)


def test_the_gap_shows_what_passes_round_a_layer():
    module = seeded(lambda: Function(lambda m, x: m.side(x)[:, 0] + x[:, 0], side=nn.Linear(5, 1)))
    assert_allclose(
        xk.gradient_shap(module, X, background=B, layer="side").gap, X[:, 0] - B[:, 0].mean()
    )


@both
def test_tokens_are_explained_at_their_embeddings(explain):
    module = seeded(lambda: nn.Sequential(nn.Embedding(9, 2), nn.Flatten(), nn.Linear(6, 1)))
    tokens, table = np.array([[4, 1, 8]]), module[0].weight.detach()
    with pytest.raises(ValueError, match="layer='0'"):
        explain(module, tokens)
    result = explain(module, tokens, layer="0")
    expected = (table[tokens[0]] - table[0]) * module[2].weight.detach().view(3, 2)
    assert_allclose(result.contributions[0], expected, atol=1e-12)
    result.plot().figure.canvas.draw()


def state_of(module):
    return (
        [
            (m.training, len(m._forward_hooks), len(m._forward_pre_hooks), set(vars(m)))
            for m in module.modules()
        ],
        [
            (p.requires_grad, None if p.grad is None else p.grad.tolist())
            for p in module.parameters()
        ],
        {name: (value.dtype, value.tolist()) for name, value in module.state_dict().items()},
        torch.get_rng_state().tolist(),
    )


@both
@pytest.mark.parametrize("layer", [None, "pool", "relu"])
def test_the_module_and_inputs_are_left_as_found(explain, layer):
    module, images = residual(), normal(2, 3, 8, 8).requires_grad_()
    module(images.detach()).sum().backward()
    module.first.eval().requires_grad_(False)
    module.head.zero_grad()
    before, pixels = state_of(module), images.tolist()
    if layer == "relu":
        with pytest.raises(ValueError, match="runs 3 times"):
            explain(module, images, layer=layer)
    else:
        result = explain(module, images, layer=layer)
        assert_allclose(result.predictions, copy.deepcopy(module).eval()(images).detach())
    assert state_of(module) == before
    assert (images.tolist(), images.grad) == (pixels, None)


@both
def test_a_first_layer_may_work_in_place(explain):
    inputs = X.numpy().copy()
    result = explain(nn.Sequential(nn.ReLU(inplace=True), Function(lambda _, x: x.sum(1))), inputs)
    assert_allclose(result.contributions, X.relu(), atol=1e-12)
    assert_array_equal(inputs, X)


@both
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_may_be_switched_off_outside(explain, mode):
    module = mlp(nn.Identity)
    with mode():
        result = explain(module, X * 1, background=B * 1)
        assert not torch.is_grad_enabled()
    assert_allclose(result.phi, explain(module, X, background=B).phi, atol=1e-12)


@both
def test_tables_names_and_ranks(explain):
    module = mlp(nn.Identity).float()
    table = pd.DataFrame(X.numpy(), ["u", "v", "w"], list("abcde"))
    background = pd.DataFrame(B.numpy(), columns=list("abcde")).assign(y=1)
    every = explain(module, table, background=background, classes=["p", "q", "r"])
    assert every.to_frame().loc[6, ["row", "feature", "output"]].tolist() == ["v", "b", "p"]
    best = explain(module, table, background=B, classes=["p", "q", "r"], top=1)
    winners = module(X.float()).argmax(dim=1).numpy()
    assert len(set(winners)) > 1
    assert best.completeness().target.tolist() == ["pqr"[k] for k in winners]
    assert_allclose(best.contributions, every.phi[range(3), :, winners], atol=1e-6)
    assert f"output {'pqr'[winners[1]]}" in best.plot(row="v").get_xlabel()
    with pytest.raises(ValueError, match="order their columns differently"):
        explain(module, table, background=table[list("edcba")])


def test_half_precision_and_a_module_that_squeezes():
    module = around(nn.Identity())
    expected = xk.gradient_shap(module, X, output=0).contributions
    squeezing = Function(lambda m, x: m.inner(x)[:, :1].squeeze(), inner=module)
    assert_allclose(xk.deep_shap(squeezing, X[:1]).contributions, expected[:1], atol=1e-12)
    assert_allclose(xk.gradient_shap(squeezing.bfloat16(), X).contributions, expected, atol=0.02)


def test_maps_sum_over_channels_wherever_they_are():
    module = Function(lambda _, x: x.flatten(1).sum(dim=1))
    image = np.zeros((1, 3, 6, 5))
    image[0, :, 1, 4] = 1
    for inputs, under in [
        (image, None),
        (np.moveaxis(image, 1, 3), None),
        (image[:, 0].reshape(1, 30), image[0, 0]),
    ]:
        tint = xk.deep_shap(module, inputs).plot(image=under).axes[1].images[-1].get_array()
        assert np.argwhere(tint[..., 3] > 0.1).tolist() == [[1, 4]]


@both
@pytest.mark.parametrize(
    ("module", "inputs", "options", "message"),
    [
        (np.sum, X, {}, "needs a torch.nn.Module"),
        (mlp(), X[0], {}, r"pass x\[None\]"),
        (mlp(), X[:0], {}, "inputs is empty"),
        (mlp(), (X, X), {}, "one tensor"),
        (mlp(), X * np.nan, {}, r"inputs\[0\] holds NaN"),
        (mlp(), X, {"background": B[:, :4]}, r"background \(7, 4\)"),
        (mlp(), X, {"layer": "10"}, "Unknown layer"),
        (mlp(), X, {"layer": nn.Tanh()}, "one of the layers inside"),
        (mlp(), X, {"output": 3}, "Unknown output"),
        (mlp(), X, {"classes": ["a", "b"]}, "2 names"),
        (nn.Linear(5, 1000), X, {}, "top=1"),
        (Function(lambda _, x: (x, x)), X, {}, "returned a tuple"),
        (Function(lambda _, x: x.sum()), X, {}, "for each"),
        (Function(lambda _, x: x.detach()), X, {}, "no gradient"),
        (Function(lambda _, x: x.log()), X, {"background": B}, r"NaN or infinity for inputs\[0\]"),
        (around(lambda h: F.dropout(h.repeat(1, 9)), 72), X, {}, "is random"),
        (around(lambda h: h - h.mean(dim=0)), X, {}, "depends on the rest of the batch"),
    ],
)
def test_bad_input(explain, module, inputs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        explain(module, inputs, **options)
