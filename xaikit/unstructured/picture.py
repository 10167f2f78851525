"""An image and its segments: reading one, dividing it, and what hides a segment."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import xxhash
from scipy import ndimage

from xaikit.core.adapters.torch_modules import is_torch, to_numpy
from xaikit.core.checks import Array, check_count, check_option, read_only
from xaikit.core.extras import require
from xaikit.plots.overlay import displayable

SEGMENTS = 50
#: The blur's standard deviation, as a share of the side of an average segment.
BLUR = 0.5
_WIDEST_GAUSSIAN = 32


@dataclass(frozen=True, eq=False)
class Picture:
    """An image, and which player each pixel belongs to."""

    image: Array
    #: The segments' labels, and height × width of positions among them.
    names: tuple[int, ...]
    owners: Array

    def __post_init__(self) -> None:
        read_only(self.image)
        read_only(self.owners)

    @classmethod
    def of(cls, image: Any, segments: Any) -> Picture:
        pixels = _read(image)
        labels = np.asarray(_segment(pixels, segments))
        whole = labels.dtype.kind in "biu" or (labels.dtype.kind == "f" and not (labels % 1).any())
        if labels.shape != pixels.shape[:2] or not whole:
            raise ValueError(
                f"segments must give a whole number for each pixel, in shape {pixels.shape[:2]}; "
                f"these have shape {labels.shape} and type {labels.dtype}."
            )
        names, owners = np.unique(labels, return_inverse=True)
        return cls(pixels, tuple(map(int, names)), owners.reshape(labels.shape).astype(np.int32))

    @property
    def segments(self) -> Array:
        """Each pixel's label."""
        return np.array(self.names)[self.owners]

    def hidden(self, hide: Any) -> Array:
        """The image with every segment hidden, in its own type."""
        image = self.image
        if isinstance(hide, str):
            check_option("hide", hide, ("mean", "image_mean", "blur"))
            fill = self._smoothed(hide).reshape(image.shape)
            return (fill if image.dtype.kind == "f" else fill.round()).astype(image.dtype)
        fill = np.asarray(hide)
        if fill.shape not in ((), image.shape[2:], image.shape) or fill.dtype.kind not in "biuf":
            raise ValueError(
                "hide must be 'mean', 'image_mean', 'blur', a number, a number for each channel, "
                f"or an image of shape {image.shape}; not {hide!r:.60}."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            cast = fill.astype(image.dtype)
        if not np.all(np.isfinite(cast) if image.dtype.kind == "f" else cast == fill):
            raise ValueError(f"An image of type {image.dtype} cannot hold hide={hide!r:.60}.")
        return np.array(np.broadcast_to(cast, image.shape), order="C")

    def _smoothed(self, hide: str) -> Array:
        """Height × width × channels."""
        image, owners = np.atleast_3d(self.image).astype(float), self.owners.ravel()
        if hide == "blur":
            sigma = BLUR * np.sqrt(owners.size / len(self.names))
            if sigma <= _WIDEST_GAUSSIAN:
                return np.asarray(ndimage.gaussian_filter(image, (sigma, sigma, 0)))
            # Three boxes make nearly a Gaussian, in the same time at any width.
            for axis in (0, 1) * 3:
                image = ndimage.uniform_filter1d(image, 2 * int(sigma) + 1, axis)
            return image
        if hide == "image_mean":
            return np.broadcast_to(image.mean(axis=(0, 1)), image.shape)
        sums = [np.bincount(owners, channel) for channel in image.reshape(owners.size, -1).T]
        return np.asarray((np.array(sums) / np.bincount(owners)).T[self.owners])

    def fingerprint(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.image.tobytes() + self.owners.tobytes())


def _read(image: Any) -> Array:
    if getattr(image, "mode", None) in ("P", "PA"):  # Pillow would give positions in a palette
        image = image.convert("RGB")
    pixels = np.array(to_numpy(image) if is_torch(image, "Tensor") else image, order="C")
    if pixels.dtype.kind not in "biuf":
        raise TypeError(
            f"image must be an array of numbers, not {image!r:.60}. Read a file first, for "
            "example with PIL.Image.open."
        )
    channels_first = pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4
    if pixels.ndim not in (2, 3) or not pixels.size or channels_first:
        raise ValueError(
            f"image must be one image, height × width or height × width × channels, not shape "
            f"{pixels.shape}." + " Move its channels last." * channels_first
        )
    if not np.isfinite(pixels).all():
        raise ValueError("image holds NaN or infinity. Fill those pixels first.")
    return pixels


def _segment(image: Array, segments: Any) -> Any:
    if callable(segments):
        return segments(image.copy())
    if isinstance(segments, tuple) and len(segments) == 2 and np.ndim(segments) == 1:
        rows, columns = (
            np.arange(size) * check_count("A grid's side", n) // size
            for n, size in zip(segments, image.shape[:2], strict=True)
        )
        return rows[:, None] * segments[1] + columns
    if isinstance(segments, Integral | float):
        return _superpixels(image, "slic", check_count("segments", segments))
    if segments is None or isinstance(segments, str):
        method = "slic" if segments is None else segments
        check_option("segments", method, ("slic", "quickshift", "felzenszwalb"))
        return _superpixels(image, method, SEGMENTS)
    return segments


def _superpixels(image: Array, method: str, count: int) -> Array:
    """Segments of the image as it would be shown, so that its type and range do not matter."""
    needed_by = "Finding segments (unless you pass your own, or a grid)"
    segmentation = require("skimage.segmentation", needed_by, "scikit-image")
    rgb = displayable(image)
    if method == "slic":
        return np.asarray(segmentation.slic(rgb, count, compactness=20, start_label=0))
    if method == "quickshift":  # with the lime package's settings
        return np.asarray(segmentation.quickshift(rgb, 0.2, 4, 200, rng=0))
    smallest = rgb[..., 0].size // (4 * count)
    return np.asarray(segmentation.felzenszwalb(rgb, 100, min_size=smallest))
