"""Six measures of how far two attributions agree on which features matter.

S. Krishna and others (2022), "The disagreement problem in explainable machine learning".
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import batches

MEASURES = {
    "feature": "feature agreement",
    "rank": "rank agreement",
    "sign": "sign agreement",
    "signed_rank": "signed rank agreement",
    "rank_correlation": "rank correlation",
    "pairwise_rank": "pairwise rank agreement",
}


@dataclass(frozen=True, eq=False)
class Ranking:
    """Features, along the last axis, by the size of their attributions."""

    #: From 0 for the largest, with ties in column order; and ranks in which ties share the mean.
    places: Array
    ranks: Array
    signs: Array

    @classmethod
    def of(cls, phi: Array) -> "Ranking":
        # Rounding error must not order equal attributions, or give a sign to zero.
        largest = np.abs(phi).max(axis=-1, keepdims=True)
        phi = (phi / np.where(largest, largest, 1)).round(10)
        places = np.argsort(np.argsort(-np.abs(phi), kind="stable"))
        return cls(places, rankdata(-np.abs(phi), axis=-1), np.sign(phi))

    def seeds(self, at: Array) -> "Ranking":
        return Ranking(self.places[at], self.ranks[at], self.signs[at])


def agreement(a: Ranking, b: Ranking, k: int) -> Array:
    """The six measures, along a new first axis."""
    shared = (a.places < k) & (b.places < k)
    same_rank, same_sign = shared & (a.places == b.places), shared & (a.signs == b.signs)
    counts = [x.sum(axis=-1) / k for x in (shared, same_rank, same_sign, same_rank & same_sign)]
    d = a.ranks.shape[-1]
    u, v = a.ranks - (d + 1) / 2, b.ranks - (d + 1) / 2
    with np.errstate(invalid="ignore"):
        spearman = (u * v).sum(axis=-1) / np.sqrt((u * u).sum(axis=-1) * (v * v).sum(axis=-1))
        pairwise = _pairs_alike(a, b) / np.float64(d * (d - 1) / 2)
    scores = np.array([*counts, spearman, pairwise])
    return np.where(np.isnan(u + v).any(axis=-1), np.nan, scores)


def _pairs_alike(a: Ranking, b: Ranking) -> Array:
    """How many pairs of features two rankings put in the same order, or both tie."""
    d = a.ranks.shape[-1]
    # Twice a rank is whole, since tied features share the mean of theirs.
    u, v = (np.nan_to_num(2 * x.ranks, nan=1).astype(np.int64).reshape(-1, d) for x in (a, b))
    alike = np.zeros(len(u))
    for part in batches(len(u), 2**20 // d + 1):
        _count_alike(np.sort(u[part] << 32 | v[part]), alike[part])
    return alike.reshape(a.ranks.shape[:-1])


@kernel
def _count_alike(keys: Array, alike: Array) -> None:
    """Each line of ``keys`` is in order, and a key is one rank above another in 32 bits.

    A Fenwick tree counts, by their second rank, the features that lie ahead in the first.
    """
    ahead = np.zeros(2 * keys.shape[1] + 1, np.int64)
    for i in range(len(keys)):
        ahead[:] = 0
        entered = tied = 0
        for j in range(1, keys.shape[1]):
            tied = tied + 1 if keys[i, j] == keys[i, j - 1] else 0
            while keys[i, entered] >> 32 < keys[i, j] >> 32:
                at = keys[i, entered] & 0xFFFFFFFF
                while at < len(ahead):
                    ahead[at] += 1
                    at += at & -at
                entered += 1
            count, at = tied, (keys[i, j] & 0xFFFFFFFF) - 1
            while at:
                count += ahead[at]
                at &= at - 1
            alike[i] += count
