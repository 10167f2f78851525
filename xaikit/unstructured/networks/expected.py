"""Expected gradients, also known as Gradient SHAP.

G. Erion, J. Janizek, P. Sturmfels, S. Lundberg and S.-I. Lee (2021), "Improving performance of
deep learning models with axiomatic attribution priors and expected gradients":

    φ_i = E[(x_i − b_i) ∂f/∂x_i (b + α (x − b))],   b from the background, α uniform on (0, 1).

We depart from the paper in stratifying the draws, by background row and by α. Each stratum gets
two, whose difference gives an unbiased estimate of the variance. But a ReLU network's gradient
moves in jumps, and two jumps in three fall between strata's pairs, not within one. So the variance
is taken from all the differences between neighbours on a path, which see every jump.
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
        self._path = np.sort(np.arange(n_strata) % paths)
        self._interval = np.arange(n_strata) - np.searchsorted(self._path, self._path)
        self._intervals = np.bincount(self._path)[self._path]
        #: Each draw's weight; and in the variance, that of its difference from the draw before.
        self.weights: Array = (0.5 / (paths * self._intervals)).repeat(2)
        between = self._by_row * (self._interval > 0) / 3
        within = 1 - self._by_row * 2 / 3 * (1 - 1 / self._intervals)
        self.noise: Array = self.weights**2 * np.column_stack([between, within]).ravel()

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Background rows and α, in order along each path."""
        offsets = np.sort(rng.random((len(self._path), 2)))
        alpha = ((self._interval[:, None] + offsets) / self._intervals[:, None]).ravel()
        if self._by_row:
            return self._path.repeat(2), alpha
        return rng.integers(self._n_references, size=len(alpha)), alpha


def _integrate(net: Network, strata: Strata, seed: int, advance: Advance) -> tuple[Any, Any, Any]:
    """The weighted sums, their standard errors, and those of each input's total."""
    import torch

    values, variance = net.zeros(), net.zeros()
    total_variance = values.new_zeros(values.shape[:2])
    weights, noise = values.new_tensor(strata.weights), values.new_tensor(strata.noise)
    x, b = net.points.flatten(1), net.references.flatten(1)
    for rows in batches(len(x), max(1, net.batch_size // len(weights))):
        draws = [strata.draw(generator(seed, i)) for i in range(rows.start, rows.stop)]
        picks, alpha = (torch.as_tensor(np.stack(drawn)) for drawn in zip(*draws, strict=True))
        picks, alpha = picks.to(x.device), alpha.to(x)
        latest = torch.zeros_like(values[:, rows, None])
        for part in batches(len(weights), net.batch_size):
            # Rows × draws × features
            chosen, each = picks[:, part], part.stop - part.start
            start = b.index_select(0, chosen.flatten()).view(*chosen.shape, -1)
            step = x[rows, None] - start
            points = start.addcmul_(step, alpha[:, part, None]).view(-1, *net.points.shape[1:])
            held = partial(net.inputs[rows].repeat_interleave, each, dim=0)
            scores = net.run(points.requires_grad_(), held)
            targets = net.targets[rows].repeat(each, axis=0)
            for k, gradient in enumerate(net.gradients(scores, points, targets)):
                terms = (gradient.reshape(step.shape) * step).to(weights.dtype)
                apart = terms.diff(dim=1, prepend=latest[k])
                latest[k] = terms[:, -1:]
                values[k, rows] += weights[part] @ terms
                total_variance[k, rows] += apart.sum(dim=2).square() @ noise[part]
                variance[k, rows] += noise[part] @ apart.square_()
            advance(len(points))
    return values, variance.sqrt_(), total_variance.sqrt_()
