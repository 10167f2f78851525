"""Deep SHAP: DeepLIFT's attributions, averaged over a background.

S. Lundberg and S.-I. Lee (2017), "A unified approach to interpreting model predictions", 4.2.

One backward pass carries the multipliers of an input and a background row. The passes differ only
in those multipliers, so the background runs forward once, and its graph serves every input.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.core.progress import Advance, progress_bar
from xaikit.unstructured.networks.blame import refusal
from xaikit.unstructured.networks.calls import Call, name_of, watching
from xaikit.unstructured.networks.module import borrowed
from xaikit.unstructured.networks.network import Network
from xaikit.unstructured.networks.result import NetworkAttribution
from xaikit.unstructured.networks.rules import RULES, rule_for


def deep_shap(
    module: Any,
    inputs: Any,
    *,
    background: Any = None,
    layer: Any = None,
    classes: Any = None,
    output: Any = None,
    top: int | None = None,
    label: str | None = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> NetworkAttribution:
    """Deep SHAP attributions of a PyTorch module's output, against every background row.

    For each input and background row, they add up to the difference of the module's own outputs.
    Where they would not, a ``ValueError`` names the layer. Nothing is sampled. The arguments are
    those of :func:`gradient_shap`.
    """
    with borrowed(module, layer, "deep_shap") as lent:
        net = Network(
            lent, inputs, background, classes=classes, output=output, top=top, batch_size=batch_size
        )
        if net.points.element_size() < 4:
            raise ValueError(
                "In half precision, Deep SHAP cannot tell rounding from a layer that does not "
                "add up. Pass module.float()."
            )
        pairs = len(net.points) * len(net.references)
        with progress_bar(pairs, progress) as advance:
            values = _attribute(net, advance)
        return net.result("deep_shap", "Deep SHAP", values, model_rows=pairs, label=label)


class _GapError(Exception):
    """The positions of an input and a background row whose attributions do not add up."""


def _attribute(net: Network, advance: Advance) -> Any:
    # Running each input forward once relies on the batch being the first axis throughout.
    for repeat_inputs in (False, True):
        try:
            return _mean_over_background(net, repeat_inputs, advance)
        except _GapError as gap:
            pair = gap.args
    raise refusal(net, *pair)


def _mean_over_background(net: Network, repeat_inputs: bool, advance: Advance) -> Any:
    values, n, m = net.zeros(), len(net.points), len(net.references)
    group = min(n, max(1, net.batch_size // m))
    for block in batches(m, net.batch_size):
        references = np.arange(m)[block].repeat(group)
        start = net.references[references].requires_grad_()
        scores, calls = _trace(net, start, net.background, references)
        for rows in batches(n, group):
            # The last group is filled up with its last row, since the graph has one size.
            own = np.arange(rows.start, rows.start + group).clip(max=n - 1)
            paired = np.tile(own, len(references) // group)
            run = paired if repeat_inputs else own
            _, own_calls = _trace(net, net.points[run].requires_grad_(), net.inputs, run)
            if not _link(own_calls, calls, len(references) // len(run)):
                raise _GapError(rows.start, block.start)
            step = net.points[own].flatten(1) - start.detach().reshape(-1, group, start[0].numel())
            targets = net.targets[paired]
            for k, multipliers in enumerate(net.gradients(scores, start, targets)):
                terms = multipliers.reshape(step.shape) * step
                _check_sums(net, paired, references, targets[:, k], terms, multipliers)
                values[k, rows] += terms.sum(dim=0)[: rows.stop - rows.start]
            advance((rows.stop - rows.start) * len(step))
        for call in calls:
            call.pull = None  # it refers to its call, and the cycle would hold the memory
    return values / m


def _trace(net: Network, points: Any, inputs: Any, rows: Array) -> tuple[Any, list[Call]]:
    """The scores at the points of ``inputs[rows]``, and the calls on the way that have a rule."""
    import torch

    calls = []

    def handle(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if name_of(function) in RULES and torch.is_grad_enabled():
            call = Call.of(function, args, kwargs)
            if rule_for(call) is not None:
                calls.append(call)
                return call.replaced()
        return function(*args, **kwargs)

    with watching(handle):
        return net.run(points, lambda: inputs[rows]), calls


def _link(own_calls: list[Call], calls: list[Call], n_blocks: int) -> bool:
    """Give the background's calls their multipliers, if the inputs made the same calls."""
    if [call.name for call in own_calls] != [call.name for call in calls]:
        return False
    for own, call in zip(own_calls, calls, strict=True):
        rule = rule_for(call)
        sizes = [(n_blocks * x.numel(), x.shape[1:]) for x in (*own.values, own.result)]
        if rule is None or sizes != [(r.numel(), r.shape[1:]) for r in (*call.values, call.result)]:
            return False
        call.pull = rule(own, call)
    return True


def _check_sums(
    net: Network, rows: Array, references: Array, targets: Array, terms: Any, multipliers: Any
) -> None:
    """Every pair must add up by itself: in a mean, errors could cancel."""
    import torch

    terms, eps = terms.flatten(0, 1), torch.finfo(terms.dtype).eps
    ends = net.scores[rows, targets], net.reference_scores[references, targets]
    gaps = (terms.sum(dim=1) - (ends[0] - ends[1])).abs()
    relative = 1000 * eps if terms.is_cpu else 5e-3  # GPUs round convolutions to ten bits
    allowed = relative * (ends[0] - ends[1]).abs() + 32 * eps * (ends[0].abs() + ends[1].abs())
    if (gaps <= allowed).all():
        return
    # Terms that cancel, and large inputs, have rounding errors that the outputs do not show.
    allowed += relative * terms.norm(dim=1)
    allowed += 32 * eps * (multipliers * net.points[rows]).flatten(1).norm(dim=1)
    if not (gaps <= allowed).all():
        worst = int((gaps - allowed).argmax())
        raise _GapError(int(rows[worst]), int(references[worst]))
