"""The commands and their options."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

import r_bridge
from xaikit._version import __version__

say = partial(click.echo, err=True)


class Commands(click.Group):
    """Turns the errors that a user can mend into one line, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (r_bridge.RBridgeError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="xaikit")
def main() -> None:
    """Explain predictive models, and confirm the numbers in R."""


@main.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="xaikit-demo",
    show_default=True,
    help="The folder for the plots.",
)
@click.option("--install-r", is_flag=True, help="Install R (about 410 MB) without asking.")
@click.option("--no-r", is_flag=True, help="Leave out the comparison with R.")
def demo(output: Path, install_r: bool, no_r: bool) -> None:
    """Explain one loan applicant four ways, and confirm the numbers in R."""
    from xaikit.cli.demo import explain_applicant

    if not no_r and not r_bridge.is_installed():
        question = "The comparison needs R, iml and DALEX. Download them now (about 410 MB)?"
        if install_r or (sys.stdin.isatty() and click.confirm(question, default=True, err=True)):
            r_bridge.install(report=say)
    ex, row = explain_applicant(output)
    if not no_r:
        say("Asking iml and DALEX for the same numbers.")
        agreement = r_bridge.cross_validate(ex, row, random_state=0)
        click.echo(f"\n{agreement}")
        sys.exit(0 if agreement.passed else 1)


@main.group()
def r() -> None:
    """Install or inspect the R that confirms xaikit's numbers."""


@r.command()
@click.argument("packages", nargs=-1)
@click.option("--force", is_flag=True, help="Install again, even if R is there.")
def install(packages: tuple[str, ...], force: bool) -> None:
    """Put R, rpy2, iml and DALEX in your cache (about 410 MB; no root, no conda).

    PACKAGES are more R packages to add, such as gbm. Set XAIKIT_R_HOME to choose another folder.
    """
    click.echo(f"R is installed in {r_bridge.install(packages, force=force, report=say)}")


@r.command()
def status() -> None:
    """Show the versions of R and its packages. Exits with 1 if R cannot be used."""
    found = r_bridge.status()
    click.echo(found)
    sys.exit(0 if found.ready else 1)
