"""The default estimator's time to 1% error beside shap's and shapiq's, and its memory."""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np

import xaikit as xk
from benchmarks.harness import Line, against, clock, peak_megabytes
from benchmarks.shapley_cases import N_BACKGROUND, cases
from benchmarks.shapley_peers import PEERS, ours, squared_error

#: A peer that needs longer than this many times our time to reach 1% is not pursued.
PATIENCE = 4


def run(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore")
    targets = {"forest": 3, "network, census": 1, "a few strong": 1}
    for start, target in list(targets.items())[: 1 if quick else None]:
        yield _time_to_one_percent(next(c for c in cases() if c.name.startswith(start)), target)

    data = np.random.default_rng(0).normal(size=(20_000, 345))
    ex = xk.Explainer(lambda table: np.tanh(table[:, :5].sum(axis=1)), data)
    peak = peak_megabytes(lambda: xk.shapley(ex, data[:2], random_state=0))
    yield Line("Memory with 20,000 background rows × 345", peak, 1024, "limit", 1, "MB")


def _time_to_one_percent(case, target) -> Line:
    """Seconds per row at the first budget, on a doubling ladder, whose error is within 1%."""
    rows, background = case.split(3)
    truth = case.truth(rows, background)

    def seconds(estimate, give_up):
        budget = 3 * rows.shape[1] * N_BACKGROUND
        with contextlib.suppress(ValueError):
            estimate(case.predict, rows[:1], background, budget, 0)
        while True:
            start, error = clock(), np.inf
            with contextlib.suppress(ValueError):  # below the peer's least budget
                error = squared_error(estimate(case.predict, rows, background, budget, 1), truth)
            taken = (clock() - start) / len(rows)
            if error <= 1e-4 or taken > give_up:
                return taken  # past give_up this is a lower bound, which favours the peer
            budget *= 2

    mine, peers = seconds(ours, np.inf), {}
    for name, estimate in PEERS.items():
        if "ten features" not in name:  # which never gets there
            peers[name] = seconds(estimate, min([PATIENCE * mine, *peers.values()]))
    if min(peers.values()) > PATIENCE * mine:
        peers = {f"{name}, at least": taken for name, taken in peers.items()}
    return against(f"Time per row to 1% error: {case.name}", mine, peers, target)
