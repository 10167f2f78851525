"""A study's finished runs, as a file that only grows.

The first line of JSON says which study it is, and each later line is a run. A line that a kill
cut short is passed over, so the file is valid at every moment.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from xaikit.core.evaluator import Evaluator
from xaikit.core.fingerprint import fingerprint
from xaikit.core.saving import write_atomically
from xaikit.study.definitions import definition
from xaikit.study.design import EXACT, Design, Run
from xaikit.study.running import Outcome
from xaikit.study.sameness import precision_of

FORMAT = 1
#: Rows of the data whose predictions identify a model, beside the explained ones.
N_PREDICTIONS = 500


@contextmanager
def open_checkpoint(
    path: str | os.PathLike[str] | None, design: Design
) -> Iterator[tuple[dict[Run, Outcome], Callable[[Run, Outcome], None]]]:
    """The runs that are finished, and a function that adds one. Failures are left to run again."""
    if path is None:
        yield {}, lambda run, outcome: None
        return
    file, identity = Path(path).expanduser(), _identity(design)
    definitions = {m: definition(method.function) for m, method in enumerate(design.methods)}
    definitions[EXACT] = ""
    if not file.is_file() or not file.stat().st_size:
        header = {"xaikit_checkpoint": FORMAT, "study": identity}
        write_atomically(file, json.dumps(header).encode())
    finished = {}
    with file.open("rb") as lines:
        _check_header(path, lines.readline(), identity, design)
        for run, defined, outcome in filter(None, (_read(line, design) for line in lines)):
            if defined != definitions[run.method]:
                raise _other_study(path, f"the code of {design.methods[run.method].name!r}")
            finished[run] = outcome

    with file.open("ab", buffering=0) as appended:

        def add(run: Run, outcome: Outcome) -> None:
            if not outcome.failure:
                line = {"run": run, "definition": definitions[run.method], **vars(outcome)}
                # The line break comes first, to close whatever a kill left open.
                appended.write(b"\n" + json.dumps(line, default=np.ndarray.tolist).encode())

        yield finished, add


def _identity(design: Design) -> dict[str, Any]:
    explainers, predictions = design.explainers, []
    for ex, table in zip(explainers, design.tables, strict=True):
        some = ex.predictions[:: -(-len(ex.data) // N_PREDICTIONS)]
        predictions += [*some.flat, *ex.predict_encoded(table.schema, table.values).flat]
    return {
        "data or background": [ex.fingerprint for ex in explainers],
        "rows": [fingerprint(table, None, None) for table in design.tables],
        "models": [[ex.label, repr(ex.outputs), ex.scale] for ex in explainers],
        "methods": [[method.name, method.quantity] for method in design.methods],
        "budgets": list(design.budgets),
        "seeds": list(design.seeds),
        "metrics": list(design.metrics),
        "library versions": [Evaluator(ex).provenance("", "", {}).versions for ex in explainers],
        "predictions": list(map(float, predictions)),
    }


def _check_header(path: Any, line: bytes, identity: dict[str, Any], design: Design) -> None:
    try:
        header = json.loads(line)
        version, theirs = int(header["xaikit_checkpoint"]), dict(header["study"])
    except (ValueError, TypeError, LookupError):
        raise ValueError(
            f"{path} is not a study's checkpoint, and was left as it is. Name another file."
        ) from None
    if version > FORMAT:
        raise ValueError(f"{path} is a checkpoint from a newer xaikit. Upgrade xaikit.")
    differ = [key for key in identity if key != "predictions" and theirs.get(key) != identity[key]]
    if differ:
        raise _other_study(path, ", ".join(differ))
    now, then = np.array(identity["predictions"]), np.array(theirs.get("predictions"), dtype=float)
    rounding = precision_of(ex.precision for ex in design.explainers) * np.abs(now).max()
    if now.shape != then.shape or not (np.abs(now - then) <= rounding).all():
        raise _other_study(path, "the model's predictions")


def _other_study(path: Any, what: str) -> ValueError:
    return ValueError(
        f"{path} is the checkpoint of another study, which differs in {what}. "
        "Name another file, or delete that one to start again."
    )


def _read(line: bytes, design: Design) -> tuple[Run, str, Outcome] | None:
    try:
        fields = json.loads(line)
        run, defined = Run(*map(int, fields.pop("run"))), fields.pop("definition")
        for name in ("values", "stderr", "scores"):
            if fields[name] is not None:
                size = len(design.metrics if name == "scores" else design.features)
                fields[name] = np.array(fields[name], float).reshape(size, len(design.outputs))
        known = EXACT <= run.method < len(design.methods)
        return (run, defined, Outcome(**fields)) if known else None
    except (ValueError, TypeError, LookupError, AttributeError):
        return None
