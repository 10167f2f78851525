"""`xaikit game`."""

import sys
from pathlib import Path
from typing import Any

import click

from xaikit.cli import options
from xaikit.cli.command import FAILED, Command


@click.command(
    cls=Command,
    short_help="Share out the worth of a cooperative game.",
    epilog="""
    xaikit game worths.csv --fractions
    xaikit game worths.xlsx --solution interactions -o values.png
    xaikit game worths.csv --solution banzhaf --axioms
    """,
)
@click.argument("table", type=options.FILE)
@click.option(
    "--solution",
    type=click.Choice(["shapley", "banzhaf", "interactions"]),
    default="shapley",
    help="The way of sharing.  [default: shapley]",
)
@click.option("--fractions", is_flag=True, help="Compute in exact fractions.")
@click.option("--axioms", is_flag=True, help="Test Shapley's axioms; exits with 1 if one fails.")
@click.option("--worth", metavar="COLUMN", help="The column of worths, if it has another name.")
@options.outputs
@options.printed
@options.spelling
def game(table: Path, solution: str, axioms: bool, paths: tuple[Path, ...], **given: Any) -> None:
    """Share out the worth of a cooperative game, from a TABLE of all its coalitions.

    The table is a CSV, TSV, Parquet, Excel or RDS file, in either of these forms. The empty
    coalition is worth 0 unless it is listed.

    \b
        coalition,worth        A,B,worth
        A,10                   1,0,10
        B,20                   0,1,20
        A+B,40                 1,1,40
    """
    from xaikit.cli.inputs.worths import read_game
    from xaikit.cli.writing import check_paths, emit

    check_paths(paths, [table])
    if axioms and solution == "interactions":
        raise ValueError("--axioms tests players' values. Use --solution shapley or banzhaf.")
    played = read_game(table, options.spelling_of(given), given["worth"])
    if axioms:
        check = played.check_axioms(solution)
        emit(check, given["form"], paths)
        sys.exit(0 if check.passed else FAILED)
    emit(getattr(played, solution)(fractions=given["fractions"]), given["form"], paths)
