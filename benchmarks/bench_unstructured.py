"""Text and image LIME beside the lime package, text Shapley values beside shap, and gradient
methods beside shap and Captum.

LIME's answers are asserted equal by giving xaikit the samples that the lime package drew. Both
sides get the same segments, and finding them is not timed. The gradient lines need PyTorch and
Captum (the `test-torch` extra), and say so where they are left out.
"""

import contextlib
import io
import itertools
import math
import warnings
from importlib.util import find_spec

import numpy as np
import shap
from lime.lime_image import LimeImageExplainer
from lime.lime_text import LimeTextExplainer
from scipy.special import expit
from skimage import data, segmentation, transform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import xaikit as xk
from benchmarks.harness import Line, against, geometric_mean, peak_megabytes, timed

SEEDS = range(16)


def run(quick):
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):  # peers' bars
        warnings.simplefilter("ignore")
        yield from text_lime(quick)
        yield from image_lime(quick)
        yield from text_shapley(quick)
        if find_spec("torch") and find_spec("captum"):
            from benchmarks.unstructured_networks import gradient_lines

            yield from gradient_lines(quick)
        else:
            yield Line(
                "Gradient methods: left out, as PyTorch or Captum is absent", math.nan, unit=""
            )


def comments():
    """Plain words and single spaces, so that every library finds the same players."""
    X, y = xk.datasets.youtube_spam()
    texts = X["text"].str.lower().str.findall("[a-z]+").str.join(" ")
    return texts.tolist(), y


def both_classes(p):
    return np.column_stack([1 - p, p])


def compare_lime(job, ours, theirs, replayed, target):
    """`replayed()` gives the lime package's weights, and ours from the same samples."""
    expected, found = replayed()
    np.testing.assert_allclose(
        found.weights.iloc[list(expected)], list(expected.values()), atol=1e-7
    )
    return Line(job, timed(ours)[0], timed(theirs, 0.5)[0], "lime", target)


def recording(explainer):
    """A list that receives the samples which the lime package fits its surrogate to."""
    samples, fit = [], explainer.base.explain_instance_with_data

    def record(design, *arguments, **options):
        samples.append(design)
        return fit(design, *arguments, **options)

    explainer.base.explain_instance_with_data = record
    return samples


def text_lime(quick):
    texts, y = comments()
    words = " ".join(texts).split()
    models = {
        "keyword rule": lambda batch: both_classes(
            expit(np.array([text.count("out") + len(text) / 500 - 1 for text in batch]))
        ),
        "TF-IDF": make_pipeline(TfidfVectorizer(), LogisticRegression())
        .fit(texts, y)
        .predict_proba,
    }
    pairs = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression()).fit(texts, y)
    models["TF-IDF of word pairs"] = pairs.predict_proba
    for (name, predict), length in itertools.product(
        models.items(), (30,) if quick else (8, 30, 300)
    ):
        text = " ".join(words[:length])

        def theirs(explainer=None, predict=predict, text=text):
            return (explainer or LimeTextExplainer(random_state=0)).explain_instance(text, predict)

        def ours(predict=predict, text=text, **options):
            return xk.text_game(predict, text).lime(random_state=0, **options)

        def replayed(ours=ours, theirs=theirs):
            samples = recording(explainer := LimeTextExplainer(random_state=0))
            return dict(theirs(explainer).local_exp[1]), ours(draws=samples[0])

        yield compare_lime(f"Text LIME, {length} words, {name}", ours, theirs, replayed, 2)


def image_lime(quick):
    def predict(images):
        corner = images[:, ::16, ::16].reshape(len(images), -1) / 255
        return both_classes(expit(corner @ np.cos(np.arange(corner.shape[1]))))

    for side, count in [(64, 20)] if quick else [(32, 12), (224, 50), (224, 150)]:
        image = (255 * transform.resize(data.astronaut(), (side, side))).astype(np.uint8)
        segments = segmentation.slic(image, count, compactness=20, start_label=0)

        def theirs(explainer=None, image=image, segments=segments):
            return (explainer or LimeImageExplainer(random_state=0)).explain_instance(
                image, predict, hide_color=0, top_labels=None, segmentation_fn=lambda _: segments
            )

        def ours(image=image, segments=segments, **options):
            game = xk.image_game(predict, image, segments=segments, hide=0)
            return game.lime(random_state=0, **options)

        def replayed(ours=ours, theirs=theirs):
            samples = recording(explainer := LimeImageExplainer(random_state=0))
            return dict(theirs(explainer).local_exp[1]), ours(draws=samples[0])

        job = f"Image LIME, {side} × {side}, {segments.max() + 1} segments"
        yield compare_lime(job, ours, theirs, replayed, 2)
    yield Line(f"{job}: peak memory", peak_megabytes(ours), unit="MB")


def squared_errors(model, text, budgets):
    """For each budget and estimator, the mean squared error over words and seeds.

    The samplers read the game from its table, which lets them repeat cheaply. shap's default for
    text, Partition, draws nothing, and estimates Owen values.
    """
    game = xk.text_game(model, text, bag=False)
    exact, table = game.shapley(method="exact").phi[:, 0], game.table()[:, 0]
    everybody = np.ones((1, len(exact)))

    def worth(shown):
        return table[(shown > 0) @ (1 << np.arange(len(exact)))]

    masker = shap.maskers.Text(r"\s+")  # its mask, "...", is no word to these models
    partition = shap.Explainer(lambda batch: model.predict_proba(list(batch))[:, 1], masker)
    kernel = shap.KernelExplainer(worth, 0 * everybody)
    permutation = shap.PermutationExplainer(worth, 0 * everybody, seed=0)
    ours = xk.Game(len(exact), worth, vectorized=True)
    for budget in budgets:
        found = {
            "ours": [ours.shapley(budget=budget, random_state=seed).phi[:, 0] for seed in SEEDS],
            "shap Partition": partition([text], max_evals=budget, silent=True).values,
            "shap Kernel": [
                kernel.shap_values(everybody[0], nsamples=budget, l1_reg=False) for _ in SEEDS
            ],
            "shap Permutation": permutation(
                everybody.repeat(len(SEEDS), 0), max_evals=budget, silent=True
            ).values,
        }
        np.testing.assert_allclose(
            game.shapley(budget=budget, random_state=0).phi[:, 0], found["ours"][0], atol=1e-9
        )
        yield {who: np.mean((values - exact) ** 2) for who, values in found.items()}


def text_shapley(quick):
    """Root mean squared error against enumeration, at equal numbers of texts."""
    texts, y = comments()
    models = {
        "logistic": make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)),
        "network on word pairs": make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), min_df=2),
            MLPClassifier(16, max_iter=30, random_state=0),
        ),
    }
    cases = [text for text in dict.fromkeys(texts) if len(text.split()) == 14][: 2 if quick else 8]
    np.random.seed(0)  # noqa: NPY002 (shap's KernelExplainer has no seed of its own)
    budgets = (100, 300, 1000)
    for name, model in models.items():
        model.fit(texts, y)
        by_text = [list(squared_errors(model, text, budgets)) for text in cases]
        for budget, squares in zip(budgets, zip(*by_text, strict=True), strict=True):
            errors = {who: geometric_mean(s[who] for s in squares) ** 0.5 for who in squares[0]}
            job = f"Text Shapley error, 14 words, {name}, {budget:,} texts"
            yield against(job, errors.pop("ours"), errors, 1, unit="")
