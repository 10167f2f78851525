import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import xaikit as xk
from tests.support import Counted, shapley_by_definition

X, Y = xk.datasets.youtube_spam()
TEXT = "not bad not good but very good"


def mood(texts):
    """Depends on the words' order and on how often they occur."""
    joined = [" ".join(text.split()) for text in texts]
    return np.array(
        [
            np.tanh(t.count("good") - 2 * ("not good" in t) + ("very good" in t) - t.count("bad"))
            for t in joined
        ]
    )


def length(texts):
    return [len(text) for text in texts]


def fitted(classifier, y=Y):
    return make_pipeline(TfidfVectorizer(), classifier).fit(X.text[::4], y[::4])


def test_a_bag_of_words_against_the_definition():
    words = TEXT.split()
    players = list(dict.fromkeys(words))
    expected = shapley_by_definition(
        players, lambda s: mood([" ".join(w for w in words if w in s)])[0]
    )
    values = xk.text_game(mood, TEXT).shapley()
    assert list(values.contributions.index) == players
    assert_allclose(values.contributions, expected, atol=1e-12)
    assert (values.base, values.prediction) == (mood([""])[0], mood([TEXT])[0])


@pytest.mark.parametrize("mask", ["", "[MASK]"])
def test_positions_against_the_definition(mask):
    def worth(shown):
        return mood([" ".join(w if i in shown else mask for i, w in enumerate(TEXT.split()))])[0]

    values = xk.text_game(mood, TEXT, bag=False, mask=mask).shapley()
    assert list(values.players) == ["not", "bad", "not (2)", "good", "but", "very", "good (2)"]
    assert_allclose(values.contributions, shapley_by_definition(range(7), worth), atol=1e-12)


def test_sampled_values_have_honest_errors_and_keep_their_budget():
    model = Counted(mood)
    game = xk.text_game(model, f"{TEXT} or not very bad", bag=False)
    exact, model.rows = game.shapley().contributions, 0
    runs = [game.shapley(budget=300, random_state=seed) for seed in range(20)]
    assert model.rows <= 20 * (300 + 1)  # and the empty text
    z = np.array([(run.contributions - exact) / run.stderr for run in runs])
    assert 0.7 < np.sqrt(np.mean(z**2)) < 1.3


def test_a_long_text_is_sampled_by_default():
    model = Counted(length)
    words = [f"w{'x' * (i % 5)}{i}" for i in range(24)]
    values = xk.text_game(model, " ".join(words), batch_size=999).shapley(random_state=0)
    assert model.rows <= 20_002
    assert model.largest == 999
    assert_allclose(values.contributions, length(words), atol=1e-6)


@pytest.mark.parametrize("bag", [True, False])
@pytest.mark.parametrize(("n_features", "selection"), [(3, "auto"), (8, "auto"), (4, "lasso_path")])
def test_lime_equals_the_lime_package_on_its_samples(bag, n_features, selection):
    lime_text = pytest.importorskip("lime.lime_text")
    model = fitted(LogisticRegression(C=10))
    text = "please check out my song and my new channel you will love this song"
    theirs = lime_text.LimeTextExplainer(bow=bag, feature_selection=selection, random_state=0)
    samples, fit = [], theirs.base.explain_instance_with_data
    theirs.base.explain_instance_with_data = lambda z, *a, **k: samples.append(z) or fit(z, *a, **k)
    expected = theirs.explain_instance(
        text, model.predict_proba, num_features=n_features, num_samples=300
    )

    game = xk.text_game(model, text, bag=bag, mask="" if bag else "UNKWORDZ")
    found = game.lime(n_features=n_features, selection=selection, draws=samples[0])
    positions, weights = zip(*expected.local_exp[1], strict=True)
    assert list(found.to_frame().player) == [game.players[j] for j in positions]
    assert_allclose(found.to_frame().weight, weights, atol=1e-10)
    assert_allclose(
        [found.intercept, found.r2, found.local_prediction],
        [expected.intercept[1], expected.score, expected.local_pred[0]],
    )


