"""The game of an image's segments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.games.family import Family
from xaikit.unstructured.game import PartGame
from xaikit.unstructured.picture import Picture
from xaikit.unstructured.scoring import Scorer

#: Numbers in one batch of altered images (13 of 224 × 224 in colour), and a cap for small ones.
BATCH_CELLS, BATCH_IMAGES = 2**21, 2**10


def image_game(
    predict: Any,
    image: Any,
    *,
    segments: Any = None,
    hide: Any = "image_mean",
    classes: Any = None,
    output: Any = None,
    top: int | None = None,
    scale: str = "response",
    label: str | None = None,
    batch_size: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ImageGame:
    """The game in which an image's segments earn its prediction. Solve it with ``.shapley()``
    or ``.lime()``.

    Parameters
    ----------
    predict
        A function of an array of images, each with the shape and type of ``image``, that returns
        a score, or a row of scores, for each. Or an estimator that takes such arrays.
    image
        Height × width, or height × width × channels, of any numeric type; or a Pillow image.
    segments
        About how many SLIC superpixels to find (by default 50); ``"quickshift"`` or
        ``"felzenszwalb"``; ``(rows, columns)`` for a grid; an array with each pixel's label; or
        a function of the image that returns one.
    hide
        What replaces a hidden segment: the ``"image_mean"`` colour, its own ``"mean"``, a
        ``"blur"``, a number, a colour, or the pixels of another image.
    classes, output, top, scale, label, batch_size, n_jobs, progress
        As in :func:`text_game`. One batch of images is held at a time.

    Examples
    --------
    >>> import numpy as np, xaikit as xk
    >>> image = np.array([[1, 1, 5, 5], [1, 1, 5, 5]])
    >>> game = xk.image_game(lambda images: images.sum(axis=(1, 2)), image, segments=(1, 2), hide=0)
    >>> game.shapley().contributions.tolist()
    [4.0, 20.0]
    """
    picture = Picture.of(image, segments)
    hidden = picture.hidden(hide)
    if np.array_equal(hidden, picture.image):
        raise ValueError(
            f"hide={hide!r:.30} leaves this image as it is, so no segment could matter. "
            "Choose another, such as a colour that the image lacks."
        )
    whole = picture.image[None].copy()
    scorer = Scorer.of(
        predict, whole, classes=classes, output=output, top=top, scale=scale, label=label
    )
    # The result holds the segments themselves, however they were given.
    named = segments is None or isinstance(segments, str | int | tuple)
    fitting = max(1, min(BATCH_IMAGES, BATCH_CELLS // hidden.size))
    return ImageGame(
        picture,
        hidden,
        scorer,
        {"segments": segments if named else "given", "hide": np.asarray(hide)[()]},
        budget=max(2000, 20 * len(picture.names)),
        batch_size=fitting if batch_size is None else batch_size,
        n_jobs=n_jobs,
        progress=progress,
    )


class ImageGame(PartGame):
    """What :func:`image_game` returns."""

    _function, _lime_budget, _lime_terms = "image_game", 1000, None

    def __init__(
        self,
        picture: Picture,
        hidden: Array,
        scorer: Scorer,
        arguments: dict[str, Any],
        **options: Any,
    ) -> None:
        super().__init__(picture, scorer, arguments, **options)
        self._picture, owners = picture, picture.owners.ravel()
        # As bytes, every type of image is alike, and a run of one segment is one copy.
        self._forms = np.stack([hidden, picture.image], dtype=hidden.dtype)
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        self._owners = owners[starts]
        self._edges = np.append(starts, owners.size) * (hidden.nbytes // owners.size)
        changed = (hidden != picture.image).reshape(owners.size, -1).any(axis=1)
        self._changes = np.bincount(owners, changed) > 0

    @property
    def segments(self) -> Array:
        """Each pixel's label, which is its player."""
        return self._picture.segments

    def render(self, coalitions: Array) -> Array:
        """The images that the model is given, for a boolean array of coalitions × players."""
        shown, forms = self._coalitions(coalitions), self._forms
        images = np.empty((len(shown), *forms.shape[1:]), forms.dtype)
        sources, targets = (a.reshape(-1, forms[0].size).view(np.uint8) for a in (forms, images))
        _paste(sources, self._edges, self._owners, shown.view(np.uint8), targets)
        return images

    def family(self, count: Callable[[int], None]) -> Family:
        """Segments that look the same when hidden, such as a black border, get exactly nothing."""
        return replace(
            super().family(count), active=lambda games: np.tile(self._changes, (len(games), 1))
        )

    def _draw(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Hide each segment with probability one half."""
        return rng.integers(0, 2, (n_samples, len(self.players)), dtype=bool)


@inner_kernel
def _paste(forms: Array, edges: Array, owners: Array, shown: Array, images: Array) -> None:
    for i in range(len(images)):
        for run in range(len(owners)):
            source = forms[shown[i, owners[run]], edges[run] : edges[run + 1]]
            target = images[i, edges[run] : edges[run + 1]]
            for at in range(len(source)):
                target[at] = source[at]
