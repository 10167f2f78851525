"""A faster route for Pipelines that begin by counting words: count without writing the texts.

The vectorizer's tokens are found once. Those of an altered text are then a selection of them, and
its n-grams are the runs in that selection. The Pipeline's later steps run as they are.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline

from xaikit.core.adapters import adapt
from xaikit.core.checks import Array
from xaikit.unstructured.scoring import Scorer

ROUTE = "word counts"
#: With these settings at their defaults, a token is a run of word characters.
_TOKENIZING = ("input", "analyzer", "preprocessor", "tokenizer", "token_pattern")


@dataclass(frozen=True, eq=False)
class WordCounts:
    vectorizer: Any
    rest: Scorer
    words: list[str]
    #: For each token that can occur, in order: its word, its player, and whether it occurs when
    #: that player is shown or when it is hidden.
    codes: Array
    owners: Array
    when_shown: Array

    @classmethod
    def of(cls, scorer: Scorer, forms: Array, owners: Array) -> WordCounts | None:
        """``forms`` is hidden and shown × the text's pieces. None where the route cannot serve."""
        pipeline = scorer.model.source
        if type(pipeline) is not Pipeline or len(pipeline) < 2:
            return None
        vectorizer, default = pipeline[0], CountVectorizer()
        if type(vectorizer) not in (CountVectorizer, TfidfVectorizer) or any(
            getattr(vectorizer, name) != getattr(default, name) for name in _TOKENIZING
        ):
            return None
        prepared = np.frompyfunc(vectorizer.build_preprocessor(), 1, 1)(forms).T.tolist()
        # A capital sigma is the one letter whose lower case depends on its neighbours.
        if _may_join(prepared) or any("Σ" in form for form in forms.flat):
            return None
        tokenize, stop_words = vectorizer.build_tokenizer(), vectorizer.get_stop_words() or ()
        tokens = [
            (word, owner, shown)
            for owner, both in zip(owners, prepared, strict=True)
            for shown, form in enumerate(both)
            for word in tokenize(form)
            if word not in stop_words
        ]
        if not tokens:
            return None
        found, players, when = zip(*tokens, strict=True)
        codes, words = pd.factorize(np.array(found, object))
        rest = replace(scorer, model=adapt(pipeline[1:], None, scorer.subject.scale, None))
        return cls(vectorizer, rest, list(words), codes, np.array(players), np.array(when, bool))

    def __call__(self, coalitions: Array) -> Array:
        counts = self._counts(coalitions)
        if self.vectorizer.binary:
            counts.data.fill(1)
        if isinstance(self.vectorizer, TfidfVectorizer):
            counts = self.vectorizer._tfidf.transform(counts, copy=False)
        return self.rest(counts)

    def _counts(self, coalitions: Array) -> Any:
        vocabulary, (least, most) = self.vectorizer.vocabulary_, self.vectorizer.ngram_range
        text, token = np.nonzero(coalitions[:, self.owners] == self.when_shown)
        word, n_words = self.codes[token], len(self.words)
        # `gram` numbers the n-gram that starts at each token, and `names` spells the numbers.
        gram, names, rows, columns = word, self.words, [], []
        for n in range(1, most + 1):
            if n > 1:
                gram, pairs = pd.factorize(gram[:-1] * n_words + word[n - 1 :])
                heads, lasts = (part.tolist() for part in np.divmod(pairs, n_words))
                names = [f"{names[h]} {self.words[w]}" for h, w in zip(heads, lasts, strict=True)]
            if n >= least:
                column = np.array([vocabulary.get(name, -1) for name in names], np.int32)[gram]
                kept = np.flatnonzero((column >= 0) & (text[: len(gram)] == text[n - 1 :]))
                rows.append(text[kept].astype(np.int32))
                columns.append(column[kept])
        cells = np.concatenate(rows), np.concatenate(columns)
        ones, shape = (
            np.ones(len(cells[0]), self.vectorizer.dtype),
            (len(coalitions), len(vocabulary)),
        )
        # Going by columns first sorts each row's entries in linear time.
        return sparse.csc_matrix((ones, cells), shape).tocsr()


def _may_join(pieces: list[list[str]]) -> bool:
    """Whether a run of word characters could reach from one piece into a later one."""
    open_ended = False
    for forms in pieces:
        if open_ended and any(re.match(r"\w", form) for form in forms):
            return True
        open_ended = any(re.match(r"\w", form[-1]) if form else open_ended for form in forms)
    return False
