"""Faithfulness and robustness of one row's attributions, each as its source defines it.

V. Petsiuk, A. Das and K. Saenko (2018), "RISE": deletion and insertion.
C. Agarwal and others (2022), "OpenXAI": the prediction gaps.
C.-K. Yeh and others (2019), "On the (in)fidelity and sensitivity of explanations".
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.schema import same_cells
from xaikit.local.background import Reference
from xaikit.study.perturbations import Perturber

BACKGROUND_ROWS, SAMPLES, SIGMA = 100, 100, 0.1
INFIDELITY_SAMPLES = 1000
RADIUS, NEARBY_ROWS = 0.05, 10
#: The most that one row's measure may hold, and how much of that is worked on at once.
MAX_CELLS, _CELLS = 10**8, 2**22


@dataclass(frozen=True, eq=False)
class Case:
    """An encoded row, with its predictions and its attributions (features × outputs)."""

    run: Evaluator
    row: Array
    prediction: Array
    phi: Array
    rng: np.random.Generator

    def gaps(self, changed: Array, donors: Array) -> Array:
        """Steps × donors × outputs of f(x) − f(x′), where x′ takes some of a donor's cells.

        ``changed`` says which, as steps × outputs × features. Outputs share masks that are alike.
        """
        n_steps, n_outputs, d = changed.shape
        changed = changed.reshape(-1, d)
        keys = np.ascontiguousarray(np.packbits(changed, axis=1))
        _, first, which = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), True, True)
        masks, which = changed[first], which.reshape(n_steps, 1, n_outputs)
        gaps, summing = np.empty((n_steps, len(donors), n_outputs)), masks.astype(np.float32)
        for part in batches(len(donors), _CELLS // max(len(masks) * n_outputs, d) + 1):
            # A mask that changes nothing is common where most cells are labels, and needs no model.
            alters = summing @ ~same_cells(donors[part], self.row[None]).T > 0
            build = partial(self._mixed, masks, donors[part], np.nonzero(alters))
            found = np.zeros((*alters.shape, n_outputs))
            found[alters] = self.prediction - self.run.predict_built(int(alters.sum()), build)
            gaps[:, part] = np.take_along_axis(found, which, axis=0)
        return gaps

    def _mixed(self, changed: Array, donors: Array, pairs: Any, at: slice) -> Array:
        mask, donor = pairs
        rows = donors.take(donor[at], axis=0)
        np.copyto(rows, self.row, where=~changed[mask[at]])
        return np.asarray(rows)


@dataclass(frozen=True, eq=False)
class Measured:
    """By output: the score, its standard error, and any curve (points × outputs) behind it."""

    score: Array
    stderr: Array
    curve: Array | None = None


def check_size(ex: Explainer, n: int, what: str) -> None:
    """Each of ``n`` rows has a cell, or a point on a curve, for each feature and output."""
    d, n_outputs = len(ex.features), len(ex.outputs)
    if n * d * n_outputs > MAX_CELLS:
        raise ValueError(
            f"{n:,} rows × {d:,} features × {n_outputs:,} outputs pass the limit of "
            f"{MAX_CELLS:,} for measuring one row. Use a smaller {what}=, or one output=."
        )


def removal(case: Case, reference: Reference, inserting: bool) -> Measured:
    """The area under the mean prediction, as features go or come from the highest value down."""
    d, n = len(case.row), len(reference.table)
    check_size(case.run.ex, max(n, d), "background")
    first = _ranks(case.phi.T) < np.arange(d + 1)[:, None, None]
    curves = case.prediction - case.gaps(first ^ inserting, reference.table.values)
    areas = np.trapezoid(curves, dx=1 / d, axis=0)
    stderr = np.sqrt((1 - reference.fraction) / max(n - 1, 1)) * areas.std(axis=0)
    return Measured(reference.weights @ areas, stderr, reference.weights @ curves)


def prediction_gap(
    case: Case, important: bool, k: int | None = None, sigma: float = SIGMA, samples: int = SAMPLES
) -> Measured:
    """The mean |f(x) − f(x′)| with noise on the top k features only, or on all the others."""
    counts = top_counts(len(case.row), k)
    check_size(case.run.ex, max(samples, len(counts)), "samples")
    noisy = Perturber.of(case.run.ex).noisy(case.row, sigma, samples, case.rng)
    top = _ranks(np.abs(case.phi.T)) < counts[:, None, None]
    gaps = np.abs(case.gaps(top == important, noisy))
    areas = gaps[0] if len(counts) == 1 else np.trapezoid(gaps, axis=0) / (len(counts) - 1)
    return Measured(areas.mean(axis=0), _stderr(areas), gaps.mean(axis=1))


def top_counts(n_features: int, k: int | None) -> Array:
    """One k, or by default all up to a quarter of the features."""
    return np.arange(1, math.ceil(n_features / 4) + 1) if k is None else np.array([k])


def infidelity(
    case: Case,
    perturbation: str = "removal",
    rescale: bool = True,
    sigma: float = SIGMA,
    samples: int = INFIDELITY_SAMPLES,
) -> Measured:
    """E[(Iᵀφ − (f(x) − f(x′)))²], where I is what x′ takes away from x."""
    ex, row, rng = case.run.ex, case.row, case.rng
    check_size(ex, samples, "samples")
    if perturbation == "removal":
        weights = None if ex.sample_weight is None else ex.sample_weight / ex.sample_weight.sum()
        donors = ex.data.values[rng.choice(len(ex.data), samples, p=weights)]
        taken = rng.random(donors.shape) < 0.5
        altered = np.where(taken, donors, row)
    else:
        perturber = Perturber.of(ex)
        altered = perturber.noisy(row, sigma, samples, rng)
        with np.errstate(invalid="ignore"):
            taken = np.where(perturber.moves(row), row - altered, ~same_cells(altered, row[None]))
    claimed, real = taken @ case.phi, case.prediction - case.run.predict(altered, scratch=True)
    if rescale:
        # No negative factor: it would forgive an explanation that has every sign wrong.
        claimed = claimed / np.abs(claimed).max(axis=0, initial=1e-300)  # squares could overflow
        size = (claimed**2).sum(axis=0)
        claimed = claimed * np.maximum((claimed * real).sum(axis=0), 0) / np.where(size, size, 1)
    squares = (claimed - real) ** 2
    return Measured(squares.mean(axis=0), _stderr(squares))


def max_sensitivity(
    case: Case, explain: Callable[[Any], Array], radius: float = RADIUS, samples: int = NEARBY_ROWS
) -> Measured:
    """The largest ‖φ(x′) − φ(x)‖ / ‖φ(x)‖ among nearby rows x′. NaN if the row has none."""
    check_size(case.run.ex, samples, "samples")
    nearby = Perturber.of(case.run.ex).nearby(case.row, radius, samples, case.rng)
    nearby = nearby[~same_cells(nearby, case.row[None]).all(axis=1)]
    unknown = np.full(case.phi.shape[1], np.nan)
    if not len(nearby):
        return Measured(unknown, unknown)
    moved = np.array([explain(case.run.schema.frame(row[None])) for row in nearby])
    largest = np.linalg.norm(moved - case.phi, axis=1).max(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return Measured(np.where(largest, largest / np.linalg.norm(case.phi, axis=0), 0), unknown)


def _ranks(values: Array) -> Array:
    """0 for the highest of each line. Ties keep the order of the columns."""
    return np.argsort(np.argsort(-values, kind="stable"))


def _stderr(samples: Array) -> Array:
    return np.asarray(samples.std(axis=0, ddof=1) / math.sqrt(len(samples)))
