"""The comparisons that ``cross_validate`` runs, in the order of its table."""

from r_bridge.checks import (
    neighbors,
    profiles,
    shapley,
)

CHECKS = (
    *profiles.CHECKS,
    *neighbors.CHECKS,
    *shapley.CHECKS,
)
