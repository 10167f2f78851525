"""Column-wise transformers of every kind that is read, and data for them."""

import numpy as np
from sklearn import feature_selection as fs
from sklearn import preprocessing as pp
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline

from tests.support import mixed_data, mixed_model

NUMBERS, LABELS = ["size", "share", "rooms"], ["area", "grade", "lift"]


def data(n=80, holes=False, seed=0):
    X = mixed_data(n, seed)
    y = mixed_model(X)
    if holes:
        X.loc[X.index[::7], "share"] = np.nan
        X.loc[X.index[3::9], "area"] = np.nan
    return X, y


def hot(**options):
    return pp.OneHotEncoder(**{"handle_unknown": "ignore", "sparse_output": False, **options})


def both(numbers="passthrough", labels=None, **options):
    return make_column_transformer((numbers, NUMBERS), (labels or hot(), LABELS), **options)


STEPS = {
    "scaled": both(pp.StandardScaler()),
    "nested": make_pipeline(
        both(make_pipeline(pp.RobustScaler(), "passthrough", pp.MinMaxScaler())), pp.MaxAbsScaler()
    ),
    "sparse": both(pp.StandardScaler(), hot(sparse_output=True), sparse_threshold=1),
    "pandas": both(pp.PowerTransformer()).set_output(transform="pandas"),
    "two_stages": make_pipeline(
        both(verbose_feature_names_out=False),
        make_column_transformer(
            (pp.StandardScaler(), ["area_west", "size"]), remainder="passthrough"
        ),
    ).set_output(transform="pandas"),
    "remainder": make_column_transformer(
        (hot(), ["grade", "area"]), ("drop", ["share"]), (hot(), []), remainder="passthrough"
    ),
    "remainder_scaled": make_column_transformer((hot(), [4, 3]), remainder=pp.StandardScaler()),
    "twice_weighted": ColumnTransformer(
        [
            ("a", pp.SplineTransformer(include_bias=False), ["size", "rooms"]),
            ("b", hot(), ["rooms", "area"]),
            ("c", pp.Binarizer(threshold=0.5), slice(0, 2)),
        ],
        transformer_weights={"a": 3.0, "b": -2.0},
    ),
    "union": both(
        FeatureUnion(
            [
                ("a", pp.QuantileTransformer(n_quantiles=9)),
                ("b", "drop"),
                ("c", "passthrough"),
                ("d", pp.FunctionTransformer(np.tanh)),
            ]
        )
    ),
    "bins": both(pp.KBinsDiscretizer([2, 4, 3], strategy="uniform"), hot(sparse_output=True)),
    "ordinal": both(
        pp.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
        pp.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    ),
    "dropped_levels": both(labels=hot(drop="if_binary", handle_unknown="error")),
    "infrequent": both(labels=hot(max_categories=2, handle_unknown="infrequent_if_exist")),
    "target": both(labels=pp.TargetEncoder(target_type="continuous")),
    "selected": make_pipeline(both(), fs.SelectKBest(fs.f_regression, k=7), fs.RFE(Ridge())),
    "powers": make_column_transformer(
        (hot(), LABELS), (pp.PolynomialFeatures(3), ["share"]), (pp.PolynomialFeatures(1), NUMBERS)
    ),
    "text": make_column_transformer(
        (make_pipeline(TfidfVectorizer(analyzer="char"), TruncatedSVD(2, random_state=0)), "area"),
        ("passthrough", NUMBERS),
    ),
    "holes": make_column_transformer(
        (SimpleImputer(add_indicator=True), NUMBERS),
        (MissingIndicator(features="all"), ["share", "size"]),
        (make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), hot()), ["area"]),
        (hot(), ["area", "grade"]),
    ),
}


def fitted(name, final, y=None, n=80):
    """A Pipeline of these steps and `final`, and its data."""
    X, target = data(n, holes=name == "holes")
    model = make_pipeline(clone(STEPS[name]), final)
    return model.fit(X, target if y is None else y(target)), X


def dense(matrix):
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)
