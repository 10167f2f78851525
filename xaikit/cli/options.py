"""The arguments and options that several commands share, and the reading of what they name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xaikit.cli.command import done_loading, say

if TYPE_CHECKING:
    from xaikit.cli.inputs.problem import Files
    from xaikit.cli.inputs.sheets import Spelling

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
Decorator = Callable[[Any], Any]

FILES_HELP = """

    MODEL is a skops, joblib, pickle, XGBoost, LightGBM, CatBoost or RDS file. Opening a joblib,
    pickle or RDS file can run any code in it, so open only files that you trust. DATA is a CSV,
    TSV, Parquet, Excel or RDS table."""


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _split(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """One use of the option is a list with commas. Repeating it lets an item hold a comma."""
    items = given[0].split(",") if len(given) == 1 else given
    return tuple(item.strip() for item in items)


def listed(*names: str, metavar: str, help: str) -> Decorator:
    return click.option(*names, metavar=metavar, multiple=True, callback=_split, help=help)


def _separator(ctx: click.Context, option: click.Parameter, given: str | None) -> str | None:
    sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if sep is not None and len(sep) != 1:
        raise click.BadParameter("it must be one character, 'tab' or 'space'.")
    return sep


def _mark(ctx: click.Context, option: click.Parameter, given: str | None) -> str | None:
    return {"point": ".", "comma": ","}.get(given or "")


def rows(default: str) -> Decorator:
    words = f"Row numbers from 1, such as 3,7,10-12, or 'all'.  [default: {default}]"
    return click.option("-r", "--rows", metavar="ROWS", multiple=True, help=words)


outputs = click.option(
    "-o",
    "--output",
    "paths",
    type=NEW_FILE,
    multiple=True,
    help="Also write a file: .json, .csv, .xlsx, .md, .tex, .png, .svg or .pdf. May be repeated.",
)
seed = click.option("--seed", type=click.IntRange(0), metavar="N", help="Fixes every random draw.")
jobs = click.option(
    "-j", "--jobs", type=int, metavar="N", help="Worker processes; -1 for one on each core."
)
printed = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="What goes to standard output.  [default: table]",
)
files = together(click.argument("model", type=FILE), click.argument("data", type=FILE))
target = click.option("-t", "--target", metavar="COLUMN", help="The column of observed values.")
spelling = together(
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--sep", metavar="CHAR", callback=_separator, help="The field separator."),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), callback=_mark, help="The decimal mark."
    ),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, if it is not UTF-8."),
)
reading = together(
    click.option("--id", "id_column", metavar="COLUMN", help="Name the rows by this column."),
    click.option("--class", "explained_class", metavar="LABEL", help="The class to explain."),
    click.option(
        "--scale",
        type=click.Choice(["response", "link"]),
        help="Explain the prediction (the default), or the model's margin.",
    ),
    click.option("--weights", metavar="COLUMN", help="The column of row weights."),
    listed("--features", metavar="A,B", help="Its columns in order, if the model has no names."),
    listed("--classes", metavar="A,B", help="Its classes in order, if the model has no labels."),
    click.option(
        "--task",
        type=click.Choice(["regression", "classification"]),
        metavar="TASK",
        help="regression or classification, if the model does not say.",
    ),
    click.option("--predict", metavar="HOW", help="A method's name, or for an R model R code."),
    listed("--trust", metavar="TYPE", help="A type that a skops file may hold."),
    listed(
        "--text", metavar="A,B", help="Columns that hold labels, though they look like numbers."
    ),
    listed("--missing", metavar="WORDS", help="More marks of a missing value, such as ?,-999."),
    click.option("--new-labels", is_flag=True, help="Accept labels that the model has not seen."),
    spelling,
)


def spelling_of(options: dict[str, Any]) -> Spelling:
    from xaikit.cli.inputs.sheets import Spelling

    return Spelling(
        **{f.name: options[f.name] for f in dataclasses.fields(Spelling) if f.name in options}
    )


def read(options: dict[str, Any]) -> Files:
    """The model and the data that a command's options name. Notes on the reading are shown."""
    from xaikit.cli.inputs.problem import Source, read_files

    names = [field.name for field in dataclasses.fields(Source)]
    given = {name: options[name] for name in names if options.get(name) is not None}
    found = read_files(Source(**given, spelling=spelling_of(options)))
    done_loading()
    for note in found.notes:
        say(note)
    return found
