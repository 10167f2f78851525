import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import xaikit as xk
from xaikit.unstructured import text as text_module
from xaikit.unstructured.vectorizers import WordCounts

WORDS = ["the", "Cat", "sat", "on", "a", "mat", "don't", "café", "好看", "ΟΔΟΣ", "❤", "UNK", "the"]
RNG = np.random.default_rng(0)
CORPUS = [" ".join(RNG.choice(WORDS, 12)) for _ in range(150)]
TEXT = "The Cat sat, don't sit on the mat❤café a Cat!"


def fitted(*steps):
    return make_pipeline(*steps, Ridge()).fit(CORPUS, np.sin(np.arange(len(CORPUS))))


def route_of(model, text=TEXT, **options):
    """The route taken, once its worths have been found equal to the model's."""
    game = xk.text_game(model, text, **options)
    coalitions = (
        np.random.default_rng(0).random((60, len(game.players))) < np.linspace(0, 1, 60)[:, None]
    )
    assert_allclose(game.play(coalitions)[:, 0], model.predict(game.render(coalitions)), atol=1e-12)
    assert_allclose(game.worth([]), model.predict(game.render(coalitions[:1])), atol=1e-12)
    return game.lime(budget=5).provenance.route


@pytest.mark.parametrize(
    "steps",
    [
        [TfidfVectorizer()],
        [TfidfVectorizer(ngram_range=(1, 3), sublinear_tf=True, min_df=3)],
        [TfidfVectorizer(ngram_range=(2, 2), stop_words=["the", "on"], binary=True)],
        [CountVectorizer(lowercase=False, strip_accents="unicode"), TfidfTransformer()],
        [CountVectorizer(ngram_range=(3, 4), binary=True)],
    ],
)
@pytest.mark.parametrize("options", [{}, {"bag": False, "mask": " UNK "}, {"split": "sentences"}])
def test_counting_gives_the_models_own_numbers(steps, options):
    assert route_of(fitted(*steps), **options) == "word counts"


@pytest.mark.parametrize(
    ("vectorizer", "text", "options"),
    [
        (TfidfVectorizer(analyzer="char"), TEXT, {}),
        (TfidfVectorizer(token_pattern=r"\S+"), TEXT, {}),
        (TfidfVectorizer(strip_accents="ascii"), TEXT, {}),
        (TfidfVectorizer(), "the 好看 cat", {}),
        (TfidfVectorizer(), TEXT, {"split": "characters"}),
        (TfidfVectorizer(), "a b", {}),
    ],
)
def test_other_cases_call_the_model(vectorizer, text, options):
    assert route_of(fitted(vectorizer), text, **options) == "general"


PAIRS = fitted(TfidfVectorizer(ngram_range=(1, 2)))


@given(st.lists(st.sampled_from([*WORDS, " ", " ", " ", ".", "\n"])), st.sampled_from(["", "UNK"]))
def test_the_route_is_right_without_its_check(pieces, mask):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module.np, "allclose", lambda *_: True)
        route_of(PAIRS, "".join([*pieces, " cat"]), mask=mask)


def test_a_route_that_disagrees_is_not_taken(monkeypatch):
    counts = WordCounts._counts
    monkeypatch.setattr(WordCounts, "_counts", lambda self, shown: counts(self, ~shown))
    assert route_of(PAIRS) == "general"
