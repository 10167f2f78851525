"""`xaikit report` and `xaikit explain`."""

import sys
from pathlib import Path
from typing import Any

import click

import xaikit as xk
from xaikit.cli import options
from xaikit.cli.command import FAILED, Command, in_options, say

#: Each is the function of the same name, with underscores.
FOR_ROWS = (
    "shapley", "shapley-interactions", "break-down", "lime", "ceteris-paribus", "local-fidelity",
    "neighbors", "counterfactual",
)  # fmt: skip
FOR_MODEL = (
    "performance", "most-confused", "permutation-importance", "partial-dependence",
    "accumulated-effects", "observed-effects", "interaction-strength", "surrogate-tree",
)  # fmt: skip
TELLING = "the highest, median and lowest prediction"


@click.command(
    cls=Command,
    help="Write one page on the model and some rows, which works offline." + options.FILES_HELP,
    short_help="Write an HTML report on a model and some rows.",
    epilog="""
    xaikit report forest.joblib loans.csv --target risk -o report.html
    xaikit report model.rds loans.xlsx -t risk --rows 3,17 --class bad --no-r
    xaikit report model.json houses.parquet -t price --goal 300000: --fixed year
    """,
)
@options.files
@options.target
@options.rows(TELLING)
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    default="report.html",
    show_default=True,
    help="The page.",
)
@click.option("--title", help="The page's heading.")
@click.option("--goal", metavar="CLASS|LOW:HIGH", help="What counterfactuals should reach.")
@options.listed("--fixed", metavar="A,B", help="Features that counterfactuals must not change.")
@click.option(
    "--max-features",
    type=click.IntRange(1),
    metavar="N",
    default=20,
    show_default=True,
    help="How many features get curves.",
)
@click.option("--no-r", is_flag=True, help="Leave out the comparison with R.")
@options.seed
@options.jobs
@options.reading
def report(output: Path, rows: tuple[str, ...], **given: Any) -> None:
    from xaikit.cli.settings import read_features, read_goal
    from xaikit.cli.writing import check_paths

    check_paths([output], [given["model"], given["data"]], (".html", ".htm"))
    files = options.read(given)
    made = xk.report(
        files.ex,
        files.rows(rows) if rows else None,
        title=given["title"],
        notes=[f"Model: {given['model'].name}. Data: {given['data'].name}.", *files.notes],
        target=None if given["goal"] is None else read_goal(given["goal"], files.ex),
        fixed=read_features(given["fixed"], files.ex) or None,
        max_features=given["max_features"],
        r=not given["no_r"],
        random_state=given["seed"],
        n_jobs=given["jobs"],
        on_section=lambda title: say(f"{title} …"),
    )
    made.save(output)
    for name, reason in made.skipped.items():
        if name != "r" or not given["no_r"]:
            say(f"Not computed, {name}: {in_options(reason)}")
    click.echo(output)
    if "r" in made.results and (made.results["r"].to_frame().status == "fail").any():
        say("The numbers differ from R's. The page says which.")
        sys.exit(FAILED)


@click.command(
    cls=Command,
    help=f"""Run one method, and print its result.

    \b
    For rows:  {", ".join(FOR_ROWS[:4])},
               {", ".join(FOR_ROWS[4:])}
    For the model:
               {", ".join(FOR_MODEL[:3])},
               {", ".join(FOR_MODEL[3:6])},
               {", ".join(FOR_MODEL[6:])}"""
    + options.FILES_HELP,
    short_help="Run one method, to a table, JSON, CSV, Excel or an image.",
    epilog="""
    xaikit explain forest.joblib loans.csv --rows 7 -o waterfall.png
    xaikit explain forest.joblib loans.csv -r 1-50 --set background=200 -o shapley.json
    xaikit explain forest.joblib loans.csv -m lime -r 7 --seed 0 --format csv
    xaikit explain forest.joblib loans.csv -m partial-dependence --set features=age,amount
    xaikit explain forest.joblib loans.csv -m most-confused -t risk -o errors.xlsx
    """,
)
@options.files
@click.option(
    "-m",
    "--method",
    type=click.Choice(FOR_ROWS + FOR_MODEL),
    default="shapley",
    metavar="NAME",
    help="One of the methods above.  [default: shapley]",
)
@options.target
@options.rows("1")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    help="An argument of the method's function, as a word, a list A,B or JSON. May be repeated.",
)
@options.outputs
@options.printed
@click.option("--plot", "kind", metavar="KIND", help="The kind of plot, such as force or beeswarm.")
@options.seed
@options.jobs
@options.reading
def explain(method: str, rows: tuple[str, ...], paths: tuple[Path, ...], **given: Any) -> None:
    from xaikit.cli.settings import arguments_of, read_arguments
    from xaikit.cli.writing import check_paths, emit

    check_paths(paths, [given["model"], given["data"]])
    if rows and method in FOR_MODEL:
        raise ValueError(f"{method} describes the whole model. Leave out --rows.")
    function = getattr(xk, method.replace("-", "_"))
    typed = arguments_of(function, given["settings"])
    files = options.read(given)
    shared = {"random_state": given["seed"], "n_jobs": given["jobs"]}
    arguments = read_arguments(function, typed, shared, files.ex)
    chosen = [files.rows(rows) if rows else files.X[:1]] if method in FOR_ROWS else []
    emit(function(files.ex, *chosen, **arguments), given["form"], paths, kind=given["kind"])
