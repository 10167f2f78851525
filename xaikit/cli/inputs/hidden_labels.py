"""Labels that a model has but does not list, as in CatBoost or an encoder behind a function.

Such a model takes a misspelt label without a word. It *knows* a cell if it predicts from it unlike
from a made-up label, and a column gets the spelling under which most of its rows are known.
"""

import re
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.cli.inputs.labels import matcher
from xaikit.cli.inputs.layout import Body
from xaikit.cli.inputs.probing import PROBED_ROWS, scores_with
from xaikit.cli.inputs.sheets import cell_text
from xaikit.cli.inputs.spellings import padded, spellings, words_in
from xaikit.core.checks import Array, listing
from xaikit.core.model import Model, libraries_of

_MADE_UP = ("never seen", "QZ", "x?")
#: The most of the model's own strings that are tried as a column's labels.
MAX_WORDS = 5000
#: The most zeros that even the longest code of a column may have lost.
MAX_ZEROS = 3


class Spelt(NamedTuple):
    """A column's distinct values, as they were read and as the file has them."""

    name: Hashable
    values: pd.Index
    written: list[str]
    #: Each row's place among them, or −1; and the first row of each.
    codes: Array
    firsts: Array

    @property
    def numbers(self) -> bool:
        return self.values.dtype.kind in "if"

    @property
    def zeros(self) -> bool:
        return self.numbers and any(re.match(r"0\d", text) for text in self.written)


class Trial(NamedTuple):
    #: One for each distinct value, or None for the values as they were read.
    labels: list[str] | None
    scores: Array | None
    n_known: int


