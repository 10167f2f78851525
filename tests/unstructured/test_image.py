import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import xaikit as xk
from tests.support import Counted, shapley_by_definition

RNG = np.random.default_rng(0)
IMAGE = RNG.integers(0, 256, (6, 8, 3), dtype=np.uint8)
#: Labels with gaps, on pixels that do not touch.
SEGMENTS = RNG.choice([-1, 2, 3, 7, 40], (6, 8))
PHOTO = data.chelsea()[::5, ::5]


def model(images):
    pixels = images.reshape(len(images), -1) / 255
    return np.tanh(pixels @ np.cos(np.arange(pixels.shape[1]))) + pixels[:, :9].prod(axis=1)


def own_means(image):
    fill = np.zeros(image.shape)
    for label in np.unique(SEGMENTS):
        fill[label == SEGMENTS] = image[label == SEGMENTS].mean(axis=0, dtype=float)
    return (fill if image.dtype.kind == "f" else fill.round()).astype(image.dtype)


IMAGES = {
    "colour": IMAGE,
    "grey": IMAGE[..., 0],
    "one channel": IMAGE[..., :1],
    "float": (IMAGE / 100 - 1).astype(np.float32),
    "half": IMAGE.astype(np.float16),
    "16 bits, big-endian": (IMAGE[..., 0].astype(int) * 200).astype(">u2"),
    "five bands, column-major": np.asfortranarray(np.dstack([IMAGE, IMAGE[..., :2]])),
    "boolean": IMAGE[..., 0] > 100,
}


@pytest.mark.parametrize("name", IMAGES)
def test_against_the_definition(name):
    image = IMAGES[name]

    def strict(images):
        assert (images.dtype, images.shape[1:]) == (image.dtype, image.shape)
        scores = model(images.astype(float))
        images[:] = 0  # a model may work in place
        return scores

    def worth(shown):
        altered, kept = own_means(image), np.isin(SEGMENTS, list(shown))
        altered[kept] = image[kept]
        return model(altered[None].astype(float))[0]

    values = xk.image_game(strict, image, segments=SEGMENTS, hide="mean").shapley()
    assert values.players == (-1, 2, 3, 7, 40)
    assert_allclose(values.contributions, shapley_by_definition(values.players, worth), atol=1e-9)
    assert_array_equal(values.heatmap[SEGMENTS == 7], values.contributions[7])
    assert image.flags.writeable
    values.plot().figure.canvas.draw()


@pytest.mark.parametrize(
    ("hide", "expected"),
    [
        (0, 0),
        ((255, 0, 9), [255, 0, 9]),
        ("image_mean", IMAGE.mean(axis=(0, 1)).round()),
        (IMAGE[::-1], IMAGE[::-1]),
    ],
)
def test_what_hides_a_segment(hide, expected):
    shown = xk.image_game(model, IMAGE, segments=SEGMENTS, hide=hide).render([[1, 0, 1, 1, 1]])
    assert_array_equal(shown[0], np.where((SEGMENTS == 2)[..., None], expected, IMAGE))


def test_by_default_a_colour_gets_its_credit():
    image = np.zeros((4, 8, 3))
    image[:, :4, 0] = 1
    game = xk.image_game(lambda images: images[:, 0, 0, 0], image, segments=(1, 2))
    assert game.shapley().contributions.tolist() == [0.5, 0]


