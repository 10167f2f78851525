"""What a reader returns."""

from dataclasses import dataclass

from xaikit.trees.coding import Coding
from xaikit.trees.ensemble import Ensemble
from xaikit.trees.links import Link


@dataclass(frozen=True, eq=False)
class Parts:
    """A model as ``link(ensemble(coding(rows)))``. Without a link, it is a sum of trees."""

    coding: Coding
    ensemble: Ensemble
    link: Link | None
    #: Whether that sum is a probability.
    shares: bool = False
