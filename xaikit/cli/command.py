"""How every command speaks: results on standard output, and all else in lines on standard error."""

import gc
import inspect
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click
from click.exceptions import Exit, NoArgsIsHelpError

say = partial(click.echo, err=True)

#: Exit codes. A check that fails is told apart from one that could not be made.
FAILED, MISTAKE, INTERRUPTED = 1, 2, 130

#: Messages from the library speak Python, which the commands say in other words.
_PHRASES = (
    (r"(--target COLUMN, or )?Explainer\(model, X, y\)", "--target COLUMN"),
    (r"Explainer\(\.\.\., ([^()]*)\)", r"\1"),
    (r"\.select\([^)]*\)(, or use \.to_frame\(\) for all)?", "--class"),
    (r"(?<=[Uu]se )an explainer with | to (the )?Explainer\b|Explainer its ", ""),
    (r"a table, such as X or X\.iloc\[\[0\]\]", "a number of rows"),
    (r" Try rows\.iloc\[\[0\]\]\.", ""),
    (r"\boutput=(?:'[^']*'|\w+)?", "--class"),
    (r"^(random_state|n_jobs|sample_weight|max_features|seeds|budgets)(?= must| needs)", r"\1="),
)
#: An argument and its value, unless it begins a quotation of the user's text.
_ARGUMENT = re.compile(r"""(?<![\w'"-])(?<!--set )([a-z_]+)=(?:'([^']*)'|(\w+(?:[.,]\d+)*))?""")
#: The arguments whose options have other names.
_RENAMED = {"random_state": "seed", "n_jobs": "jobs", "sample_weight": "weights", "kind": "plot"}
_RENAMED["target"] = "goal"


class Mistake(click.ClickException):
    exit_code = MISTAKE


class Command(click.Command):
    """Turns every error and warning into one line, and lists the ``epilog`` as examples."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _in_one_line():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _in_one_line(), warnings.catch_warnings():
            warnings.showwarning = partial(_warn, set())
            return super().invoke(ctx)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in inspect.cleandoc(self.epilog).splitlines():
                    formatter.write(f"  {line}\n")


class Commands(Command, click.Group):
    command_class = Command
    group_class = type

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's only job.

        Loading libraries makes a million objects and little garbage. Searching them for cycles,
        again and again and once more at the exit, would take a fifth of a short run.
        """
        gc.disable()
        try:
            return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()


def done_loading() -> None:
    """Collect garbage again, as long work must."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except (Exit, click.Abort, NoArgsIsHelpError, Mistake, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        raise Exit(INTERRUPTED) from None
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
    """A message from the library as one line, in the running command's terms."""
    ctx = click.get_current_context()
    flags = {flag for parameter in ctx.command.params for flag in parameter.opts}

    def option(found: re.Match[str]) -> str:
        name, value = found[1], found[2] or found[3] or ""
        flag = "--" + _RENAMED.get(name, name).replace("_", "-")
        if name in ctx.meta.get("settings", ()) and flag not in ("--seed", "--jobs"):
            return f"--set {name}={value.replace(',', '') if found[3] else value}"
        if flag not in flags:
            return found[0]
        return flag if value in ("", "True") else f"{flag} {value}"

    for pattern, words in _PHRASES:
        message = re.sub(pattern, words, message)
    return re.sub(r"\s*\n\s*", " ", _ARGUMENT.sub(option, message).strip())[:900]
