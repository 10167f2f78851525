"""What a route to Shapley values is asked, and what it answers."""

from dataclasses import dataclass, field

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.schema import Table
from xaikit.local.background import Reference
from xaikit.local.players import Players


@dataclass(frozen=True, eq=False)
class Request:
    """Encoded rows to explain. ``run.schema`` knows every level in them and in the background."""

    run: Evaluator
    rows: Table
    players: Players
    reference: Reference
    value_function: str
    n_jobs: int | None


@dataclass(frozen=True, eq=False)
class Answer:
    #: Rows × players × outputs. For interactions, rows × players × players × outputs: a pair's
    #: index is halved between its two cells, and each line sums to the player's Shapley value.
    phi: Array
    #: In the same shape. It includes the error of a sampled background.
    stderr: Array
    #: The worth of nobody, by output, and of everybody, rows × outputs.
    base: Array
    predictions: Array
    #: For provenance: "general", or the structure that was read.
    route: str
    #: From sampling: the fewest background rows that any row's estimate played, if not all;
    #: and running estimates (samples, values, errors) by row position.
    background_rows: int | None = None
    histories: dict[int, tuple[Array, Array, Array]] = field(default_factory=dict)
