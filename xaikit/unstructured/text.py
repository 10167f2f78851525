"""The game of a text's words."""

from __future__ import annotations

from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.randomness import generator
from xaikit.games.estimators import default_budget
from xaikit.unstructured.document import Document, stand_ins
from xaikit.unstructured.game import PartGame
from xaikit.unstructured.scoring import Scorer
from xaikit.unstructured.vectorizers import ROUTE, WordCounts

#: Characters in one batch of altered texts, and a cap for short ones.
BATCH_CHARACTERS, BATCH_TEXTS = 2**21, 2**13
#: Altered texts on which a faster route must agree with the model.
N_PROBES = 8


def text_game(
    predict: Any,
    text: str,
    *,
    bag: bool = True,
    split: Any = "words",
    mask: str = "",
    classes: Any = None,
    output: Any = None,
    top: int | None = None,
    scale: str = "response",
    label: str | None = None,
    batch_size: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> TextGame:
    """The game in which a text's words earn its prediction. Solve it with ``.shapley()``
    or ``.lime()``.

    Parameters
    ----------
    predict
        A scikit-learn text Pipeline, a Hugging Face text-classification pipeline, or a function
        of a list of strings that returns a score, or a row of scores, for each.
    text
        One string.
    bag
        Whether all occurrences of a word are one player. If not, each position is its own.
    split
        ``"words"``, ``"characters"``, ``"sentences"``, a compiled pattern that matches a part,
        or a function that returns the text's parts, as strings or as (start, stop).
    mask
        What stands in for a hidden word. By default nothing does.
    classes, scale, label
        As in :class:`~xaikit.Explainer`.
    output, top
        The output to explain, or a list of them; or how many of the highest. By default
        ``classes[1]`` of two classes, and else every output.
    batch_size, n_jobs, progress
        The most texts in one call of the model, the number of joblib workers, and whether long
        work shows a progress bar.

    Examples
    --------
    >>> import xaikit as xk
    >>> def spam(texts):
    ...     return [float("free" in text and "money" in text) for text in texts]
    >>> xk.text_game(spam, "Get free money!").shapley().contributions.to_dict()
    {'Get': 0.0, 'free': 0.5, 'money': 0.5}
    """
    if not isinstance(mask, str):
        raise TypeError(f"mask must be a string, such as '[MASK]', not {mask!r}.")
    if isinstance(predict, str):
        raise TypeError("The model comes first: text_game(predict, text).")
    document = Document.of(text, split, bag)
    scorer = Scorer.of(
        predict, [document.text], classes=classes, output=output, top=top, scale=scale, label=label
    )
    fitting = max(1, min(BATCH_TEXTS, BATCH_CHARACTERS // len(text)))
    return TextGame(
        document,
        scorer,
        {"bag": bool(bag), "split": split, "mask": mask},
        budget=default_budget(len(document.names)),
        batch_size=fitting if batch_size is None else batch_size,
        n_jobs=n_jobs,
        progress=progress,
    )


class TextGame(PartGame):
    """What :func:`text_game` returns."""

    _function, _lime_budget, _lime_terms = "text_game", 5000, 10

    def __init__(
        self, document: Document, scorer: Scorer, arguments: dict[str, Any], **options: Any
    ) -> None:
        split, pieces = arguments["split"], document.pieces()
        arguments = {**arguments, "split": getattr(split, "pattern", split)}
        super().__init__(document, scorer, arguments, **options)
        # Hidden and shown × tokens. Each takes the text after it along, which halves the joining.
        forms = np.array([stand_ins(pieces, arguments["mask"], split), pieces], object)
        forms[:, 1] = forms[:, 0] + forms[:, 1]
        self._owners, self._forms = document.owners, forms[:, 1::2] + forms[:, 2::2]
        self._counts = WordCounts.of(scorer, self._forms, self._owners)
        if self._counts is not None:
            probes = self._draw(N_PROBES, generator(0))
            if np.allclose(self._counts(probes), scorer(self.render(probes)), 1e-6, 1e-9):
                self._route = ROUTE

    def render(self, coalitions: Array) -> list[str]:
        """The texts that the model is given, for a boolean array of coalitions × players."""
        hidden, shown = self._forms
        pieces = np.where(self._coalitions(coalitions)[:, self._owners], shown, hidden)
        return list(map("".join, pieces.tolist()))

    def _predict_batch(self, coalitions: Array) -> Array:
        if self._counts is not None and self._route == ROUTE:
            return self._counts(coalitions)
        return super()._predict_batch(coalitions)

    def _draw(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Hide between one word and all, each number equally often."""
        n = len(self.players)
        return rng.permuted(np.arange(n) >= rng.integers(1, n + 1, (n_samples, 1)), axis=1)
