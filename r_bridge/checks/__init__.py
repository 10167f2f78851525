"""The comparisons that ``cross_validate`` runs, in the order of its table."""

from r_bridge.checks import (
    break_down,
    effects,
    importance,
    interactions,
    lime,
    neighbors,
    profiles,
    shapley,
)

CHECKS = (
    *profiles.CHECKS,
    *neighbors.CHECKS,
    *shapley.CHECKS,
    *lime.CHECKS,
    *break_down.CHECKS,
    *effects.CHECKS,
    *importance.CHECKS,
    *interactions.CHECKS,
)