@dataclass
class Hidden:
    """A model, and the table ``X`` whose columns are settled in place."""

    model: Model
    X: pd.DataFrame
    body: Body
    notes: list[str]
    new_labels: bool

    @cached_property
    def words(self) -> list[str]:
        return words_in(self.model.source)

    @cached_property
    def matches(self) -> Callable[[Any], list[str]]:
        return matcher(self.words)

    @cached_property
    def has_codes(self) -> bool:
        return any(re.fullmatch(r"0\d+", word) for word in self.words)

    def respell(self, name: Hashable, *, guess: bool) -> None:
        """Without ``guess``, the only other spelling is the file's own, such as 007 for 7."""
        read = self.X[name]
        if read.isna().all() or (read.dtype.kind == "f" and (read % 1).any()):
            return
        cells, text = self.body.column(name), read.dtype.kind == "O"
        # Labels keep their spaces here, as they may have had them in fitting.
        codes, distinct = pd.factorize(cells.where(read.notna().to_numpy()) if text else read)
        firsts = np.unique(codes, return_index=True)[1][-len(distinct) :]
        written = [
            c if text and isinstance(c, str) else cell_text(c) for c in cells.iloc[firsts].tolist()
        ]
        column = Spelt(name, pd.Index(read.iloc[firsts]), written, codes, firsts)
        if not (guess or column.zeros or read.dtype.kind == "M"):
            return
        if labels := self._choose(column, self._trials(column, guess)):
            self.X[name] = pd.Series(labels).reindex(codes).set_axis(read.index)
            changes = [f"{a!r} as {b!r}" for a, b in zip(written, labels, strict=True) if a != b]
            if changes:
                self.notes.append(f"In {name!r}, read {changes[0]}{', …' * (len(changes) > 1)}.")

    def _trials(self, column: Spelt, guess: bool) -> list[Trial]:
        """The column as it was read, as it is written, and in other spellings."""
        name, written = column.name, column.written
        bare = list(map(cell_text, written))
        guesses = list(spellings(column.values, bare, self.matches)) if guess else []
        at = _telling_rows(column, [bare, *guesses[:3]])
        rows = self.X.iloc[at]

        def tried(labels: list[str] | None) -> Trial:
            cells = None if labels is None else np.array(labels, dtype=object)[column.codes[at]]
            scores = scores_with(self.model, rows, name, cells)
            return Trial(labels, scores, _n_known(scores, unknown))

        unknown = self._unknown(rows, name)
        trials, options = [tried(None)], [written, *guesses]
        if unknown is None and trials[0].scores is not None:
            # It takes values, or refuses or hashes new labels. Only zeros can then be amiss.
            lost = column.numbers and padded(written) != written
            options = [written] if column.zeros else [padded(written)] * lost
        distinct = map(list, dict.fromkeys(map(tuple, options)))
        trials += [tried(labels) for labels in distinct if labels != column.values.tolist()]
        # Last, since a model that reads only a code's first digits would know all these as 00.
        for more in range(1, MAX_ZEROS + 1):
            if guess and column.numbers and max(trial.n_known for trial in trials) <= 0:
                trials.append(tried(padded(written, more)))
        if guess and max(trial.n_known for trial in trials) == 0 and unknown is not None:
            self._check_unused(rows, column, unknown)
        return trials

    def _choose(self, column: Spelt, trials: list[Trial]) -> list[str] | None:
        """The best known labels. Of equals that predict apart, only the file's own will do."""
        best, written = max(trials, key=lambda trial: trial.n_known), column.written
        if best.n_known <= 0:
            return None
        tied = (trial for trial in trials if trial.n_known == best.n_known)
        rivals = [t.labels for t in tied if t.labels and not _same(t.scores, best.scores)]
        if (column.zeros or column.values.dtype.kind == "O") and written in (best.labels, *rivals):
            return written
        own = best.labels in (None, written) and written not in rivals and not column.numbers
        if own or not rivals:
            return best.labels
        first = best.labels or list(map(str, column.values))
        k = int(np.argmax(np.array(first) != np.array(rivals[0])))
        raise ValueError(
            f"{self.body.place(column.firsts[k])}: {column.name!r} holds {written[k]!r}, and the "
            f"model knows both {first[k]!r} and {rivals[0][k]!r}. Write the column as in fitting, "
            f"and pass --text {column.name} to have it taken as it is."
        )

    def check_na(self, name: Hashable, missing: Collection[str]) -> None:
        """NA was read as missing, but may be Namibia."""
        if self.body.typed or "NA" in missing or self.X[name].dtype.kind != "O":
            return
        marked = (self.body.column(name) == "NA").to_numpy(bool) & self.X[name].isna().to_numpy()
        rows = self.X[marked]
        # The model may refuse a row for a gap in another column.
        whole = rows.drop(columns=[name]).notna().all(axis=1)
        rows = (rows[whole] if whole.any() else rows)[:PROBED_ROWS]
        if len(rows) and (own := scores_with(self.model, rows, name, "NA")) is not None:
            others = (
                scores_with(self.model, rows),
                scores_with(self.model, rows, name, _MADE_UP[1]),
            )
            if not any(_same(own, other) for other in others):
                raise ValueError(
                    f"{self.body.place(int(marked.argmax()))}: {name!r} holds 'NA', which the "
                    "model seems to know as a label. Pass --missing '' to keep it, or --missing NA."
                )

    def _unknown(self, rows: pd.DataFrame, name: Hashable) -> Array | None:
        """The predictions for any label that the model has not seen, if it has one answer."""
        first = scores_with(self.model, rows, name, _MADE_UP[0])
        others = (scores_with(self.model, rows, name, label) for label in _MADE_UP[1:])
        return first if first is not None and all(_same(first, s) for s in others) else None

    def _check_unused(self, rows: pd.DataFrame, column: Spelt, unknown: Array) -> None:
        """No spelling is known, which is right only if the model has no use for the column."""
        source, name, written = self.model.source, column.name, column.written
        if "catboost" in libraries_of(source):  # it keeps only hashes
            used = len(written) > 1 and source.get_feature_importance()[self.X.columns == name] > 1
        elif self.words and not any(map(self.matches, written)):
            words = np.array(self.words[:MAX_WORDS], dtype=object)
            at = np.arange(len(words)) % len(rows)
            used = _n_known(scores_with(self.model, rows.iloc[at], name, words), unknown[at]) > 0
        else:
            used = False
        if used and not self.new_labels:
            raise ValueError(
                f"The model treats all labels of {name!r} ({listing(written, 3)}) as new. "
                "Spell them as in fitting, or pass --new-labels if that is right."
            )


def _telling_rows(column: Spelt, others: list[list[str]]) -> Array:
    """Rows from all over the table, and some for what each other spelling changes, however rare."""
    present, written = np.flatnonzero(column.codes >= 0), np.array(column.written, dtype=object)
    changed = (column.firsts[np.array(other, dtype=object) != written] for other in others)
    spread = present[:: max(1, len(present) // PROBED_ROWS)]
    return np.unique(np.concatenate([spread, *(at[:PROBED_ROWS] for at in changed)]))


def _n_known(scores: Array | None, unknown: Array | None) -> int:
    if scores is None:
        return -1
    if unknown is None:
        return len(scores)
    return int((~np.isclose(scores, unknown, 1e-9, 0)).any(axis=1).sum())


def _same(first: Array | None, second: Array | None) -> bool:
    return first is not None and second is not None and np.allclose(first, second, 1e-9, 0)
