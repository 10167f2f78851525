"""The default estimator beside shap's and shapiq's, with model rows counted at the model."""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np

import xaikit as xk
from benchmarks.harness import Line, against, clock, geometric_mean, peak_megabytes
from benchmarks.shapley_cases import N_BACKGROUND, cases
from benchmarks.shapley_peers import PEERS

#: Coalitions per feature, each played against every background row.
BUDGETS = (4, 10, 25)
#: A peer that needs longer than this many times our time to reach 1% is not pursued.
PATIENCE = 12


class Metered:
    def __init__(self, predict):
        self.predict, self.rows = predict, 0

    def __call__(self, table):
        self.rows += len(table)
        return self.predict(table)


def ours(predict, rows, background, budget, seed):
    result = xk.shapley(xk.Explainer(predict, background), rows, budget=budget, random_state=seed)
    return result.contributions.to_numpy()


def run(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore")
    chosen = cases()[3:6] if quick else cases()
    yield from _accuracy(chosen, 1 if quick else 3)
    for case in cases():
        if case.name.startswith(("forest", "network, census", "a few")):
            yield _time_to_one_percent(case, 3 if case.name.startswith("forest") else 1)

    yield from _coverage(cases()[2], 10 if quick else 40)

    data = np.random.default_rng(0).normal(size=(20_000, 345))
    ex = xk.Explainer(lambda table: np.tanh(table[:, :5].sum(axis=1)), data)
    peak = peak_megabytes(lambda: xk.shapley(ex, data[:2], random_state=0))
    yield Line("Memory with 20,000 background rows × 345", peak, 1024, "limit", 1, "MB")


def _error(values, truth):
    return float((((values - truth) ** 2).sum(axis=1) / (truth**2).sum(axis=1)).mean())


def _accuracy(chosen, n_rows) -> Iterator[Line]:
    """Relative squared error, as a geometric mean over the budgets that cannot enumerate."""
    everything, wide = [], []
    for case in chosen:
        rows, background = case.split(n_rows)
        truth, n, lines = case.truth(rows, background), rows.shape[1], []
        for budget in (k * n * N_BACKGROUND for k in BUDGETS):
            errors = {}
            for name, estimate in {"xaikit": ours, **PEERS}.items():
                model = Metered(case.predict)
                with contextlib.suppress(ValueError):  # below the peer's least budget
                    errors[name] = _error(estimate(model, rows, background, budget, 0), truth)
                if name == "xaikit":
                    assert model.rows <= n_rows * (budget + 1) + 2 * N_BACKGROUND
                    if errors[name] < 1e-20:
                        break
            else:
                lines.append(against(case.name, errors.pop("xaikit"), errors))
        everything += lines
        wide += lines * (n >= 30)
        yield _pooled(f"Squared error: {case.name}", lines)
    yield _pooled(f"Squared error, all {len(everything)} cases and budgets", everything, 10)
    yield _pooled("Squared error, 30 features or more", wide, 5)
    yield _pooled("Squared error, worst", [max(everything, key=lambda x: x.ours / x.theirs)], 1)


def _pooled(job, lines, target=None) -> Line:
    peers = {line.peer for line in lines}
    mean = [geometric_mean(getattr(line, side) for line in lines) for side in ("ours", "theirs")]
    return Line(job, *mean, peers.pop() if len(peers) == 1 else "best of each", target, "")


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
                error = _error(estimate(case.predict, rows, background, budget, 1), truth)
            taken = (clock() - start) / len(rows)
            if error <= 1e-4 or taken > give_up:
                return taken  # past give_up this is a lower bound, which favours the peer
            budget *= 2

    mine, peers = seconds(ours, np.inf), {}
    for name, estimate in PEERS.items():
        if "ten features" not in name:  # which never gets there
            peers[name] = seconds(estimate, min([PATIENCE * mine, *peers.values()]))
    return against(f"Time per row to 1% error: {case.name}", mine, peers, target)


def _coverage(case, n_seeds) -> Iterator[Line]:
    """How often 95% intervals hold the exact value over 300 rows, all used or a third drawn."""
    data, rows = case.data[:300], case.data[300:304]
    ex, truth = xk.Explainer(case.predict, data), case.truth(rows, data)
    for method in ("leverage", "kernel", "permutation", "strumbelj"):
        for size in (None, N_BACKGROUND):
            options = {"method": method, "background": size, "budget": 8000}
            found = [xk.shapley(ex, rows, random_state=s, **options) for s in range(n_seeds)]
            gaps = np.abs([f.contributions - truth for f in found])
            covered = gaps <= 1.96 * np.array([f.stderr for f in found])
            share = 100 * covered[:, gaps.max(axis=0) > 1e-9].mean()
            which = "sampled" if size else "whole"
            yield Line(f"Coverage, 92–98% wanted: {method}, {which} background", share, unit="%")
