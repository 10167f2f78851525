"""Sections as one HTML file."""

from collections.abc import Sequence
from functools import cache

import jinja2

from xaikit._version import __version__
from xaikit.plots.style import value_text
from xaikit.reporting.analysis import Analysis
from xaikit.reporting.blocks import Section


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("xaikit.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def render(a: Analysis, title: str, notes: Sequence[str], sections: Sequence[Section]) -> str:
    rows = []
    for i, label in a.each_row():
        k = int(a.predictions[i].argmax()) if a.ex.classes else 0
        best = f"{a.ex.outputs[k]} " * (len(a.ex.outputs) > 1)
        rows.append(f"{value_text(label)} ({best}{a.level(a.predictions[i, k], k)})")
    choices = [("row", "Row", rows), ("feature", "Feature", list(map(str, a.features)))]
    if len(a.ex.outputs) > 1:
        choices.append(
            ("output", "Class" if a.ex.classes else "Output", list(map(str, a.ex.outputs)))
        )
    n_rows, n_features = a.ex.data.values.shape
    summary = (
        f"Explains the {a.subject.describe()} from {a.ex.label}, "
        f"against {n_rows:,} rows of {n_features:,} features."
    )
    return _template().render(
        title=title,
        summary=summary,
        notes=notes,
        choices=choices,
        likeliest=a.predictions.argmax(axis=1).tolist() if a.ex.classes else None,
        sections=sections,
        version=__version__,
    )
