"""How a method joins the contract suite: a `METHODS` list in a `cases_*.py` file beside this."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Method:
    name: str
    #: `call(ex, rows, **options)` returns a result. Whole-model methods ignore `rows`.
    call: Callable
    seeded: bool = False
    parallel: bool = True
    #: Whether a row's lines in the frame stay the same when later rows are left out.
    per_row: bool = True
    #: Whether it takes an explainer with several outputs.
    several_outputs: bool = True
    #: Whether its numbers stay the same when a feature changes units.
    unit_free: bool = True


def all_methods():
    files = sorted(Path(__file__).parent.glob("cases_*.py"))
    modules = (importlib.import_module(f"tests.contract.{file.stem}") for file in files)
    return [method for module in modules for method in module.METHODS]
