"""A PyTorch module with its inputs and background, borrowed for one explanation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import xxhash

from xaikit.core.adapters.torch_modules import evaluating, is_torch, placement, scores_of, to_numpy
from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import batches
from xaikit.core.model import model_name
from xaikit.core.provenance import Provenance, library_versions
from xaikit.core.result import Subject
from xaikit.unstructured.choosing import chosen_outputs, class_names
from xaikit.unstructured.extras import require
from xaikit.unstructured.networks.inputs import Inputs, find_layer
from xaikit.unstructured.networks.result import NetworkAttribution

#: Numbers in one batch of inputs (13 images of 224 × 224 in colour), and a cap for small ones.
BATCH_CELLS, BATCH_ROWS = 2**21, 512
#: Each output costs a backward pass, so more than this must be asked for by name.
MAX_OUTPUTS = 100
MAX_CELLS = 2**28


@contextmanager
def borrowed(module: Any, function: str) -> Iterator[Any]:
    """The module in evaluation mode with frozen weights; afterwards, all is as it was."""
    require("torch", "torch", function)
    import torch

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
            yield module
        finally:
            for weight in trained:
                weight.requires_grad_(True)


class Network:
    """The module as a function of *points*: its inputs, or else the output of ``layer``."""

    def __init__(
        self,
        module: Any,
        inputs: Any,
        *,
        background: Any,
        layer: Any,
        classes: Any,
        output: Any,
        top: int | None,
        batch_size: int | None,
    ) -> None:
        self.module, self.name = module, model_name(module)
        self.layer_name, self.layer = find_layer(module, layer)
        self.given = Inputs.of(module, inputs, background, placement(module), layer is not None)
        self.inputs, self.background = self.given.inputs, self.given.background
        self._tail = _tail(module, self.layer)

        points, scores = self._forward(self.inputs[:1])
        cells = max(points.numel(), self.inputs[0].numel())
        fitting = max(2, min(BATCH_ROWS, BATCH_CELLS // cells))
        self.batch_size = (
            fitting if batch_size is None else check_count("batch_size", batch_size, 2)
        )
        self.names = class_names(classes) or tuple(range(scores.shape[1]))
        if len(self.names) != scores.shape[1]:
            raise ValueError(
                f"classes has {len(self.names)} names, and {self.name} has {scores.shape[1]} "
                "outputs. Give one name for each output, in order."
            )
        chosen = chosen_outputs(self.names, to_numpy(scores), output, top)
        self._check_size(points.numel(), len(self.names) if chosen is None else chosen.size, chosen)
        self._check_independent(scores)

        self.points, self.scores = self._forward_all(self.inputs, "inputs")
        self.references, self.reference_scores = self._forward_all(self.background, "background")
        chosen = chosen_outputs(self.names, to_numpy(self.scores), output, top)
        every = np.tile(np.arange(len(self.names)), (len(self.inputs), 1))
        #: Rows × the positions of their explained outputs.
        self.targets: Array = every if chosen is None else chosen
        self._top = top
        self._arguments = {
            "background": "zeros" if background is None else len(self.background),
            "layer": self.layer_name,
            "output": output,
            "top": top,
        }

    def run(self, points: Any, inputs: Callable[[], Any]) -> Any:
        """Rows × outputs at ``points``. Whatever passes round the layer comes from ``inputs``."""
        own = points.clone()  # the next layer may work in place
        if self.layer is None:
            return self._scores(self.module(own), len(points))
        if self._tail is not None:
            return self._scores(self._tail(own), len(points))
        with self.layer.register_forward_hook(lambda *_: own):
            return self._scores(self.module(inputs()), len(points))

    def gradients(self, scores: Any, points: Any, targets: Array) -> Iterator[Any]:
        """For each column of ``targets``, every row's gradient of its own target."""
        import torch

        if not scores.requires_grad:
            raise ValueError(
                f"The output of {self.name} has no gradient with respect to its "
                f"{'inputs' if self.layer is None else f'layer {self.layer_name!r}'}. It may run "
                "under torch.no_grad(), detach a tensor, or return labels."
            )
        for column in torch.as_tensor(targets, device=scores.device).T:
            pick = torch.zeros_like(scores).scatter_(1, column[:, None], 1)
            yield torch.autograd.grad(scores, points, pick, retain_graph=True)[0]

    def zeros(self) -> Any:
        """Outputs × rows × flattened points, in at least single precision."""
        import torch

        shape = self.targets.shape[1], len(self.points), self.points[0].numel()
        dtype = torch.promote_types(self.points.dtype, torch.float32)
        return self.points.new_zeros(shape, dtype=dtype)

    def result(
        self,
        function: str,
        quantity: str,
        values: Any,
        errors: tuple[Any, Any] | None = None,
        *,
        model_rows: int,
        label: str | None,
        seed: int | None = None,
        **arguments: Any,
    ) -> NetworkAttribution:
        """``values`` are shaped as ``zeros``. ``errors`` are theirs, and those of their sums."""

        def arranged(tensor: Any, shape: tuple[int, ...]) -> Array:
            array = np.ascontiguousarray(np.moveaxis(to_numpy(tensor), 0, -1), float)
            return array.reshape(*shape, -1)

        shape, inputs = tuple(self.points.shape), to_numpy(self.inputs).copy()
        phi = arranged(values, shape)
        if not np.isfinite(phi).all():
            raise ValueError(
                f"The gradient of {self.name} is NaN or infinite between an input and the "
                "background, as that of a square root is at zero."
            )
        outputs = tuple(self.names[k] for k in self.targets[0])
        if self._top is not None:
            outputs = tuple(f"top {k + 1}" for k in range(len(outputs)))
        predictions = np.take_along_axis(to_numpy(self.scores), self.targets, 1).astype(float)
        provenance = Provenance(
            function,
            function,
            quantity,
            self._arguments | arguments,
            seed,
            route="gradients",
            model_rows=model_rows,
            versions=library_versions({"torch"}),
            fingerprint=xxhash.xxh3_128_hexdigest(to_numpy(self.background).tobytes()),
            probes=tuple(map(tuple, predictions[:5].tolist())),
        )
        return NetworkAttribution(
            subject=Subject(self.name if label is None else str(label), outputs),
            provenance=provenance,
            inputs=inputs,
            labels=self.given.labels,
            columns=self.given.columns if self.layer is None else None,
            activations=None if self.layer is None else to_numpy(self.points),
            names=self.names,
            targets=self.targets,
            phi=phi,
            phi_stderr=None if errors is None else arranged(errors[0], shape),
            sum_stderr=np.zeros(predictions.shape)
            if errors is None
            else arranged(errors[1], shape[:1]),
            predictions=predictions,
            bases=to_numpy(self.reference_scores).mean(axis=0, dtype=float)[self.targets],
        )

    def _scores(self, returned: Any, n_rows: int) -> Any:
        scores = scores_of(self.module, returned)
        if n_rows > 1 and scores.shape[:1] != (n_rows,):
            raise ValueError(
                f"{self.name} returned shape {tuple(scores.shape)} for {n_rows} inputs. It must "
                "return a value, or a row of values, for each."
            )
        return scores.reshape(n_rows, -1)

    def _forward(self, inputs: Any) -> tuple[Any, Any]:
        """The points and scores of unaltered inputs."""
        if self.layer is None:
            return inputs, self._scores(self.module(inputs.clone()), len(inputs)).detach()
        seen: list[Any] = []

        def keep(layer: Any, arguments: Any, returned: Any) -> None:
            seen.append(returned.detach().clone() if is_torch(returned, "Tensor") else None)

        with self.layer.register_forward_hook(keep):
            scores = self._scores(self.module(inputs.clone()), len(inputs)).detach()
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
        return seen[0], scores

    def _forward_all(self, inputs: Any, what: str) -> tuple[Any, Any]:
        import torch

        parts = [self._forward(inputs[batch]) for batch in batches(len(inputs), self.batch_size)]
        scores = torch.cat([part[1] for part in parts])
        for bad in (~scores.isfinite().all(dim=1)).nonzero()[:1]:
            raise ValueError(f"{self.name} returned NaN or infinity for {what}[{int(bad)}].")
        return inputs if self.layer is None else torch.cat([part[0] for part in parts]), scores

    def _check_size(self, cells: int, n_outputs: int, chosen: Array | None) -> None:
        if chosen is None and n_outputs > MAX_OUTPUTS:
            raise ValueError(
                f"{self.name} has {n_outputs:,} outputs, and each takes a pass of its own. "
                "Name those to explain with output=, or pass top=1 for each input's highest."
            )
        rows = len(self.inputs) * n_outputs + len(self.background) * (self.layer is not None)
        if rows * cells > MAX_CELLS:
            raise ValueError(
                f"This takes {rows * cells:,} numbers, and the limit is {MAX_CELLS:,}. Pass fewer "
                "inputs, outputs or background rows at a time."
            )

    def _check_independent(self, alone: Any) -> None:
        """Gradients of a whole batch are each row's own only if rows do not affect each other."""
        import torch

        together = self._forward(torch.cat([self.inputs[:1], self.background[:1]]))[1]
        rounding = 1e-3 if alone.element_size() > 2 and alone.is_cpu else 5e-2
        if (together[0] - alone[0]).abs().max() > rounding * together.abs().max() + 1e-6:
            raise ValueError(
                f"The output of {self.name} for one input is random, or depends on the rest of "
                "the batch, even in evaluation mode. Look for dropout that is always on, batch "
                "normalisation without running statistics, or a recurrent layer without "
                "batch_first=True."
            )


def _tail(module: Any, layer: Any) -> Any:
    """The layers after ``layer``, where the module is a plain chain and they can run alone."""
    import torch

    chain = list(module) if type(module) is torch.nn.Sequential else []
    hooked = module._forward_hooks or module._forward_pre_hooks
    return module[chain.index(layer) + 1 :] if layer in chain and not hooked else None
