"""Find the layer at which Deep SHAP's attributions stop adding up."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from xaikit.core.adapters.torch_modules import is_torch
from xaikit.unstructured.networks.calls import Call, first_of, watching
from xaikit.unstructured.networks.network import Network
from xaikit.unstructured.networks.rules import rule_for


def refusal(net: Network, row: int, reference: int) -> ValueError:
    cause = _cause(net, row, reference)
    if net.layer is not None:
        cause += f" A path that passes round layer {net.layer!r} has the same effect."
    return ValueError(
        f"Deep SHAP would not add up to the output of {net.name}: {cause} "
        "xk.gradient_shap takes any differentiable module."
    )


def _cause(net: Network, row: int, reference: int) -> str:
    import torch

    for name, layer in net.module.named_modules():
        if isinstance(layer, torch.jit.ScriptModule):
            return f"{_described(name, layer)} is TorchScript, whose steps cannot be seen."
    own = _record(net, net.points[[row]], net.inputs[[row]])
    other = _record(net, net.references[[reference]], net.background[[reference]])
    for (layer, call), (_, reference_call) in zip(own, other, strict=False):
        if call.name != reference_call.name or call.result.shape != reference_call.result.shape:
            return f"{layer} takes other steps for inputs[{row}] than for background[{reference}]."
        if not _adds_up(call, reference_call):
            return f"{layer} calls {call.name!r}, for which there is no rule that adds up."
    return (
        f"each step adds up, and the whole does not for inputs[{row}] and background[{reference}]. "
        "If that is rounding, pass module.double(); or else a hook alters the gradient."
    )


def _record(net: Network, points: Any, inputs: Any) -> list[tuple[str, Call]]:
    """Every call that makes a tensor from a varying one, with the layer that makes it."""
    import torch

    inside, calls = [_described("", net.module)], []

    def handle(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = Call.of(function, args, kwargs)
        call.copy_values()
        returned = function(*args, **kwargs)
        if call.varying and is_torch(result := first_of(returned), "Tensor"):
            call.result = result.detach().clone()
            if not torch.is_grad_enabled():
                call.pull = lambda gradient: [torch.zeros_like(value) for value in call.values]
            calls.append((inside[-1], call))
        return returned

    def enter(description: str, *_: Any) -> None:
        inside.append(description)

    def leave(*_: Any) -> None:
        inside.pop()

    with ExitStack() as hooks:
        for name, layer in net.module.named_modules():
            hooks.enter_context(
                layer.register_forward_pre_hook(partial(enter, _described(name, layer)))
            )
            hooks.enter_context(layer.register_forward_hook(leave))
        with watching(handle):
            net.run(points.requires_grad_(), lambda: inputs)
    return calls


def _adds_up(own: Call, reference: Call) -> bool:
    """Whether the call's multipliers turn the change of its arguments into that of its result."""
    dy = own.result.double() - reference.result.double()
    if not own.result.is_floating_point():
        return not dy.any()
    dy, rule = dy.nan_to_num(0, 0, 0), rule_for(reference)
    pull = reference.pull or (reference.at_own_values if rule is None else rule(own, reference))
    parts = zip(pull(dy.to(own.result.dtype)), own.values, reference.values, strict=True)
    gap = (
        sum((m.double() * (x - r).nan_to_num(0, 0, 0)).sum() for m, x, r in parts)
        - dy.square().sum()
    )
    rounding = 1e-5 * (dy.abs() * own.result.abs().nan_to_num(0, 0, 0)).sum()
    return bool(gap.abs() <= 1e-4 * dy.square().sum() + rounding)


def _described(name: str, layer: Any) -> str:
    kind = type(layer).__name__
    return f"layer {name!r} ({kind})" if name else f"the forward method of {kind}"
