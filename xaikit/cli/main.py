"""The `xaikit` command, with its demonstration and its care of R."""

import sys
from pathlib import Path

import click

import r_bridge
from xaikit._version import __version__
from xaikit.cli.checking import compare, crosscheck, verify
from xaikit.cli.command import FAILED, Commands, done_loading, say
from xaikit.cli.explaining import explain, report
from xaikit.cli.game import game


@click.group(
    cls=Commands,
    commands=[report, explain, crosscheck, compare, verify, game],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""
    xaikit demo
    xaikit report forest.joblib loans.csv --target risk -o report.html
    xaikit explain --help
    """,
)
@click.version_option(__version__, prog_name="xaikit")
def main() -> None:
    """Explain predictive models, and confirm the numbers in R.

    Results go to standard output, and progress to standard error. The exit code is 1 if a check
    fails, and 2 if the command could not run.
    """


@main.command(
    short_help="Explain one loan applicant, and write a report.",
    epilog="""
    xaikit demo --install-r
    xaikit demo --no-r -o first-look
    """,
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="xaikit-demo",
    show_default=True,
    help="The folder for the plots and the report.",
)
@click.option("--install-r", is_flag=True, help="Install R (about 410 MB) without asking.")
@click.option("--no-r", is_flag=True, help="Leave out the comparison with R.")
def demo(output: Path, install_r: bool, no_r: bool) -> None:
    """Explain one loan applicant four ways, confirm the numbers in R, and write a report."""
    from xaikit.cli.demo import explain_applicant, write_report

    done_loading()
    if not no_r and not r_bridge.is_installed():
        question = "The comparison needs R, iml and DALEX. Download them now (about 410 MB)?"
        if install_r or (sys.stdin.isatty() and click.confirm(question, default=True, err=True)):
            r_bridge.install(report=say)
    ex, row = explain_applicant(output)
    sys.exit(0 if write_report(ex, row, output / "report.html", r=not no_r) else FAILED)


@main.group(short_help="Install or inspect R.", epilog="xaikit r install\nxaikit r status")
def r() -> None:
    """Install or inspect the R that confirms xaikit's numbers."""


@r.command(epilog="xaikit r install\nxaikit r install gbm")
@click.argument("packages", nargs=-1)
@click.option("--force", is_flag=True, help="Install again, even if R is there.")
def install(packages: tuple[str, ...], force: bool) -> None:
    """Put R, rpy2, iml and DALEX in your cache (about 410 MB; no root, no conda).

    PACKAGES are more R packages to add, such as gbm. Set XAIKIT_R_HOME to choose another folder.
    """
    click.echo(f"R is installed in {r_bridge.install(packages, force=force, report=say)}")


@r.command(epilog="xaikit r status")
def status() -> None:
    """Show the versions of R and its packages. Exits with 1 if R cannot be used."""
    found = r_bridge.status()
    click.echo(found)
    sys.exit(0 if found.ready else FAILED)
