"""Words on the command line as a method's arguments."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

import click

from xaikit.cli.inputs.problem import among
from xaikit.core.checks import unknown
from xaikit.core.explainer import Explainer

#: Arguments that list features.
_FEATURES = ("features", "fixed", "order", "pairs")


def arguments_of(function: Callable[..., Any], settings: Sequence[str]) -> dict[str, list[str]]:
    """The texts that ``--set`` gives for each argument. Nothing slow need come before this."""
    parameters = inspect.signature(function).parameters.values()
    known = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    click.get_current_context().meta["settings"] = known  # so that messages can say --set
    typed: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as budget=5000, not {setting!r}.")
        if (name := name.replace("-", "_")) not in known:
            raise unknown("argument", name, known)
        typed.setdefault(name, []).append(text)
    return typed


def read_arguments(
    function: Callable[..., Any], typed: dict[str, list[str]], shared: dict[str, Any], ex: Explainer
) -> dict[str, Any]:
    """Those of the ``shared`` arguments that the function takes, and the ``typed`` ones."""
    taken = inspect.signature(function).parameters
    arguments = {name: value for name, value in shared.items() if name in taken}
    return arguments | {name: _value(name, texts, ex) for name, texts in typed.items()}


def _value(name: str, texts: list[str], ex: Explainer) -> Any:
    whole = _parsed(texts[0]) if len(texts) == 1 else ""
    if isinstance(whole, list) and name in _FEATURES:  # JSON has no tuple for a pair
        return [tuple(item) if isinstance(item, list) else item for item in whole]
    if whole is None or isinstance(whole, list | dict):
        return whole
    if name == "target":
        return read_goal(texts[-1], ex)
    if name == "by":
        return among(texts[-1], ex.features, "feature")
    if len(texts) == 1 and texts[0] not in map(str, ex.features):
        texts = [text.strip() for text in texts[0].split(",")]
    if name in _FEATURES and not isinstance(whole, bool):
        return read_features(texts, ex)
    return _parsed(texts[0]) if len(texts) == 1 else list(map(_parsed, texts))


def _parsed(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def read_features(texts: Sequence[str], ex: Explainer) -> list[Any]:
    """Features by their names, and pairs of them as ``a:b``."""
    names = set(map(str, ex.features))
    split = ([text] if text in names else text.split(":") for text in texts)
    found = [tuple(among(name, ex.features, "feature") for name in item) for item in split]
    return [item[0] if len(item) == 1 else item for item in found]


def read_goal(typed: str, ex: Explainer) -> Any:
    """A class, or an interval that may be open at one end."""
    low, colon, high = typed.partition(":")
    if ex.classes and (not colon or typed in ex.classes):
        return among(typed, ex.classes, "class")
    try:
        if colon and (low or high):
            return tuple(float(end) if end else None for end in (low, high))
    except ValueError:
        pass
    raise ValueError(f"The goal must be an interval such as 10:20, 10: or :20, not {typed!r}.")
