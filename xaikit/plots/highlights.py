"""A text as HTML, with each token tinted by a number."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xaikit.plots import style

#: The opacity of the strongest tint, under which text stays readable on light and dark pages.
STRONGEST = 0.7


def highlighted(pieces: Sequence[str], panels: Mapping[str, Any]) -> str:
    """The text under each caption, on one scale. Tokens are the ``pieces`` at odd positions."""
    largest = max(float(np.abs(values).max()) for values in panels.values())
    blocks = []
    for caption, values in panels.items():
        marked = [html.escape(piece) for piece in pieces]
        marked[1::2] = [
            _tinted(token, value, largest)
            for token, value in zip(marked[1::2], values, strict=True)
        ]
        blocks.append(
            f'<p style="margin:0.6em 0 0.2em;white-space:pre-line">'
            f"<b>{html.escape(caption)}</b></p>"
            '<p dir="auto" style="margin:0;line-height:1.8;white-space:pre-wrap;'
            f'unicode-bidi:plaintext;overflow-wrap:anywhere">{"".join(marked)}</p>'
        )
    key = " ".join(
        _tinted(f"{verb} by {style.number(largest)}", sign * largest, largest)
        for verb, sign in (("lowers", -1), ("raises", 1))
    )
    blocks += [f'<p style="margin:0.6em 0;font-size:smaller">{key}</p>'] * bool(largest)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _tinted(markup: str, value: float, largest: float) -> str:
    if not value:
        return markup
    alpha = round(255 * STRONGEST * abs(value) / largest)
    colour = f"{style.UP if value > 0 else style.DOWN}{alpha:02X}"
    return (
        f'<span title="{style.number(value, signed=True)}" '
        f'style="background:{colour};border-radius:3px;padding:2px 0">{markup}</span>'
    )
