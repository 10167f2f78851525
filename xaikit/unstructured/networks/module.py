"""A PyTorch module, borrowed for one explanation, as a function of its inputs or of a layer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from xaikit.core.adapters.torch_modules import evaluating, is_torch, scores_of
from xaikit.core.checks import unknown
from xaikit.core.extras import require
from xaikit.core.model import model_name

#: Numbers in a batch's widest layer: what suits one core's cache, and the most on any device.
CORE_CELLS, MAX_CELLS = 2**19, 2**25
MAX_ROWS = 4096


@contextmanager
def borrowed(module: Any, layer: Any, function: str) -> Iterator[Borrowed]:
    """The module in evaluation mode with frozen weights; afterwards, all is as it was."""
    torch = require("torch", function)
    if not is_torch(module):
        raise TypeError(
            f"{function} needs a torch.nn.Module, not a {type(module).__name__}. Any other model "
            "works as a function, with xk.shapley, xk.image_game or xk.text_game."
        )
    module = getattr(module, "_orig_mod", module)  # what torch.compile wraps
    with evaluating(module), torch.inference_mode(False), torch.enable_grad():
        trained = [weight for weight in module.parameters() if weight.requires_grad]
        try:
            for weight in trained:
                weight.requires_grad_(False)
            yield Borrowed(module, layer)
        finally:
            for weight in trained:
                weight.requires_grad_(True)


class Borrowed:
    """The module's scores at *points*, which are its inputs, or else the output of ``layer``."""

    def __init__(self, module: Any, layer: Any) -> None:
        import torch

        self.module, self.name = module, model_name(module)
        self.layer_name, self.layer = _find_layer(module, layer)
        self._layout = torch.contiguous_format
        # In a plain chain, the layers after `layer` can run alone.
        chain = list(module) if type(module) is torch.nn.Sequential else []
        alone = self.layer in chain and not (module._forward_hooks or module._forward_pre_hooks)
        self._tail = module[chain.index(self.layer) + 1 :] if alone else None

    def run(self, points: Any, inputs: Callable[[], Any]) -> Any:
        """Rows × outputs at ``points``. Whatever passes round the layer comes from ``inputs``."""
        own = self._copy(points)
        if self.layer is None:
            return self._scores(self.module(own), len(points))
        if self._tail is not None:
            return self._scores(self._tail(own), len(points))
        with self.layer.register_forward_hook(lambda *_: own):
            return self._scores(self.module(self._copy(inputs())), len(points))

    def forward(self, inputs: Any) -> tuple[Any, Any]:
        """The points and scores of unaltered inputs."""
        if self.layer is None:
            return inputs, self._scores(self.module(self._copy(inputs)), len(inputs)).detach()
        seen: list[Any] = []

        def keep(layer: Any, arguments: Any, returned: Any) -> None:
            seen.append(returned.detach().clone() if is_torch(returned, "Tensor") else None)

        with self.layer.register_forward_hook(keep):
            scores = self._scores(self.module(self._copy(inputs)), len(inputs)).detach()
        if len(seen) != 1:
            raise ValueError(
                f"Layer {self.layer_name!r} runs {len(seen)} times in one pass. Choose a layer "
                "that runs once."
            )
        if seen[0] is None or not seen[0].is_floating_point() or len(seen[0]) != len(inputs):
            raise ValueError(
                f"Layer {self.layer_name!r} must return one tensor of real numbers, with the "
                "batch first. Choose the layer before or after it."
            )
        return seen[0].contiguous(), scores

    def probe(self, row: Any) -> tuple[Any, Any, int]:
        """As ``forward`` for one input, with the batch size that the widest layer allows."""
        import torch

        sizes = [row.numel()]

        def measure(layer: Any, arguments: Any, returned: Any) -> None:
            sizes.append(returned.numel() if isinstance(returned, torch.Tensor) else 0)

        with ExitStack() as hooks:
            for layer in self.module.modules():
                if not isinstance(layer, torch.jit.ScriptModule):
                    hooks.enter_context(layer.register_forward_hook(measure))
            points, scores = self.forward(row)
        if points.ndim == 4 and row.is_cpu:
            self._try_channels_last(row, points, scores)
        cells = CORE_CELLS * torch.get_num_threads() if row.is_cpu else MAX_CELLS
        rows = min(max(8, cells // max(sizes)), MAX_CELLS // max(sizes), MAX_ROWS)
        return points, scores, max(2, rows)

    def _try_channels_last(self, row: Any, points: Any, scores: Any) -> None:
        """That order in memory speeds up convolutions, but a module that calls view refuses it."""
        import torch

        self._layout = torch.channels_last
        with suppress(RuntimeError):
            twice = self.run(torch.cat([points, points]), lambda: torch.cat([row, row]))
            if torch.allclose(twice, scores, 1e-4, 1e-6):
                return
        self._layout = torch.contiguous_format

    def _copy(self, batch: Any) -> Any:
        """A copy, since the next layer may work in place."""
        return batch.clone(memory_format=self._layout) if batch.ndim == 4 else batch.clone()

    def _scores(self, returned: Any, n_rows: int) -> Any:
        scores = scores_of(self.module, returned)
        if n_rows > 1 and scores.shape[:1] != (n_rows,):
            raise ValueError(
                f"{self.name} returned shape {tuple(scores.shape)} for {n_rows} inputs. It must "
                "return a value, or a row of values, for each."
            )
        return scores.reshape(n_rows, -1)


def _find_layer(module: Any, layer: Any) -> tuple[str | None, Any]:
    """A layer's name and the layer, from either."""
    if layer is None:
        return None, None
    layers = dict(list(module.named_modules())[1:])
    if isinstance(layer, str):
        if layer not in layers:
            raise unknown("layer", layer, layers)
        return layer, layers[layer]
    for name, candidate in layers.items():
        if candidate is layer:
            return name, layer
    raise ValueError(
        f"layer must be one of the layers inside {model_name(module)}, or its name in "
        f"named_modules(), not {layer!r:.60}."
    )
