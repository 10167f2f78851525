"""Expected gradients, also known as Gradient SHAP.

G. Erion, J. Janizek, P. Sturmfels, S. Lundberg and S.-I. Lee (2021), "Improving performance of
deep learning models with axiomatic attribution priors and expected gradients":

    φ_i = E[(x_i − b_i) ∂f/∂x_i (b + α (x − b))],   b from the background, α uniform on (0, 1).

We depart from the paper in stratifying the draws, by background row and by α. Each stratum gets
two, whose difference gives an unbiased estimate of the variance.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import batches
from xaikit.core.progress import Advance, progress_bar
from xaikit.core.randomness import generator, resolve_seed
from xaikit.unstructured.networks.module import borrowed
from xaikit.unstructured.networks.network import Network
from xaikit.unstructured.networks.result import NetworkAttribution

#: An input's draws are made at once.
MAX_BUDGET = 10**7


def gradient_shap(
    module: Any,
    inputs: Any,
    *,
    background: Any = None,
    layer: Any = None,
    budget: int = 200,
    classes: Any = None,
    output: Any = None,
    top: int | None = None,
    label: str | None = None,
    batch_size: int | None = None,
    progress: bool | None = None,
    random_state: Any = None,
) -> NetworkAttribution:
    """Expected gradients of a PyTorch module's output, with standard errors.

    Parameters
    ----------
    module
        A ``torch.nn.Module`` of one tensor. Its device, mode and gradients are left as found.
    inputs, background
        Batches, as tensors, arrays or tables. The default background is one input of zeros, which
        makes this integrated gradients.
    layer
        A layer or its name. Its output is explained in place of the inputs, as the input of the
        rest of the network.
    budget
        The most points at which each input's gradient is taken.
    classes
        Names for the module's outputs, in order.
    output, top
        The output to explain, or a list of them; or how many of each input's highest. By
        default all, up to 100.
    label, batch_size, progress, random_state
        The module's name in the result, the most rows in one pass, whether long work shows a
        progress bar, and the seed.
    """
    n_strata, seed = check_count("budget", budget, 4) // 2, resolve_seed(random_state)
    if budget > MAX_BUDGET:
        raise ValueError(
            f"budget is limited to {MAX_BUDGET:,} gradients per input, not {budget:,}."
        )
    with borrowed(module, layer, "gradient_shap") as lent:
        net = Network(
            lent, inputs, background, classes=classes, output=output, top=top, batch_size=batch_size
        )
        model_rows = 2 * n_strata * len(net.points)
        with progress_bar(model_rows, progress) as advance:
            values, *errors = _integrate(net, Strata(n_strata, len(net.references)), seed, advance)
        return net.result(
            "gradient_shap",
            "Expected gradients",
            values,
            (errors[0], errors[1]),
            model_rows=model_rows,
            label=label,
            seed=seed,
            budget=budget,
        )


class Strata:
    """Intervals of α. If there are enough, every background row's path gets its own."""

    def __init__(self, n_strata: int, n_references: int) -> None:
        self._n_references, self._by_row = n_references, n_strata >= n_references
        paths = n_references if self._by_row else 1
        self._interval, self._path = np.divmod(np.arange(n_strata)[:, None], paths)
        self._intervals = np.bincount(self._path.ravel())[self._path]
        #: The weight of each of a stratum's two draws.
        self.weights: Array = 0.5 / (paths * self._intervals.ravel())

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Strata × 2 of background rows, and of α."""
        shape = len(self.weights), 2
        alpha = (self._interval + rng.random(shape)) / self._intervals
        if self._by_row:
            return self._path.repeat(2, axis=1), alpha
        return rng.integers(self._n_references, size=shape), alpha


def _integrate(net: Network, strata: Strata, seed: int, advance: Advance) -> tuple[Any, Any, Any]:
    """The weighted sums, their standard errors, and those of each input's total."""
    import torch

    values, variance = net.zeros(), net.zeros()
    total_variance, weights = values.new_zeros(values.shape[:2]), values.new_tensor(strata.weights)
    x, b = net.points.flatten(1), net.references.flatten(1)
    for rows in batches(len(x), max(1, net.batch_size // (2 * len(weights)))):
        draws = [strata.draw(generator(seed, i)) for i in range(rows.start, rows.stop)]
        picks, alpha = (torch.as_tensor(np.stack(drawn)) for drawn in zip(*draws, strict=True))
        picks, alpha = picks.to(x.device), alpha.to(x)
        for part in batches(len(weights), net.batch_size // 2):
            # Rows × strata × 2 × features
            chosen, w = picks[:, part], weights[part]
            start = b.index_select(0, chosen.flatten()).view(*chosen.shape, -1)
            step = x[rows, None, None] - start
            points = start.addcmul_(step, alpha[:, part, :, None]).view(-1, *net.points.shape[1:])
            each = 2 * len(w)
            held = partial(net.inputs[rows].repeat_interleave, each, dim=0)
            scores = net.run(points.requires_grad_(), held)
            targets = net.targets[rows].repeat(each, axis=0)
            for k, gradient in enumerate(net.gradients(scores, points, targets)):
                first, second = (gradient.reshape(step.shape) * step).to(w.dtype).unbind(2)
                apart = first - second
                values[k, rows] += w @ (first + second)
                total_variance[k, rows] += apart.sum(dim=2).square() @ w.square()
                variance[k, rows] += w.square() @ apart.square_()
            advance(len(points))
    return values, variance.sqrt_(), total_variance.sqrt_()
