"""A text and its words: finding them in any script, and naming the players."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
import xxhash

from xaikit.core.checks import Array, check_option, read_only

# Scripts that put no spaces between words. Their words need a dictionary, so characters stand in.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[[\p{{L}}\p{{N}}_]--{_UNSPACED}][\w--{_UNSPACED}]*"
_SYMBOL = rf"(?=[[\w&&{_UNSPACED}]\p{{Extended_Pictographic}}\p{{Regional_Indicator}}])\X"
_WORD = regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*", regex.VERSION1)
SPLITS = {
    "words": regex.compile(
        rf"{_WORD.pattern}|[\p{{Katakana}}ー]+\p{{M}}*|{_SYMBOL}", regex.VERSION1
    ),
    "characters": regex.compile(r"(?=\S)\X"),
    "sentences": regex.compile(
        r"\S.*?(?:[.!?…؟।]+[\"'”’)]*(?=\s|$)|[。！？]+|(?=\s*?$))", regex.MULTILINE
    ),
}


@dataclass(frozen=True, eq=False)
class Document:
    """A text, and where each player stands in it."""

    text: str
    names: tuple[str, ...]
    #: For each token in order: its start and stop in the text, and its player's position.
    spans: Array
    owners: Array

    def __post_init__(self) -> None:
        read_only(self.spans)
        read_only(self.owners)

    @classmethod
    def of(cls, text: str, split: Any, bag: bool) -> Document:
        if not isinstance(text, str):
            raise TypeError(
                f"text must be one string, not a {type(text).__name__}. Make a game for each text."
            )
        text = str(text)
        spans = [span for span in _spans(text, split) if span[0] < span[1]]
        if not spans:
            raise ValueError(
                f"There is nothing to explain: split= finds no part in {text!r:.60}."
                + " To explain punctuation, pass split='characters'." * bool(text.strip())
            )
        tokens = [text[start:stop] for start, stop in spans]
        labels = tokens if bag else _numbered(tokens)
        position = {name: j for j, name in enumerate(dict.fromkeys(labels))}
        return cls(text, tuple(position), np.array(spans), np.array([position[x] for x in labels]))

    def pieces(self) -> list[str]:
        """The whole text, cut so that tokens are at odd positions and the rest at even ones."""
        cuts = [0, *self.spans.ravel().tolist(), len(self.text)]
        return [self.text[start:stop] for start, stop in itertools.pairwise(cuts)]

    def fingerprint(self) -> str:
        return xxhash.xxh3_128_hexdigest(ascii(self.pieces()).encode())


def stand_ins(pieces: list[str], mask: str, split: Any) -> list[str]:
    """The pieces as they read when hidden. Without its emoji, "love❤you" stays two words."""
    hidden = list(pieces)
    hidden[1::2] = [mask] * (len(pieces) // 2)
    if not mask and split == "words":
        for at in range(3, len(pieces), 2):
            if not pieces[at - 1] and _WORD.match(pieces[at - 2]):
                hidden[at] = " "
    return hidden


def _spans(text: str, split: Any) -> list[tuple[int, int]]:
    if hasattr(split, "finditer"):
        return [match.span() for match in split.finditer(text)]
    if callable(split):
        return _locate(text, split(text))
    check_option("split", split, SPLITS)
    return _spans(text, SPLITS[split])


def _locate(text: str, tokens: Iterable[Any]) -> list[tuple[int, int]]:
    """Spans from a tokenizer's answer, which is substrings or (start, stop) pairs, in order."""
    spans, done = [], 0
    for token in tokens:
        if isinstance(token, str):
            start = text.find(token, done)
            stop = start + len(token)
        else:
            start, stop = token
            if start == stop:  # a special token, which stands for no text
                continue
        if not done <= start <= stop <= len(text):
            raise ValueError(
                f"split= returned {token!r}, which is not in the text after position {done}. It "
                "must return unchanged pieces of the text, or their (start, stop), in order."
            )
        spans.append((start, stop))
        done = stop
    return spans


def _numbered(tokens: list[str]) -> list[str]:
    """A name for each token: "not", and then "not (2)"."""
    taken, seen, names = set(tokens), Counter[str](), []
    for token in tokens:
        seen[token] += 1
        name = token
        if seen[token] > 1:
            while (name := f"{token} ({seen[token]})") in taken:
                seen[token] += 1
        names.append(name)
    return names