@pytest.mark.parametrize("side", [16, 160])
def test_a_blur_is_gaussian_within_each_channel(side):
    image = np.zeros((side, side, 3))
    image[side // 3 :, :, 0] = 1
    (blurred,) = xk.image_game(model, image, segments=(2, 2), hide="blur").render([[0] * 4])
    assert_allclose(blurred, gaussian_filter(image, (side / 4, side / 4, 0)), atol=0.02)


def test_lime_equals_the_lime_package_on_its_samples():
    theirs = pytest.importorskip("lime.lime_image").LimeImageExplainer(random_state=0)
    image, segments = IMAGE / 1.0, np.unique(SEGMENTS, return_inverse=True)[1].reshape(6, 8)
    samples, fit = [], theirs.base.explain_instance_with_data
    theirs.base.explain_instance_with_data = lambda z, *a, **k: samples.append(z) or fit(z, *a, **k)
    expected = theirs.explain_instance(
        image, lambda x: model(x)[:, None], num_samples=200, segmentation_fn=lambda _: segments
    )
    found = xk.image_game(model, image, segments=segments, hide="mean").lime(draws=samples[0])
    assert found.weights.to_dict() == pytest.approx(dict(expected.local_exp[0]), abs=1e-12)
    assert found.r2 == pytest.approx(expected.score)


def test_lime_recovers_an_additive_model():
    game = xk.image_game(lambda x: x.sum(axis=(1, 2, 3)), IMAGE, segments=SEGMENTS, hide=0)
    sums = [IMAGE[label == SEGMENTS].sum() for label in game.players]
    assert_allclose(game.lime(budget=20_000, random_state=0).weights, sums, rtol=1e-3)


@pytest.mark.parametrize("segments", [None, 20, "quickshift", "felzenszwalb"])
def test_superpixels_do_not_depend_on_the_images_type(segments):
    found = xk.image_game(model, PHOTO, segments=segments).segments
    assert 3 <= len(np.unique(found)) <= 80
    for same in (PHOTO / 255, PHOTO.astype(np.float32), Image.fromarray(PHOTO).convert("RGBA")):
        assert_array_equal(xk.image_game(model, same, segments=segments).segments, found)


def test_grey_and_wide_ranges_are_segmented_too():
    for image in (PHOTO[..., 0], PHOTO[..., 0].astype(np.uint16) * 200, PHOTO / 50 - 2):
        assert 25 <= len(xk.image_game(model, image).players) <= 70


def test_a_grid_a_function_and_a_palette():
    grid = xk.image_game(model, IMAGE, segments=(2, 4)).segments
    assert_array_equal(grid, np.kron(np.arange(8).reshape(2, 4), np.ones((3, 2))))
    assert xk.image_game(model, IMAGE, segments=lambda x: x[..., 0] > 99).players == (0, 1)
    palette = Image.fromarray(IMAGE).quantize()
    shown = xk.image_game(model, palette, segments=(1, 2)).render([[1, 1]])[0]
    assert_allclose(shown / 1.0, IMAGE, atol=8)


def test_one_segment_gets_the_whole_difference():
    game = xk.image_game(model, IMAGE, segments=np.zeros((6, 8)), hide=0)
    assert game.shapley().contributions[0] == pytest.approx(model(IMAGE[None])[0])
    assert "penalty shrinks" in repr(game.lime(random_state=0))
    game.shapley().plot().figure.canvas.draw()


@pytest.mark.parametrize("method", ["leverage", "kernel", "permutation", "strumbelj"])
def test_segments_that_hiding_leaves_alone_get_nothing(method):
    image = IMAGE * (np.arange(8) >= 4)[:, None]
    game = xk.image_game(model, image, segments=(3, 4), hide=0)
    exact = game.shapley(method="exact").contributions
    values = game.shapley(method=method, budget=1000, random_state=0)
    assert not values.heatmap[:, :4].any()
    assert (abs(values.contributions - exact) <= 4 * values.stderr + 1e-9).all()


def test_memory_is_bounded_by_the_batch():
    image = RNG.random((128, 128, 3))
    counted = Counted(lambda x: x[:, ::40, ::40].sum(axis=(1, 2, 3)))
    game = xk.image_game(counted, image, segments=(5, 5), batch_size=4)
    game.lime(budget=10)
    tracemalloc.start()
    game.lime(budget=600)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counted.largest == 4
    assert peak < 8 * image.nbytes


def test_an_overlay_tints_by_sign_and_shows_the_highest_outputs():
    image = np.array([[1.0, 1, -2, -2, 0.1, 0.1]] * 2)
    game = xk.image_game(lambda x: x.sum(axis=(1, 2)), image, segments=(1, 3), hide=0)
    up, down, small = game.shapley().plot(max_players=2).images[-1].get_array()[0, ::2]
    assert up[0] > up[2]
    assert down[2] > down[0]
    assert down[3] > up[3] > 0.01 > small[3]

    names = ["crane", *"abcdef", "crane"]
    many = xk.image_game(
        lambda x: np.outer(model(x) + 5, range(8)),
        IMAGE,
        segments=SEGMENTS,
        classes=names,
        scale="link",
    )
    titles = [ax.get_title() for ax in many.shapley().plot().axes[:-1]]
    assert len(titles) == 6
    assert titles[0].startswith("margin for crane (7)")


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("cat.png", {}, "Read a file first"),
        (IMAGE[None], {}, "one image"),
        (IMAGE[:0], {}, "one image"),
        (np.moveaxis(IMAGE, 2, 0), {}, "channels last"),
        (IMAGE * np.nan, {}, "NaN"),
        (IMAGE, {"segments": SEGMENTS.T}, r"in shape \(6, 8\)"),
        (IMAGE, {"segments": SEGMENTS / 2}, "whole number"),
        (IMAGE, {"segments": 0}, "at least 1"),
        (IMAGE, {"segments": "slick"}, "Did you mean 'slic'"),
        (IMAGE, {"segments": (6, 8), "hide": "mean"}, "leaves this image as it is"),
        (IMAGE, {"hide": 0.5}, "cannot hold"),
        (IMAGE, {"hide": 300}, "cannot hold"),
        (IMAGE, {"hide": (0, 0)}, "for each channel"),
        (IMAGE, {"hide": "blurred"}, "Did you mean 'blur'"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xk.image_game(model, image, **{"segments": SEGMENTS} | options)


def test_errors_name_the_extras(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.segmentation", None)
    assert len(xk.image_game(model, IMAGE, segments=(2, 2)).players) == 4
    with pytest.raises(ImportError, match="pip install scikit-image"):
        xk.image_game(model, IMAGE)
    for method in (xk.gradient_shap, xk.deep_shap):
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "torch", None)
            with pytest.raises(ImportError, match="pip install torch"):
                method(model, IMAGE)
