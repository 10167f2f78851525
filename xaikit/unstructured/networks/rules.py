"""Deep SHAP's rules: multipliers m that stand in for a call's gradient, so that Σ m Δx = Δy.

A. Shrikumar, P. Greenside and A. Kundaje (2017), "Learning important features through propagating
activation differences", sections 3.2 to 3.5. A linear function needs no rule: its gradient is one.

Each rule gets the call as the explained inputs made it, and as the background made it. The
background's rows come in blocks, each as long as the inputs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xaikit.unstructured.networks.calls import Call, Pull

Rule = Callable[[Call, Call], Pull]
MAX_NODES = 512


def rescale(own: Call, reference: Call) -> Pull:
    """The Rescale rule for a function of each number alone: m = Δy / Δx.

    Where the tangent already accounts for Δy to within rounding, the ratio would be noise or
    0 / 0, and m is the derivative.
    """
    import torch

    x, y = own.values[0], own.result
    if x.shape != y.shape:
        return mean_gradient(own, reference)
    slope = own.linearized([x])(torch.ones_like(y))[0].nan_to_num(0, 0, 0)
    rounding = 4 * torch.finfo(y.dtype).eps * (y.abs() + (slope * x).abs())
    dx, dy = (
        x - reference.values[0].reshape(-1, *x.shape),
        y - reference.result.reshape(-1, *y.shape),
    )
    excess = dy.addcmul_(slope, dx, value=-1)
    # Masks as numbers: arithmetic is several times faster than `where`.
    excess *= excess.abs().gt_(rounding)
    multipliers = excess.div_(dx).nan_to_num_(0, 0, 0).add_(slope).reshape(reference.result.shape)
    return lambda gradient: [gradient * multipliers]


def extreme(own: Call, reference: Call, sign: int = 1) -> Pull:
    """A maximum's change goes to the element that attains the higher of the two maxima."""
    values = _spread(own.values, reference.values)
    (y,) = _spread([own.result], [reference.result])
    dy = y - reference.result
    rise = (sign * dy).clamp_(min=0).mul_(sign)
    fall = dy.sub_(rise)
    at_own, at_reference = reference.linearized(values), reference.at_own_values
    inverses = [
        (x - r).reciprocal_().nan_to_num_(0, 0, 0)
        for x, r in zip(values, reference.values, strict=True)
    ]

    def pull(gradient: Any) -> Sequence[Any]:
        shares = zip(at_own(gradient * rise), at_reference(gradient * fall), inverses, strict=True)
        return [(up + down).mul_(inverse) for up, down, inverse in shares]

    return pull


def mean_gradient(own: Call, reference: Call) -> Pull:
    """The mean gradient on the line between the two calls' arguments, for any smooth function.

    For one number that is the Rescale rule, and for a product it gives the factors' Shapley values.
    The nodes of the Gauss–Legendre sum double until the changes add up.
    """
    import torch

    starts, y = reference.values, reference.result
    steps = [x - r for x, r in zip(_spread(own.values, starts), starts, strict=True)]
    dy = _spread([own.result], [y])[0] - y
    n_rows = len(y) if y.ndim and all(r.shape[:1] == y.shape[:1] for r in starts) else 1

    def by_row(*tensors: Any) -> Any:
        return sum(tensor.reshape(n_rows, -1).sum(dim=1) for tensor in tensors)

    def pull(gradient: Any) -> Sequence[Any]:
        wanted, size = by_row(gradient * dy), by_row(gradient.abs() * (dy.abs() + y.abs()))
        for doubling in range(MAX_NODES.bit_length()):
            means = [torch.zeros_like(step) for step in steps]
            for t, weight in _nodes(2**doubling):
                at = [r.add(step, alpha=t) for r, step in zip(starts, steps, strict=True)]
                for mean, part in zip(means, reference.linearized(at)(gradient), strict=True):
                    mean.add_(part, alpha=weight)
            changes = [mean * step for mean, step in zip(means, steps, strict=True)]
            rounding = 32 * torch.finfo(y.dtype).eps * (size + by_row(*map(abs, changes)))
            if ((by_row(*changes) - wanted).abs() <= rounding).all():
                break
        return means

    return pull


@functools.cache
def _nodes(n: int) -> list[tuple[float, float]]:
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return list(zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True))


def _spread(tensors: Sequence[Any], like: Sequence[Any]) -> list[Any]:
    """The inputs' tensors, repeated for each block of the background."""
    return [
        x.expand(r.numel() // x.numel(), *x.shape).reshape(r.shape)
        for x, r in zip(tensors, like, strict=True)
    ]


_ELEMENTWISE = """
    abs celu clamp clamp_max clamp_min clip cos elu erf exp expm1 gelu hardshrink hardsigmoid
    hardswish hardtanh leaky_relu log log1p log_sigmoid logit mish pow prelu rdiv reciprocal relu
    relu6 rpow rrelu rsqrt selu sigmoid silu sin softplus softshrink softsign sqrt square tanh
    tanhshrink threshold
"""
_POOLS = [
    f"{kind}max_pool{n}d{also}"
    for kind in ("", "adaptive_")
    for n in (1, 2, 3)
    for also in ("", "_with_indices")
]
_SMOOTH = """
    glu group_norm instance_norm layer_norm log_softmax logsumexp normalize rms_norm softmax
    softmin std var
"""
#: Linear in each argument alone; a quotient, in its first.
_PRODUCTS = ("mul", "multiply", "matmul", "mm", "bmm", "einsum", "bilinear")
_QUOTIENTS = ("div", "divide", "true_divide")

RULES: dict[str, Rule] = {
    **dict.fromkeys(_ELEMENTWISE.split(), rescale),
    **dict.fromkeys([*_POOLS, "max", "amax", "maximum"], extreme),
    **dict.fromkeys(["min", "amin", "minimum"], functools.partial(extreme, sign=-1)),
    **dict.fromkeys([*_SMOOTH.split(), *_PRODUCTS, *_QUOTIENTS], mean_gradient),
}


def rule_for(call: Call) -> Rule | None:
    """None where the ordinary gradient is kept."""
    rule, n_varying = RULES.get(call.name), len(call.varying)
    linear = (call.name in _PRODUCTS and n_varying == 1) or (
        call.name in _QUOTIENTS and call.varying == [0]
    )
    if linear or not n_varying:
        return None
    return mean_gradient if rule is rescale and n_varying > 1 else rule
