"""The gradient lines of `bench_unstructured`, at equal samples and equal backgrounds.

Deep SHAP's answers are asserted equal to each peer's. Expected gradients are random, so each
peer's must lie as near to ours as a second run of that peer does. Captum's Deep SHAP does not add
up after max pooling, and so is not a peer on that network.
"""

import numpy as np
import shap
import torch
from captum.attr import DeepLiftShap, GradientShap, LayerGradientShap
from torch import nn

import xaikit as xk
from benchmarks.harness import Line, against, timed


def mlp():
    return nn.Sequential(
        nn.Linear(30, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    )


def convolutional(channels, side, width, pool):
    return nn.Sequential(
        *(nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(), pool(2)),
        *(nn.Conv2d(width, 2 * width, 3, padding=1), nn.ReLU(), pool(2)),
        *(nn.Flatten(), nn.Linear(width * side**2 // 8, 10)),
    )


def cases(quick):
    """Name, module, inputs, background, and whether to explain every output."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    yield "MLP, 1 row", mlp(), torch.randn(1, 30), torch.randn(100, 30), False
    yield "MLP, 200 rows", mlp(), torch.randn(200, 30), torch.randn(100, 30), False
    digits = (
        convolutional(1, 8, 16, nn.MaxPool2d),
        torch.rand(10, 1, 8, 8),
        torch.rand(100, 1, 8, 8),
    )
    yield "CNN, 10 images of 8 × 8", *digits, False
    if not quick:
        yield "CNN, 10 images of 8 × 8, 10 classes", *digits, True
        large = convolutional(3, 64, 16, nn.AvgPool2d)
        yield (
            "CNN, 3 images of 64 × 64",
            large,
            torch.rand(3, 3, 64, 64),
            torch.rand(50, 3, 64, 64),
            False,
        )


class FirstOutput(nn.Module):
    """shap has no other way to explain one fixed output."""

    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, x):
        return self.module(x)[:, :1]


def distance(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def lines(name, module, x, background, every):
    options = {"background": background, "output": None if every else 0}
    targets, for_shap = (range(10), module) if every else ([0], FirstOutput(module))

    def by_target(attribute, **more):
        return np.stack([attribute(x, background, target=k, **more).detach() for k in targets], -1)

    peers = {
        "shap": lambda: shap.GradientExplainer(for_shap, background).shap_values(x, 200),
        "Captum": lambda: by_target(GradientShap(module).attribute, n_samples=200),
    }
    seconds, ours = timed(lambda: xk.gradient_shap(module, x, budget=200, **options).phi)
    times, answers = {}, {}
    for peer, job in peers.items():
        times[peer], answers[peer] = timed(job)
    noise = distance(*answers.values())
    assert all(distance(ours, answer) < 1.5 * noise for answer in answers.values())
    yield against(f"Expected gradients, {name}", seconds, times, 1)

    if len(x) == 10 and not every:
        exact = xk.gradient_shap(module, x, budget=5000, random_state=0, **options).phi
        errors = {peer: distance(answer, exact) for peer, answer in answers.items()}
        yield against(f"Expected gradients, {name}: error", distance(ours, exact), errors, unit="")
        inner = LayerGradientShap(module, module[2]).attribute
        seconds = timed(lambda: xk.gradient_shap(module, x, layer="2", **options))[0]
        theirs = timed(lambda: by_target(inner, n_samples=200))[0]
        yield Line(f"Expected gradients, {name}, inner layer", seconds, theirs, "Captum", 1)

    peers = {
        "shap": lambda: shap.DeepExplainer(for_shap, background).shap_values(
            x, check_additivity=False
        )
    }
    if not any(isinstance(layer, nn.MaxPool2d) for layer in module):
        peers["Captum"] = lambda: by_target(DeepLiftShap(module).attribute)
    seconds, ours = timed(lambda: xk.deep_shap(module, x, **options).phi)
    times = {}
    for peer, job in peers.items():
        times[peer], answer = timed(job)
        assert distance(ours, answer) < 1e-3 * distance(ours, 0), peer
    yield against(f"Deep SHAP, {name}", seconds, times, 1)


def gradient_lines(quick):
    for name, module, *rest in cases(quick):
        yield from lines(name, module.eval(), *rest)
