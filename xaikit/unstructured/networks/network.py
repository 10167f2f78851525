"""What both gradient methods start from: inputs, a background, and the outputs to explain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from xaikit.core.adapters.torch_modules import to_numpy
from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import batches
from xaikit.core.provenance import Omitted, Provenance, library_versions
from xaikit.core.result import Subject
from xaikit.unstructured.choosing import chosen_outputs, class_names
from xaikit.unstructured.networks.inputs import Inputs
from xaikit.unstructured.networks.module import Borrowed
from xaikit.unstructured.networks.result import NetworkAttribution

#: Each output costs a backward pass, so more than this must be asked for by name.
MAX_OUTPUTS = 100
MAX_CELLS = 2**28


class Network:
    """``points`` and ``references`` are the inputs and the background, or their activations."""

    def __init__(
        self,
        lent: Borrowed,
        inputs: Any,
        background: Any,
        *,
        classes: Any,
        output: Any,
        top: int | None,
        batch_size: int | None,
    ) -> None:
        self.module, self.name, self.run = lent.module, lent.name, lent.run
        self.layer = lent.layer_name
        self._given = Inputs.of(self.module, inputs, background, self.layer is not None)
        joined, n = self._given.joined, len(self._given.labels)
        self.inputs, self.background = joined[:n], joined[n:]

        points, scores, fitting = lent.probe(joined[:1])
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

        points, together = self._forward_all(lent, joined)
        self._check_independent(scores[0], together)
        self.points, self.references = points[:n], points[n:]
        self.scores, self.reference_scores = together[:n], together[n:]
        chosen = chosen_outputs(self.names, to_numpy(self.scores), output, top)
        every = np.tile(np.arange(len(self.names)), (len(self.inputs), 1))
        #: Rows × the positions of their explained outputs.
        self.targets: Array = every if chosen is None else chosen
        self._top = top
        self._arguments = {
            "background": None if background is None else Omitted("background"),
            "background_rows": len(self.background),
            "classes": None if classes is None else self.names,
            "layer": self.layer,
            "output": output,
            "top": top,
        }

    def gradients(self, scores: Any, points: Any, targets: Array) -> Iterator[Any]:
        """For each column of ``targets``, every row's gradient of its own target."""
        import torch

        if not scores.requires_grad:
            raise ValueError(
                f"The output of {self.name} has no gradient with respect to its "
                f"{'inputs' if self.layer is None else f'layer {self.layer!r}'}. It may run "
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
            labels=self._given.labels,
            columns=self._given.columns if self.layer is None else None,
            activations=None if self.layer is None else to_numpy(self.points),
            names=self.names,
            targets=self.targets,
            phi=phi,
            phi_stderr=None if errors is None else arranged(errors[0], shape),
            sum_stderr=np.zeros(predictions.shape)
            if errors is None
            else arranged(errors[1], shape[:1]),
            predictions=predictions,
            base_values=to_numpy(self.reference_scores).mean(axis=0, dtype=float)[self.targets],
        )

    def _forward_all(self, lent: Borrowed, joined: Any) -> tuple[Any, Any]:
        import torch

        parts = [lent.forward(joined[batch]) for batch in batches(len(joined), self.batch_size)]
        scores, n = torch.cat([part[1] for part in parts]), len(self.inputs)
        for bad in np.flatnonzero(~np.isfinite(to_numpy(scores)).all(axis=1)):
            which = f"inputs[{bad}]" if bad < n else f"background[{bad - n}]"
            if not joined[bad].isfinite().all():
                raise ValueError(f"{which} holds NaN or infinity, which have no gradient.")
            raise ValueError(f"{self.name} returned NaN or infinity for {which}.")
        return joined if self.layer is None else torch.cat([part[0] for part in parts]), scores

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

    def _check_independent(self, alone: Any, together: Any) -> None:
        """Gradients of a whole batch are each row's own only if rows do not affect each other."""
        rounding = 1e-3 if alone.element_size() > 2 and alone.is_cpu else 5e-2
        if (together[0] - alone).abs().max() > rounding * together.abs().max() + 1e-6:
            raise ValueError(
                f"The output of {self.name} for one input is random, or depends on the rest of "
                "the batch, even in evaluation mode. Look for dropout that is always on, batch "
                "normalisation without running statistics, or a recurrent layer without "
                "batch_first=True."
            )
