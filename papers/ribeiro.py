"""Ribeiro, Singh and Guestrin (2016), "Why Should I Trust You?", section 5.2, Figures 6 and 7.

A transparent classifier uses at most ten words of a text. How many does a ten-word explanation
recall? On book and DVD reviews the paper has 92.1% and 90.2% for a sparse logistic regression,
97.0% and 97.8% for a tree, and 17–21% for a random choice. The reviews are not bundled, so only the
protocol is replicated, on YouTube comments of over 20 distinct words, with 1,000 samples. These are
shorter than reviews, which makes the task easier. The paper's claim is a recall over 90%.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk
from papers.findings import Finding, claimed

K, TEXTS = 10, 50
WORD = re.compile(r"\w+")


def run() -> Iterator[Finding]:
    X, y = xk.datasets.youtube_spam()
    texts = X.text.str.lower().drop_duplicates()
    train, test = train_test_split(texts, test_size=0.4, random_state=0)
    words = CountVectorizer(binary=True, token_pattern=WORD.pattern).fit(train)
    counts, vocabulary = words.transform(train), words.get_feature_names_out()
    test = [text for text in test if len(set(words.build_analyzer()(text))) > 2 * K]

    sparse = SGDClassifier("log_loss", penalty="l1", alpha=0.01, random_state=0)
    tree = DecisionTreeClassifier(max_depth=K, random_state=0)
    for name, classifier in (("Sparse regression", sparse), ("Tree", tree)):
        model = make_pipeline(words, classifier.fit(counts, y[train.index]))
        gold = {text: set(vocabulary[used(classifier, words.transform([text]))]) for text in test}
        recalls, chances = [], []
        for seed, text in enumerate([t for t in test if 0 < len(gold[t]) <= K][:TEXTS]):
            game = xk.text_game(model, text, split=WORD)
            weights = game.lime(n_features=K, budget=1000, random_state=seed).weights
            chosen = set(weights.abs().nlargest(K).index)
            recalls.append(len(chosen & gold[text]) / len(gold[text]))
            chances.append(K / len(game.players))
        recall, chance = float(np.mean(recalls)), np.mean(chances)
        obtained = f"{recall:.1%} on {len(recalls)} texts; {chance:.0%} by chance"
        yield claimed(f"{name}, recall", "over 90%", obtained, recall > 0.9)


def used(classifier: Any, counts: Any) -> Any:
    """The words of one text that have a weight, or that are tested on its path down the tree."""
    if isinstance(classifier, DecisionTreeClassifier):
        relevant = classifier.tree_.feature[classifier.decision_path(counts).indices]
    else:
        relevant = np.flatnonzero(classifier.coef_)
    return np.intersect1d(counts.indices, relevant)
