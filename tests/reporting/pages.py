"""A report whose every text would do harm as markup, on a model simple enough to work by hand."""

from functools import cache

import numpy as np
import pandas as pd

import xaikit as xk

SCRIPT = "</script><script>document.title='run'</script>"
IMAGE = '"><img src=x onerror="document.title=`run`">'
PRICE, AREA = "price in $ & $ <b>", "area {{ 7 * 7 }}"
LEVELS = {SCRIPT: 0.0, "=1+1 <!--": 5.0, "a level with a very long name " * 4: 20.0}


def price_model(d):
    return 3 * d[PRICE] + d[AREA].map(LEVELS) + d.rooms * d[PRICE] / 10


@cache
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            PRICE: rng.integers(0, 41, 200),
            AREA: rng.choice(list(LEVELS), 200),
            "rooms": rng.integers(1, 6, 200),
            "built": pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(0, 9, 200), "D"),
        },
        index=[IMAGE, *range(1, 200)],
    )
    return X, price_model(X) + rng.normal(size=200)


@cache
def hostile_report():
    X, y = data()
    ex = xk.Explainer(price_model, X, y.rename(IMAGE), label=SCRIPT)
    return xk.report(ex, X.iloc[[0, 1]], notes=[IMAGE], r=False, random_state=0)
