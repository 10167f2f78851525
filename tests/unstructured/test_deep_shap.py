import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import xaikit as xk
from tests.support import shapley_by_definition

pytest.importorskip("torch")
from tests.unstructured.nets import F, Function, around, mlp, nn, normal, residual, seeded, torch

X, B = 2 * normal(3, 5), normal(7, 5, seed=1)


def assert_adds_up(module, inputs, background, atol=1e-10, **options):
    result = xk.deep_shap(module, inputs, background=background, **options)
    plain = copy.deepcopy(module).eval()
    with torch.no_grad():
        difference = plain(inputs.clone()) - plain(background.clone()).mean(dim=0)
    assert difference.abs().max() > 1e-4
    totals = result.phi.reshape(len(inputs), -1, len(result.outputs)).sum(axis=1)
    assert_allclose(totals, difference.reshape(totals.shape), atol=atol)
    return result


def test_the_rescale_rule_written_out():
    module = seeded(lambda: nn.Sequential(nn.Linear(5, 8), nn.GELU(), nn.Linear(8, 1)))
    with torch.no_grad():
        x, b = module[0](X)[:, None], module[0](B)
        multipliers = ((F.gelu(x) - F.gelu(b)) / (x - b) * module[2].weight) @ module[0].weight
    expected = (multipliers * (X[:, None] - B)).mean(dim=1)
    assert_allclose(xk.deep_shap(module, X, background=B).contributions, expected, atol=1e-12)


def test_a_product_gets_its_shapley_values():
    def worth(shown):
        mixed = np.where(np.isin(np.arange(5), list(shown)), X[0], B)
        return (mixed[:, 0] * mixed[:, 1] + np.tanh(mixed[:, 2])).mean()

    module = Function(lambda _, x: x[:, 0] * x[:, 1] + x[:, 2].tanh())
    found = xk.deep_shap(module, X[:1], background=B).contributions[0]
    assert_allclose(found, shapley_by_definition(range(5), worth), atol=1e-12)


@pytest.mark.parametrize("scale", [1.0, 1e-9])
def test_effects_that_cancel_inside_a_unit_are_kept(scale):
    module = Function(lambda _, x: torch.sigmoid(scale * (x[:, 0] - x[:, 1])) / scale)
    found = xk.deep_shap(module, np.array([[0.1 + 0.2, 0.3]])).contributions
    assert_allclose(found, [[0.075, -0.075]])


def test_a_maximum_credits_the_element_that_attains_the_higher_one():
    module = Function(lambda _, x: x.amax(dim=1))
    found = xk.deep_shap(module, [[5.0, 1, 0], [1, 0, 0]], background=[[0.0, 3, 2]])
    assert_allclose(found.contributions, [[2, 0, 0], [0, -2, 0]])


ACTIVATIONS = """CELU ELU GELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish
PReLU ReLU ReLU6 RReLU SELU SiLU Sigmoid Softplus Softshrink Softsign Tanh Tanhshrink"""


@pytest.mark.parametrize("name", ACTIVATIONS.split())
def test_every_activation_adds_up(name):
    assert_adds_up(around(getattr(nn, name)()), X, B)


STEPS = {
    "functional": lambda h: torch.relu(h) + F.silu(h) + h.tanh() + h.abs(),
    "in place": lambda h: F.leaky_relu(h, 0.1, inplace=True).mul_(2).relu_(),
    "in a view": lambda h: (h[:, :4].relu_(), h)[1],
    "powers": lambda h: h**2 + 2**h + 1 / (1 + h.exp()) + (1 + h * h).sqrt().log(),
    "gate": lambda h: h * torch.sigmoid(h.mean(dim=1, keepdim=True)),
    "quotient": lambda h: h / (1 + h.square().sum(dim=1, keepdim=True)),
    "softmax": lambda h: F.softmax(10 * h, dim=1) + h.log_softmax(dim=1),
    "layer norm": nn.LayerNorm(8),
    "group norm": nn.GroupNorm(2, 8),
    "extremes": lambda h: h.max(dim=1, keepdim=True).values + torch.minimum(h, h.flip(1)),
    "pools": lambda h: F.max_pool1d(h[:, None], 3, 1, 1)[:, 0] + F.adaptive_max_pool1d(h, 1),
    "attention by hand": lambda h: (
        (h[..., None] @ h[:, None]).softmax(dim=2) @ h[..., None]
    ).squeeze(2),
    "batch second": lambda h: h.T.relu().T,
    "batch inside an axis": lambda h: h.T.reshape(-1).relu().reshape(8, -1).T,
}


@pytest.mark.parametrize("name", STEPS)
def test_other_steps_add_up(name):
    assert_adds_up(around(STEPS[name]), X, B)


