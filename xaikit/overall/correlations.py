"""Rank correlation, the correlation ratio and Cramér's V, with weights and missing values."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import batches


def association_matrix(columns: Iterable[Array], categorical: Array, weights: Array) -> Array:
    """Columns × columns, from 0 to 1. The ``weights`` average one."""
    n_rows, strengths = len(weights), np.zeros((len(categorical), len(categorical)))
    # Each row's place among its column's distinct values; −1 for a missing number.
    places = np.full((len(categorical), n_rows), -1, np.int32)
    for own, codes, is_label in zip(places, columns, categorical, strict=True):
        if is_label:
            own[:] = pd.factorize(codes, use_na_sentinel=False)[0]
        else:
            own[~np.isnan(codes)] = np.unique(codes[~np.isnan(codes)], return_inverse=True)[1]
    numbers, labels = np.flatnonzero(~categorical), np.flatnonzero(categorical)
    ranks = np.zeros((len(numbers), n_rows))
    for ranked, j in zip(ranks, numbers.tolist(), strict=True):
        shares = np.bincount(places[j] + 1, weights)[1:]
        _to_ranks(shares, shares.sum())
        ranked[:] = np.append(shares, 0)[places[j]]
    strengths[np.ix_(numbers, numbers)] = _correlations(ranks, weights)
    # Where values are missing, each pair ranks anew the rows that have both.
    gaps = places.min(axis=1) < 0
    for i in np.flatnonzero(gaps).tolist():
        others = numbers[(numbers > i) | ~gaps[numbers]]
        strengths[i, others] = strengths[others, i] = _spearman(places, i, others, weights)
    for i in labels.tolist():
        found = _correlation_ratios(places, i, numbers, ranks, weights)
        strengths[i, numbers] = strengths[numbers, i] = found
    for i, j in itertools.combinations(labels.tolist(), 2):
        strengths[i, j] = strengths[j, i] = _cramers_v(places[i], places[j], weights)
    np.fill_diagonal(strengths, 1)
    return np.asarray(np.nan_to_num(np.abs(strengths), posinf=0).clip(0, 1))


def _correlations(ranks: Array, weights: Array) -> Array:
    """Of centred ranks. Each product takes few enough rows to end within a moment."""
    products = np.zeros((len(ranks), len(ranks)))
    for part in batches(len(weights), max(256, 2**32 // (products.size + 1))):
        scaled = ranks[:, part] * np.sqrt(weights[part])
        products += scaled @ scaled.T
    sizes = np.sqrt(products.diagonal())
    sizes[sizes == 0] = np.inf
    return np.asarray(products / np.outer(sizes, sizes))


@kernel
def _spearman(places: Array, i: int, others: Array, weights: Array) -> Array:
    """Column ``i`` with each of the others, over the rows that have both."""
    found, rows = np.zeros(len(others)), np.flatnonzero(places[i] >= 0)
    first, second = np.empty(len(weights)), np.empty(len(weights))
    for k in range(len(others)):
        a, b = places[i], places[others[k]]
        first[:], second[:], total = 0.0, 0.0, 0.0
        for row in rows:
            if b[row] >= 0:
                first[a[row]] += weights[row]
                second[b[row]] += weights[row]
                total += weights[row]
        squares, product = _to_ranks(first, total) * _to_ranks(second, total), 0.0
        for row in rows:
            if b[row] >= 0:
                product += weights[row] * first[a[row]] * second[b[row]]
        found[k] = product / np.sqrt(squares)
    return found


@kernel
def _to_ranks(shares: Array, total: float) -> float:
    """Turn the weight of each value into its centred mid-rank; returns their sum of squares."""
    below, squares = -total / 2, 0.0
    for k in range(len(shares)):
        share = shares[k]
        shares[k], below = below + share / 2, below + share
        squares += share * shares[k] ** 2
    return squares


@kernel
def _correlation_ratios(
    places: Array, i: int, numbers: Array, ranks: Array, weights: Array
) -> Array:
    """Kelley's ε of each number's centred ranks, among the levels of column ``i``."""
    found, level = np.zeros(len(numbers)), places[i]
    totals, sums = np.empty(level.max() + 1), np.empty(level.max() + 1)
    for k in range(len(numbers)):
        totals[:], sums[:], n, squares = 0.0, 0.0, 0, 0.0
        for row in range(len(weights)):
            if places[numbers[k], row] >= 0:
                totals[level[row]] += weights[row]
                sums[level[row]] += weights[row] * ranks[k, row]
                n, squares = n + 1, squares + weights[row] * ranks[k, row] ** 2
        n_levels, between = 0, 0.0
        for own in range(len(totals)):
            if totals[own] > 0:
                n_levels, between = n_levels + 1, between + sums[own] ** 2 / totals[own]
        if n_levels < n and squares > 0:
            found[k] = np.sqrt(max(0.0, 1 - (1 - between / squares) * (n - 1) / (n - n_levels)))
    return found


def _cramers_v(a: Array, b: Array, weights: Array) -> float:
    n, r, c = len(a), int(a.max()) + 1, int(b.max()) + 1
    if max(r, c) == n or min(r, c) == 1:
        return 0.0
    which = a.astype(np.intp) * c + b
    # Two identifiers need no table of their product, but only of the cells that occur.
    which, cells = pd.factorize(which) if r * c > n else (which, np.arange(r * c))
    expected = np.bincount(a, weights)[cells // c] * np.bincount(b, weights)[cells % c]
    phi2 = (np.bincount(which, weights, len(cells)) ** 2 / expected).sum() - 1
    phi2 -= (r - 1) * (c - 1) / (n - 1)
    return float(np.sqrt(max(0, phi2) / min(k - 1 - (k - 1) ** 2 / (n - 1) for k in (r, c))))
