"""Which of a model's many outputs to explain, and what to call them."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, plain
from xaikit.core.outputs import output_position


def class_names(classes: Any) -> tuple[Hashable, ...] | None:
    """From a list or ``{position: name}``. Names that repeat, as ImageNet's do, are numbered."""
    if classes is None:
        return None
    if isinstance(classes, Mapping) and set(classes) == set(range(len(classes))):
        classes = [classes[k] for k in range(len(classes))]
    if isinstance(classes, Mapping) or not pd.api.types.is_list_like(classes, allow_sets=False):
        raise ValueError(f"classes must be a list of labels in order, not {classes!r:.60}.")
    names = [plain(name) for name in classes]
    counts = Counter(names)
    return tuple(f"{name} ({k})" if counts[name] > 1 else name for k, name in enumerate(names))


def chosen_outputs(names: Sequence[Hashable], scores: Array, output: Any, top: Any) -> Array | None:
    """Rows × positions of the outputs asked for, by name or by rank; None if neither is given."""
    if top is not None:
        if output is not None:
            raise ValueError("Pass output= or top=, not both.")
        return np.argsort(-scores, axis=1, kind="stable")[:, : check_count("top", top)]
    if output is None:
        return None
    several = pd.api.types.is_list_like(output) and not (
        isinstance(output, tuple) and output in names
    )
    wanted = dict.fromkeys(output if several else [output])
    if not wanted:
        raise ValueError("output is an empty list. Name at least one.")
    return np.tile([output_position(name, names) for name in wanted], (len(scores), 1))