def test_lime_tends_to_the_regression_on_all_coalitions():
    """Each number of hidden words is equally likely, and so is each set of that size."""
    from scipy.special import comb

    game = xk.text_game(mood, TEXT)
    z = (np.arange(31)[:, None] >> np.arange(5)) & 1
    y = mood([" ".join(w for w in TEXT.split() if row[game.players.index(w)]) for row in z])
    root = np.sqrt(np.exp(-((1 - np.sqrt(z.mean(axis=1))) ** 2) / 0.125) / comb(5, z.sum(axis=1)))
    limit = np.linalg.lstsq(np.c_[z, np.ones(31)] * root[:, None], y * root)[0][:5]
    runs = [game.lime(budget=20_000, random_state=seed) for seed in range(10)]
    z_scores = np.array([(run.weights - limit) / run.stderr for run in runs])
    assert 0.6 < np.sqrt(np.mean(z_scores**2)) < 1.5
    assert runs[0].provenance.model_rows == 31


@pytest.mark.parametrize(
    ("text", "players"),
    [
        ("Don't stop, l’été 2024_b!", ["Don't", "stop", "l’été", "2024_b"]),
        ("हिन्दी अच्छी है।", ["हिन्दी", "अच्छी", "है"]),
        ("مَرْحَبًا بالعالم", ["مَرْحَبًا", "بالعالم"]),
        ("می\u200cخواهم Привет 안녕 하세요", ["می\u200cخواهم", "Привет", "안녕", "하세요"]),
        ("我爱Python。", ["我", "爱", "Python"]),
        ("コーヒーが好き", ["コーヒー", "が", "好", "き"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        (
            "cafe\u0301 👨\u200d👩\u200d👧❤\ufe0f 🇫🇷",
            ["cafe\u0301", "👨\u200d👩\u200d👧", "❤\ufe0f", "🇫🇷"],
        ),
        ("\ufeffone\r\ntwo\ufeff", ["one", "two"]),
    ],
)
def test_words_in_any_script(text, players):
    assert list(xk.text_game(length, text).players) == players


def test_hiding_a_symbol_does_not_join_two_words():
    game = xk.text_game(length, "love❤you的x")
    assert game.render([[1, 0, 1, 0, 1]]) == ["love you x"]


@pytest.mark.parametrize(
    ("split", "players"),
    [
        ("characters", ["H", "i", "!", "I", "s", "3", ".", "5", "o", "k", "?", "好", "。"]),
        ("sentences", ["Hi!", "Is 3.5 ok?", "好。", "ok"]),
        (re.compile(r"[a-z]+"), ["i", "s", "ok"]),
        (str.split, ["Hi!", "Is", "3.5", "ok?", "好。ok"]),
        (lambda text: [(0, 0), (0, 2), (4, 6), (0, 0)], ["Hi", "Is"]),
    ],
)
def test_other_ways_to_split(split, players):
    assert list(xk.text_game(length, "Hi! Is 3.5 ok? 好。ok \n", split=split).players) == players


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text, self.tints = set(), "", []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.tints += [dict(attributes)] * (tag == "span")

    def handle_data(self, data):
        self.text += data


@given(st.text(), st.booleans(), st.sampled_from(["words", "characters", "sentences"]))
def test_any_text_reaches_the_model_and_the_page_unchanged(text, bag, split):
    game = xk.text_game(length, text := f"{text} a", bag=bag, split=split)
    assert game.render(np.ones((1, len(game.players)))) == [text]
    assert text in Page(game.lime(budget=20, random_state=0).to_html()).text


def test_numbered_names_avoid_the_texts_own():
    game = xk.text_game(length, "a|a (2)|a", bag=False, split=lambda text: text.split("|"))
    assert game.players == ("a", "a (2)", "a (3)")


def test_markup_stays_text():
    text = '<i>good</i> & "$x^$" <u>bad'
    names = ["<em>no", "<em>yes $\\"]
    game = xk.text_game(
        lambda t: (mood(t) + 1) / 2, text, split=str.split, classes=names, label="<s>"
    )
    for result in (game.shapley(), game.lime(budget=50)):
        page = Page(result._repr_html_())
        assert not page.tags & {"i", "u", "em", "s"}
        assert text in page.text
        result.plot().figure.canvas.draw()


def test_tints_follow_sign_and_size():
    def model(texts):
        return [2 * ("up" in text) - ("down" in text) for text in texts]

    up, down, *_key = Page(xk.text_game(model, "up and down").shapley().to_html()).tints
    assert (up["title"], down["title"]) == ("+2", "−1")
    assert "#D55E00B2" in up["style"]
    assert "#0072B259" in down["style"]


def test_classes_come_from_the_model():
    text, model = "check my Psy song", fitted(LogisticRegression())
    for predict in (model, model.predict_proba, lambda texts: model.predict_proba(texts)):
        values = xk.text_game(predict, text).shapley()
        assert values.prediction == pytest.approx(model.predict_proba([text])[0, 1])
    assert xk.text_game(model.predict_proba, text).outputs == ("spam",)
    ham = xk.text_game(model, text, output="ham").shapley()
    assert_allclose(ham.contributions, -values.contributions, atol=1e-12)

    videos = fitted(LogisticRegression(), X.video)
    every = xk.text_game(videos, text).shapley()
    assert every.outputs == tuple(videos.classes_)
    assert_allclose(every.phi.sum(axis=1), 0, atol=1e-12)
    best = xk.text_game(videos, text, top=2).shapley()
    assert best.outputs[0] == videos.predict([text])[0]
    assert_allclose(best.select("Psy").contributions, every.select("Psy").contributions)


def test_a_margin_must_be_asked_for():
    model = fitted(LinearSVC())
    with pytest.raises(ValueError, match="scale='link'"):
        xk.text_game(model, "my song")
    values = xk.text_game(model, "my song", scale="link").shapley()
    assert values.prediction == pytest.approx(model.decision_function(["my song"])[0])
    assert "margin for spam" in repr(values)


def test_one_word():
    game = xk.text_game(mood, "good!")
    assert game.shapley().contributions["good"] == pytest.approx(np.tanh(1))
    assert 0 < game.lime().weights["good"] <= np.tanh(1)


@pytest.mark.parametrize(
    ("predict", "text", "options", "message"),
    [
        (mood, "", {}, "nothing to explain"),
        (mood, " \n", {}, "nothing to explain"),
        (mood, "?!", {}, "split='characters'"),
        (mood, ["a", "b"], {}, "one string, not a list"),
        (mood, float("nan"), {}, "one string, not a float"),
        ("a b", mood, {}, "model comes first"),
        pytest.param(mood, "a " * 5001, {"bag": False}, "limit is 5,000", id="long"),
        (None, "a", {}, "model or a function"),
        (mood, "a", {"split": "word"}, "Did you mean 'words'"),
        (mood, "Ab", {"split": lambda t: [t.lower()]}, "'ab', which is not in the text"),
        (mood, "a", {"mask": None}, "mask must be a string"),
        (mood, "a", {"output": "spam"}, "Unknown output"),
        (mood, "a", {"output": 0, "top": 1}, "not both"),
        (mood, "a", {"batch_size": 0}, "batch_size"),
        (lambda t: ["spam"] * len(t), "a", {}, "scores such as probabilities"),
        (lambda t: [0.5], "a b", {}, r"shape \(1,\) for a batch of 3"),
        (lambda t: [len(x) or np.nan for x in t], "a", {}, "NaN or infinity for the text ''"),
        (make_pipeline(TfidfVectorizer(), LogisticRegression()), "a", {}, "not fitted"),
    ],
)
def test_bad_input(predict, text, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xk.text_game(predict, text, **options).shapley()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 1}, "budget must"),
        ({"budget": 10**9}, "too many"),
        ({"surrogate": "tree"}, "linear surrogate"),
        ({"n_features": 0}, "n_features"),
        ({"width": 0}, "width"),
        ({"draws": np.ones((9, 2))}, "5 columns"),
        ({"draws": np.ones((9, 5)), "budget": 9}, "leave out budget"),
    ],
)
def test_bad_lime_options_cost_no_predictions(options, message):
    game = xk.text_game(model := Counted(mood), TEXT)
    with pytest.raises(ValueError, match=message):
        game.lime(**options)
    assert model.rows == 1
