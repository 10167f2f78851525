"""Results on standard output and in files, whose endings say what they hold."""

import io
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

import xaikit as xk
from xaikit.cli.command import say
from xaikit.core.saving import write_atomically
from xaikit.study.export import to_csv, to_latex, to_markdown

IMAGES = (".png", ".svg", ".pdf")
FORMATS = (".json", ".csv", ".xlsx", ".md", ".tex", *IMAGES)


def check_paths(
    paths: Iterable[Path], inputs: Iterable[Path | None], formats: Collection[str] = FORMATS
) -> None:
    """Refuse, before any long work, what could not be written or would destroy an input."""
    read = [path for path in inputs if path is not None]
    for path in paths:
        if path.suffix.lower() not in formats:
            raise ValueError(f"Cannot write {path}: its name must end in {', '.join(formats)}.")
        if not path.expanduser().parent.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if any(_same_file(path, other) for other in read):
            raise ValueError(f"Cannot write {path}: this command reads it. Choose another name.")


def _same_file(a: Path, b: Path) -> bool:
    a, b = a.expanduser(), b.expanduser()
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def emit(
    result: Any,
    form: str,
    paths: Sequence[Path],
    *,
    table: pd.DataFrame | None = None,
    kind: str | None = None,
) -> None:
    """Print the result, and write each file. A study's ``table`` stands in for its ``to_frame()``.

    Every file is made before any is written, so a plot that fails replaces nothing.
    """
    contents = [_content(result, path.suffix.lower(), table, kind) for path in paths]
    for path, content in zip(paths, contents, strict=True):
        write_atomically(path, content)
        say(f"Wrote {path}")
    if form == "table":
        click.echo(_shown(result, table))
    else:
        click.echo(_content(result, f".{form}", table, kind), nl=form == "json")


def _shown(result: Any, table: pd.DataFrame | None) -> str:
    if table is not None and not table.equals(result.errors()):
        return str(table.to_string(index=False, float_format="{:.4g}".format))
    text = repr(result).replace("need y and scale='response'", "need --target and --scale response")
    if result.provenance.function == "lime":
        cautions = filter(None, result.diagnostics().cautions.unique()[:3])
        text = text.replace("see .diagnostics()", "; ".join(cautions))
    return text


def _content(result: Any, suffix: str, table: pd.DataFrame | None, kind: str | None) -> bytes:
    if suffix in IMAGES:
        return _image(result, suffix, kind)
    if suffix in (".json", ".xlsx"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"result{suffix}"
            result.save(path) if suffix == ".json" else xk.to_excel(result, path)
            return path.read_bytes()
    writer = {".csv": to_csv, ".md": to_markdown, ".tex": to_latex}[suffix]
    return writer(result.to_frame() if table is None else table).encode()


def _image(result: Any, suffix: str, kind: str | None) -> bytes:
    import matplotlib  # slow to load, and most runs draw nothing

    matplotlib.use("agg")
    try:
        drawn = result.plot() if kind is None else result.plot(kind=kind)
    except TypeError as error:
        if "'kind'" not in str(error):
            raise
        raise ValueError("This result has only one plot. Leave out --plot.") from None
    content = io.BytesIO()
    drawn.figure.savefig(content, format=suffix[1:], dpi=150)
    return content.getvalue()
