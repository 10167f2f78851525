"""How every command speaks: results on standard output, and all else in lines on standard error."""

import inspect
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

say = partial(click.echo, err=True)

#: Exit codes. A check that fails is told apart from one that could not be made.
FAILED, MISTAKE = 1, 2

#: Messages from the library name Python's arguments, which the commands have as options.
_AS_OPTIONS = (
    (r"(?:Explainer\(\.\.\., )?\b(scale|task)='(\w+)'\)?", r"--\1 \2"),
    (r"(?:Explainer\(\.\.\., )?\boutput=(?:'[^']*'|\w+)?\)?", "--class"),
    (r"\.select\([^)]*\)(, or use \.to_frame\(\) for all)?", "--class"),
    (r"Explainer\(model, X, y\)", "--target COLUMN"),
    (r"\b(classes|predict)=(?=[ .,])", r"--\1"),
    (r" Try rows\.iloc\[\[0\]\]\.", ""),
)


class Mistake(click.ClickException):
    exit_code = MISTAKE


class Command(click.Command):
    """Keeps the lines of the ``epilog`` as they are, under the heading "Examples"."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in inspect.cleandoc(self.epilog).splitlines():
                    formatter.write(f"  {line}\n")


class Commands(Command, click.Group):
    """Turns every error and warning into one line."""

    command_class = Command
    group_class = type

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _in_one_line():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _in_one_line(), warnings.catch_warnings():
            warnings.showwarning = partial(_warn, set())
            return super().invoke(ctx)


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.Abort, click.exceptions.NoArgsIsHelpError):
        raise
    except (Mistake, BrokenPipeError):
        raise
    except click.ClickException as error:
        raise Mistake(" ".join(error.format_message().split())) from error
    except Exception as error:  # a model, or the library that reads it, can raise anything
        if os.environ.get("XAIKIT_TRACEBACK"):
            raise
        worded = isinstance(error, ValueError | OSError | RuntimeError) and str(error)
        raise Mistake(in_options(worded or f"{type(error).__name__}: {error}")) from error


def _warn(said: set[str], message: Any, *where: Any, **more: Any) -> None:
    if (line := in_options(str(message))) not in said:
        said.add(line)
        say(f"Warning: {line}")


def in_options(message: str) -> str:
    """A message from the library as one line, in the command line's terms."""
    for pattern, option in _AS_OPTIONS:
        message = re.sub(pattern, option, message)
    return re.sub(r"\s*\n\s*", " ", message.strip())[:900]
