"""The game of one text or image: its parts are the players, and the others are hidden."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any, ClassVar

import numpy as np

from xaikit.core.checks import Array, check_count, check_positive
from xaikit.core.evaluator import batches
from xaikit.core.progress import Progress
from xaikit.core.provenance import Omitted, Provenance
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.workers import in_order, n_workers
from xaikit.games.draws import Draws
from xaikit.games.game import Game
from xaikit.games.surrogate import (
    check_kernel,
    check_surrogate,
    fit_surrogate,
    is_tree,
    kernel_weights,
)
from xaikit.unstructured.results import Parts, PartSurrogate, PartValues
from xaikit.unstructured.scoring import Scorer

#: At these limits, LIME's matrix of products and its design take some gigabytes.
MAX_PLAYERS, MAX_CELLS = 5000, 10**8


class PartGame(Game):
    """A :class:`~xaikit.Game` whose worth is a model's output when only some parts are shown."""

    #: The public function, and the lime package's samples and terms for this kind of data.
    _function: ClassVar[str]
    _lime_budget: ClassVar[int]
    _lime_terms: ClassVar[int | None]

    def __init__(
        self,
        parts: Parts,
        scorer: Scorer,
        arguments: dict[str, Any],
        *,
        budget: int,
        batch_size: int,
        n_jobs: int | None,
        progress: bool | None,
    ) -> None:
        if len(parts.names) > MAX_PLAYERS:
            raise ValueError(
                f"There are {len(parts.names):,} parts, and the limit is {MAX_PLAYERS:,}. Use "
                "larger ones, such as split='sentences' or fewer segments."
            )
        super().__init__(parts.names, self._score, vectorized=True, outputs=scorer.subject.outputs)
        n_workers(n_jobs)
        self.parts, self.enumerates = parts, budget
        self._scorer, self._arguments = scorer, arguments
        self._per_call, self._n_jobs = check_count("batch_size", batch_size), n_jobs
        self._progress = Progress(progress)
        self._model_rows, self._route = 0, "general"

    def render(self, coalitions: Array) -> Any:
        """What the model is given, for a boolean array of coalitions × players."""
        raise NotImplementedError

    def _draw(self, n_samples: int, rng: np.random.Generator) -> Array:
        """LIME's samples × players, true where a part is shown."""
        raise NotImplementedError

    def shapley(
        self,
        *,
        method: str = "auto",
        fractions: bool = False,
        budget: int | None = None,
        tolerance: float | None = None,
        allocation: str = "equal",
        draws: Draws | None = None,
        random_state: Any = None,
    ) -> PartValues:
        """Each part's share of the prediction, beyond the prediction with all parts hidden.

        ``auto`` enumerates if that fits ``budget``, a number of altered texts or images, and
        else samples. The options are those of :meth:`xaikit.Game.shapley`.
        """
        if budget is None and draws is None and method != "exact" and not fractions:
            budget = self.enumerates
        with self._progress.showing(budget):
            values = super().shapley(
                method=method,
                fractions=fractions,
                budget=budget,
                tolerance=tolerance,
                allocation=allocation,
                draws=draws,
                random_state=random_state,
            )
        found = {field.name: getattr(values, field.name) for field in fields(values)}
        provenance = self._recorded(replace(values.provenance, function="shapley"))
        found |= {"subject": self._scorer.subject, "provenance": provenance}
        return PartValues(**found, parts=self.parts)

    def lime(
        self,
        *,
        n_features: int | str | None = "auto",
        budget: int | None = None,
        selection: str = "auto",
        surrogate: Any = "ridge",
        kernel: Any = "gaussian",
        width: float = 0.25,
        draws: Any = None,
        random_state: Any = None,
    ) -> PartSurrogate:
        """A linear model of the output in which parts are shown (Ribeiro et al. 2016).

        Parameters
        ----------
        n_features
            The most parts in the surrogate; None for all. By default ten words, or all segments.
        budget
            The samples, of which the original is the first: by default 5,000 texts or 1,000
            images. A sample that repeats is predicted once.
        selection, surrogate, kernel
            As in :func:`xaikit.lime`, except that the surrogate must be linear.
        width
            The kernel's width, in cosine distance: 1 − √(share of parts shown).
        draws
            Samples × players to use instead of drawing them, true where a part is shown.
        """
        n = len(self.players)
        limit: Any = self._lime_terms if n_features == "auto" else n_features
        check_surrogate(surrogate, selection, limit)
        check_kernel(kernel)
        width = check_positive("width", width)
        if is_tree(surrogate):
            raise ValueError("Words and segments take a linear surrogate, not a tree.")
        seed = None
        if draws is None:
            budget = check_count("budget", self._lime_budget if budget is None else budget, 3)
            _check_size(budget, n)
            seed = resolve_seed(random_state)
            shown = np.vstack([np.ones(n, bool), self._draw(budget - 1, generator(seed, 0, 0))])
        elif budget is not None:
            raise ValueError("draws= fixes the samples: leave out budget.")
        else:
            shown = self._coalitions(draws)
            _check_size(check_count("The number of draws", len(shown), 3), n)

        weights = kernel_weights(kernel, 1 - np.sqrt(shown.mean(axis=1)), width)
        before = self._model_rows
        with self._progress.showing(len(shown)):
            targets = self.play(shown)
        options: dict[str, Any] = {"n_features": limit, "selection": selection}
        fit = fit_surrogate(shown, targets, weights, surrogate=surrogate, **options)
        options |= {"budget": budget, "kernel": kernel, "width": width}
        options["surrogate"] = surrogate if isinstance(surrogate, str) else Omitted(repr(surrogate))
        options["draws"] = None if draws is None else shown
        played = self._model_rows - before
        made = Provenance("lime", "lime", "LIME weights", options, seed, model_rows=played)
        return PartSurrogate(
            subject=self._scorer.subject,
            provenance=self._recorded(made),
            parts=self.parts,
            coefficients=fit.coefficients,
            coefficient_stderr=fit.stderr,
            selected=fit.selected,
            intercepts=fit.intercept,
            r2_values=fit.r2,
            shrinkages=fit.shrinkage,
            predictions=self._scorer.prediction.copy(),
            effective_samples=fit.effective_samples,
        )

    def _coalitions(self, given: Any) -> Array:
        array, n = np.asarray(given), len(self.players)
        binary = array.dtype == bool or np.isin(array, (0, 1)).all()
        if array.ndim != 2 or array.shape[1] != n or not binary:
            raise ValueError(
                f"Coalitions must be an array of true and false with {n} columns, one for each "
                f"player; this has shape {array.shape} and type {array.dtype}."
            )
        return np.ascontiguousarray(array, bool)

    def _score(self, coalitions: Array) -> Array:
        """The worths. The model sees each distinct coalition once, and never the whole again."""
        coalitions = self._coalitions(coalitions)
        packed = np.packbits(coalitions, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        worths = np.tile(self._scorer.prediction, (len(first), 1))
        altered = np.flatnonzero(~coalitions[first].all(axis=1))
        if len(altered):
            worths[altered] = self._predict(coalitions[first[altered]])
        self._model_rows += len(altered)
        return worths[inverse]

    def _predict(self, coalitions: Array) -> Array:
        tasks = [coalitions[batch] for batch in batches(len(coalitions), self._per_call)]
        scores = []
        for answer in in_order(self._predict_batch, tasks, self._n_jobs):
            scores.append(answer)
            self._progress.advance(len(answer))
        return np.concatenate(scores)

    def _predict_batch(self, coalitions: Array) -> Array:
        return self._scorer(self.render(coalitions))

    def _recorded(self, provenance: Provenance) -> Provenance:
        return replace(
            provenance,
            function=f"{self._function}.{provenance.function}",
            arguments={**self._arguments, **provenance.arguments},
            route=self._route,
            versions=self._scorer.versions,
            fingerprint=self.parts.fingerprint(),
            probes=(tuple(self._scorer.prediction.tolist()),),
        )


def _check_size(n_samples: int, n_terms: int) -> None:
    if n_samples * n_terms > MAX_CELLS:
        raise ValueError(
            f"{n_samples:,} samples of {n_terms:,} parts are too many: LIME takes up to "
            f"{MAX_CELLS:,} samples × parts. Use a smaller budget."
        )
