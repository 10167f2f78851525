"""`xaikit crosscheck`, `xaikit compare` and `xaikit verify`, which exit with 1 on a failure."""

import sys
from pathlib import Path
from typing import Any

import click

import r_bridge
import xaikit as xk
from xaikit.cli import options
from xaikit.cli.command import FAILED, Command, say

#: Methods that run in R, by their module in r_bridge.
_IN_R = {"r.iml": "iml", "r.dalex": "dalex"}
_STUDY_ROWS = 10


@click.command(
    cls=Command,
    help="Compute the same explanations in R's iml and DALEX, and compare the numbers. "
    "Exits with 1 unless some check passes and none fails." + options.FILES_HELP,
    short_help="Confirm the numbers in R's iml and DALEX.",
    epilog="""
    xaikit crosscheck forest.joblib loans.csv --target risk --rows 7
    xaikit crosscheck model.rds loans.csv --methods shapley,profiles -o checks.csv
    """,
)
@options.files
@options.target
@options.rows("1")
@options.listed("--methods", metavar="A,B", help="Only these checks, such as shapley.")
@click.option("--defaults", is_flag=True, help="Also explain why the packages' defaults differ.")
@options.outputs
@options.printed
@options.seed
@options.reading
def crosscheck(rows: tuple[str, ...], paths: tuple[Path, ...], **given: Any) -> None:
    from xaikit.cli.writing import check_paths, emit

    check_paths(paths, [given["model"], given["data"]])
    files = options.read(given)
    chosen = files.rows(rows) if rows else files.X[:1]
    say("Asking iml and DALEX for the same numbers.")
    agreement = r_bridge.cross_validate(
        files.ex,
        chosen,
        methods=given["methods"] or None,
        defaults=given["defaults"],
        random_state=given["seed"],
    )
    emit(agreement, given["form"], paths)
    sys.exit(0 if agreement.passed else FAILED)


@click.command(
    cls=Command,
    help="""Run several methods on the same rows, at the same budgets, and compare them.
    Exits with 1 if a method fails; the others still finish.

    Methods are xaikit's (leverage, kernel, permutation, strumbelj, tree, break_down, lime), those
    of installed libraries (shap.kernel, shapiq, lime.tabular, dalex.shap) and R's (r.iml,
    r.dalex)."""
    + options.FILES_HELP,
    short_help="Compare methods for accuracy, cost and agreement.",
    epilog="""
    xaikit compare forest.joblib loans.csv --background 100 -o study.json -o errors.png
    xaikit compare forest.joblib loans.csv --methods leverage,shap.kernel --budgets 2000,8000
    xaikit compare forest.joblib loans.csv --table disagreement --checkpoint study.ckpt -j 2
    """,
)
@options.files
@options.target
@options.rows(f"1-{_STUDY_ROWS}")
@options.listed("--methods", metavar="A,B", help="[default: the four estimators, and lime]")
@options.listed("--budgets", metavar="N,M", help="Model rows for each explained row.")
@click.option(
    "--seeds", type=click.IntRange(1), metavar="N", default=5, show_default=True, help="Repeats."
)
@click.option(
    "--background", type=click.IntRange(2), metavar="N", help="Sample this many background rows."
)
@options.listed("--metrics", metavar="A,B", help="Measures of faithfulness, or 'all'.")
@click.option(
    "--table",
    type=click.Choice(["errors", "disagreement", "faithfulness", "paired", "runs"]),
    metavar="NAME",
    help="errors (the default), disagreement, faithfulness, paired or runs.",
)
@click.option("--checkpoint", type=options.NEW_FILE, help="Keep finished runs here, and resume.")
@options.outputs
@options.printed
@click.option("--plot", "kind", metavar="KIND", help="The kind of plot, such as time or coverage.")
@options.jobs
@options.reading
def compare(
    rows: tuple[str, ...], paths: tuple[Path, ...], table: str | None, **given: Any
) -> None:
    from xaikit.cli.writing import check_paths, emit

    check_paths(paths, [given["model"], given["data"], given["checkpoint"]])
    if not all(budget.isdecimal() for budget in given["budgets"]):
        raise ValueError(
            f"--budgets takes whole numbers, such as 1000,4000, not {given['budgets']}."
        )
    metrics = given["metrics"] or ("all",) * (table == "faithfulness")
    files = options.read(given)
    study = xk.compare(
        files.ex,
        files.rows(rows) if rows else files.X[:_STUDY_ROWS],
        **({"methods": _methods(given["methods"])} if given["methods"] else {}),
        budgets=list(map(int, given["budgets"])) or None,
        seeds=given["seeds"],
        background=given["background"],
        metrics="all" if metrics == ("all",) else metrics,
        checkpoint=given["checkpoint"],
        n_jobs=given["jobs"],
    )
    failures = study.failures()
    for failed in failures.itertuples():
        say(f"Failed: {failed.runs:,} runs of {failed.method}. {failed.failure}")
    shown = getattr(study, table or "errors")()
    frame = shown.to_frame() if isinstance(shown, xk.Result) else shown
    kind = given["kind"] or (table if table in ("disagreement", "faithfulness") else None)
    emit(study, given["form"], paths, table=frame, kind=kind)
    sys.exit(FAILED if len(failures) else 0)


def _methods(names: Any) -> dict[str, Any]:
    return {n: getattr(r_bridge, _IN_R[n]).shapley if n in _IN_R else n for n in names}


@click.command(
    cls=Command,
    help="""Compute a saved RESULT again, and say whether it reproduces or what has changed.
    Exits with 1 if it does not.

    Give the files and options that it was made with; its class and scale are remembered. For the
    result of a game, give the table of worths as MODEL, and no DATA."""
    + options.FILES_HELP,
    short_help="Check that a saved result reproduces.",
    epilog="""
    xaikit verify shapley.json forest.joblib loans.csv --target risk
    xaikit verify values.json worths.csv
    """,
)
@click.argument("result", type=options.FILE)
@click.argument("model", type=options.FILE)
@click.argument("data", type=options.FILE, required=False)
@options.target
@options.outputs
@options.printed
@click.option("--worth", metavar="COLUMN", help="For a game, the column of worths.")
@options.reading
def verify(result: Path, paths: tuple[Path, ...], **given: Any) -> None:
    from xaikit.cli.inputs.worths import read_game
    from xaikit.cli.writing import check_paths, emit

    check_paths(paths, [result, given["model"], given["data"]])
    saved = xk.load(result)
    subject, record = saved.subject, saved.provenance
    source: Any
    if subject.task == "game":
        source = read_game(given["model"], options.spelling_of(given), given["worth"])
    elif given["data"] is None:
        raise ValueError(f"{result} explains a model. Name its file, and then the data's.")
    else:
        given["scale"] = given["scale"] or subject.scale
        # A result narrowed with select() has the probes of all its explainer's outputs.
        if subject.task == "classification" and record.probes and len(record.probes[0]) == 1:
            given["explained_class"] = given["explained_class"] or str(subject.outputs[0])
        source = options.read(given).ex
    callables: dict[str, Any] = {}
    if record.function == "cross_validate":
        callables["function"] = r_bridge.cross_validate
    elif record.function == "compare" and _IN_R.keys() & record.arguments["methods"].keys():
        callables["methods"] = _methods(record.arguments["methods"])
    verdict = xk.verify(saved, source, **callables)
    if "data" in verdict.changed and given["target"] is None:
        say("The target counts as data. If the result was made with one, pass --target.")
    emit(verdict, given["form"], paths)
    sys.exit(0 if verdict.passed else FAILED)
