"""Watching the functions that a module calls, and putting other gradients in their place.

Hooks on layers miss ``torch.relu(x)``, and confuse the uses of a layer that runs twice. Watching
calls does neither. A tensor *varies* if it requires a gradient, since the weights are frozen.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from xaikit.core.adapters.torch_modules import is_torch

#: From the gradient of a call's result to those of its varying arguments.
Pull = Callable[[Any], Sequence[Any]]


@dataclass(eq=False)
class Call:
    """One call as a function of its varying arguments, with copies of them and of its result."""

    function: Any
    arguments: dict[int | str, Any]
    varying: list[int | str]
    values: list[Any]
    result: Any = None
    pull: Pull | None = None

    @classmethod
    def of(cls, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Call:
        arguments: dict[Any, Any] = dict(enumerate(args)) | kwargs
        varying = [k for k, v in arguments.items() if is_torch(v, "Tensor") and v.requires_grad]
        return cls(function, arguments, varying, [])

    @property
    def name(self) -> str:
        return name_of(self.function)

    @property
    def in_place(self) -> bool:
        name = getattr(self.function, "__name__", "")
        return bool(self.arguments.get("inplace")) or (name[-1:] == "_" and name[-2:] != "__")

    def copy_values(self) -> None:
        self.values = [self.arguments[key].detach().clone() for key in self.varying]

    def returns(self, values: Sequence[Any]) -> Any:
        """What the function returns for other values, which stay as they are."""
        arguments = self.arguments | dict(zip(self.varying, values, strict=True))
        if self.in_place:
            arguments[0] = arguments[0].clone()
        args = [value for key, value in arguments.items() if isinstance(key, int)]
        return self.function(*args, **{k: v for k, v in arguments.items() if isinstance(k, str)})

    def linearized(self, values: Sequence[Any]) -> Pull:
        """The ordinary backward pass at these values."""
        import torch

        with torch.enable_grad():
            leaves = [value.detach().requires_grad_() for value in values]
            result = first_of(self.returns(leaves))
        if not result.requires_grad:
            return lambda gradient: [torch.zeros_like(leaf) for leaf in leaves]
        options = {"retain_graph": True, "allow_unused": True, "materialize_grads": True}
        return functools.partial(torch.autograd.grad, result, leaves, **options)

    @functools.cached_property
    def at_own_values(self) -> Pull:
        return self.linearized(self.values)

    def replaced(self) -> Any:
        """Make the call so that its backward pass is ``pull``, which may be set later."""
        originals = [self.arguments[key] for key in self.varying]
        self.copy_values()
        returned = self.returns(self.values)
        self.result = first_of(returned)
        attached = _attach().apply(self, *originals)
        attached = self.arguments[0].copy_(attached) if self.in_place else attached
        self.arguments |= dict(zip(self.varying, self.values, strict=True))
        return (
            type(returned)((attached, *returned[1:])) if returned is not self.result else attached
        )


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", "")).strip("_")


def first_of(returned: Any) -> Any:
    """The values, where a function also returns their positions or a state."""
    return returned[0] if isinstance(returned, tuple) and returned else returned


def watching(handle: Callable[[Any, Sequence[Any], dict[str, Any]], Any]) -> Any:
    """A context in which ``handle(function, args, kwargs)`` makes every PyTorch call."""
    return _watcher()(handle)


@functools.cache
def _watcher() -> Any:
    from torch.overrides import TorchFunctionMode

    class Watcher(TorchFunctionMode):  # type: ignore[misc]
        def __init__(self, handle: Any) -> None:
            self.handle = handle

        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return self.handle(func, args, kwargs or {})

    return Watcher


@functools.cache
def _attach() -> Any:
    from torch.autograd import Function

    class Attach(Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, call: Call, *originals: Any) -> Any:
            context.call = call
            return call.result.clone()  # later layers may work in place

        @staticmethod
        def backward(context: Any, gradient: Any) -> Any:
            return None, *context.call.pull(gradient)

    return Attach