@pytest.mark.parametrize("batch_size", [2, 5, 11, None])
def test_a_residual_network_adds_up_in_any_batches(batch_size):
    images, background = normal(3, 3, 8, 8), normal(5, 3, 8, 8, seed=1)
    found = assert_adds_up(residual(), images, background, batch_size=batch_size)
    singly = [xk.deep_shap(residual(), images[2:], background=b[None]).phi for b in background]
    assert_allclose(found.phi[2:], np.mean(singly, axis=0), atol=1e-12)


def test_single_precision_is_not_mistaken_for_a_gap():
    images = normal(4, 3, 16, 16).float()
    assert_adds_up(residual().float(), images, torch.cat([images, images + 1e-6]), atol=1e-5)
    assert_adds_up(mlp(nn.ReLU).float(), (X + 1e4).float(), (B + 1e4).float(), atol=1e-2)
    assert_adds_up(around(STEPS["softmax"]).float(), X.float(), B.float(), atol=1e-4)


def test_a_layer_is_the_input_of_the_rest():
    module = mlp()
    with torch.no_grad():
        expected = xk.deep_shap(module[2:], module[:2](X), background=module[:2](B)).phi
    assert_allclose(xk.deep_shap(module, X, background=B, layer="1").phi, expected)
    assert_allclose(xk.deep_shap(nn.Sequential(module), X, background=B, layer="0.1").phi, expected)
    assert_adds_up(residual(), normal(2, 3, 8, 8), normal(3, 3, 8, 8, seed=1), layer="pool")


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(context, gradient):
        return 3 * context.saved_tensors[0] ** 2 * gradient


def inner(layer, forward):
    return Function(forward, inner=seeded(layer))


REFUSED = {
    r"'1' \(Function\) calls 'cumprod'": lambda h: h.cumprod(dim=1),
    r"'1' \(Function\) calls 'gt'": lambda h: h * (h > 0),
    r"'1' \(Function\) calls 'detach'": lambda h: h + h.detach(),
    r"'1' \(Function\) calls 'round'": lambda h: h + h.round(),
    r"'1' \(Function\) calls 'pow'": Cube.apply,
    r"'1.inner' \(LSTM\) calls 'lstm'": inner(
        lambda: nn.LSTM(1, 1, batch_first=True), lambda m, h: m.inner(h[..., None])[0][..., 0]
    ),
    r"'1.inner' \(MultiheadAttention\)": inner(
        lambda: nn.MultiheadAttention(2, 1, batch_first=True),
        lambda m, h: m.inner(*[h.view(-1, 4, 2)] * 3)[0].flatten(1),
    ),
}


@pytest.mark.parametrize("message", REFUSED)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_what_would_not_add_up_is_refused_by_name(message, dtype):
    with pytest.raises(ValueError, match=f"would not add up.*layer {message}"):
        xk.deep_shap(around(REFUSED[message]).to(dtype), X, background=B)


def test_errors_that_cancel_over_the_background_are_still_refused():
    module = Function(lambda _, x: x.sinh().sum(dim=1))
    with pytest.raises(ValueError, match="forward method of Function calls 'sinh'"):
        xk.deep_shap(module, [[0.0]], background=[[1.0], [-1.0]])


def test_a_path_round_the_layer_is_refused():
    with pytest.raises(ValueError, match="passes round layer 'first'"):
        xk.deep_shap(residual(), normal(1, 3, 8, 8), layer="first")


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_and_half_precision_are_refused():
    with pytest.raises(ValueError, match="TorchScript"):
        xk.deep_shap(torch.jit.script(mlp()), X)
    with pytest.raises(ValueError, match="half precision"):
        xk.deep_shap(mlp().bfloat16(), X)


def convolutional(pool):
    def layers():
        stem = nn.Conv2d(1, 3, 3), nn.ReLU(), pool(2), nn.Flatten()
        return nn.Sequential(*stem, nn.Linear(27, 6), nn.Tanh(), nn.Linear(6, 2))

    return seeded(layers), normal(3, 1, 8, 8), normal(6, 1, 8, 8, seed=1)


@pytest.mark.filterwarnings("ignore")
def test_equal_to_shap():
    module, images, background = convolutional(nn.MaxPool2d)
    theirs = pytest.importorskip("shap").DeepExplainer(module, background).shap_values(images)
    assert_allclose(xk.deep_shap(module, images, background=background).phi, theirs, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_equal_to_captum():
    module, images, background = convolutional(nn.AvgPool2d)  # after MaxPool2d, its sums are off
    theirs = (
        pytest.importorskip("captum.attr").DeepLiftShap(module).attribute(images, background, 1)
    )
    ours = xk.deep_shap(module, images, background=background, output=1)
    assert_allclose(ours.contributions, theirs.detach(), atol=1e-12)
