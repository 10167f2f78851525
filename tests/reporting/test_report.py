import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression

import xaikit as xk
from tests.reporting.pages import IMAGE, data, hostile_report, price_model
from tests.support import marginal_shapley, mixed_data, mixed_model
from xaikit.reporting.outline import OUTLINE


def section(made, key):
    return re.search(f'<section id="{key}">(.*?)</section>', made.html, re.DOTALL)[1]


def test_every_section_is_written_with_its_guide():
    made = hostile_report()
    assert list(made.skipped) == ["r"]
    assert re.findall('<section id="(.*?)"', made.html) == [entry.key for entry in OUTLINE]
    assert all('class="guide"' in section(made, entry.key) for entry in OUTLINE)


def test_the_page_shows_the_shapley_values_of_the_definition():
    X, _ = data()
    first = section(hostile_report(), "shapley").split("</figure>")[0]
    shown = [float(text.replace("−", "-")) for text in re.findall("<b>(.*?)</b>", first)]
    expected = sorted(marginal_shapley(price_model, X[:1], X), key=abs, reverse=True)
    np.testing.assert_allclose(shown, expected, atol=0.051)


def test_the_results_behind_the_page_can_be_verified():
    X, y = data()
    ex = xk.Explainer(price_model, X, y.rename(IMAGE))
    for name in ("importance", "lime", "counterfactual, row 1"):
        assert xk.verify(hostile_report().results[name], ex).passed


def test_a_seed_gives_the_same_page_and_default_rows_span_the_predictions():
    X = mixed_data(30)[["size", "area"]]
    ex = xk.Explainer(lambda d: d["size"] * (1 + (d.area == "west")), X)
    made = xk.report(ex, r=False)
    assert xk.report(ex, r=False, random_state=made.seed).html == made.html
    assert (
        made.results["shapley"].prediction.tolist() == np.sort(ex.predict(X))[[29, 15, 0]].tolist()
    )
    assert "--target" in made.skipped["performance"]
    assert "Not computed" in section(made, "importance")
    assert "nearest neighbours" in section(made, "fidelity")


def test_a_section_that_fails_says_why_and_the_rest_is_written():
    X = mixed_data(30)

    def fussy(d):
        if not d["size"].isin(X["size"]).all():
            raise KeyError("an unknown <size>")
        return mixed_model(d)

    made = xk.report(xk.Explainer(fussy, X, mixed_model(X)), X[:1], r=False, random_state=0)
    assert "KeyError: &#39;an unknown &lt;size&gt;" in section(made, "profiles")
    assert {"performance", "importance", "shapley", "interactions"} <= set(made.results)
    assert "an unknown" in repr(made)


def test_the_page_holds_no_other_rows():
    rng = np.random.default_rng(0)
    names = [f"person-{i:04}" for i in range(300)]
    X = pd.DataFrame({"name": names, "pay": rng.integers(10**6, 10**7, 300)}, index=names)
    ex = xk.Explainer(lambda d: d.pay / 1000, X, X.pay / 999)
    made = xk.report(ex, X[:1], r=False, random_state=0)
    assert list(made.skipped) == ["r"]
    assert set(re.findall(r"person-\d+", made.html)) == {"person-0000"}
    # Bin edges and the ends of a grid are values of the data.
    assert sum(str(pay) in made.html for pay in X.pay) <= 30


def test_several_classes_on_an_array():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(max_iter=300).fit(X, y)
    made = xk.report(xk.Explainer(model, X, y), X[[60]], r=False, max_features=2, random_state=0)
    assert list(made.skipped) == ["r"]
    assert '<select name="output"' in made.html
    assert made.results["profiles"].features == ("x2", "x3")
    for p in model.predict_proba(X[[60]])[0]:
        assert f"<dd>{p:.3f}</dd>" in section(made, "row")


@pytest.mark.parametrize("size", [1e-14, 1e14, 0])
def test_odd_scales_missing_values_and_constant_columns(size):
    X = pd.DataFrame({"u": [np.nan, *range(19)], "same": 1.0, "none": np.nan, "flag": True})
    ex = xk.Explainer(lambda d: size * d.u.fillna(5), X, size * np.arange(20), task="regression")
    made = xk.report(ex, X[:1], r=False, random_state=0)
    assert list(made.skipped) == ["r"]
    assert not re.search(r"\bnan\b", made.html.partition("<main>")[2].partition("</main>")[0])


def test_a_multi_index_and_rows_without_weight(tmp_path):
    index = pd.MultiIndex.from_product([range(20), ["x", "y"]])
    X = pd.DataFrame({"u": np.arange(40.0), "w": np.arange(40) % 3}, index=index)
    ex = xk.Explainer(lambda d: d.u + d.w, X, 1.1 * X.u, sample_weight=X.u >= 20)
    made = xk.report(ex, X[:1], r=False, random_state=0)
    assert list(made.skipped) == ["r"]
    xk.to_excel(made.results, tmp_path / "r.xlsx")
    assert pd.read_excel(
        tmp_path / "r.xlsx", "shapley by row", engine="openpyxl"
    ).prediction.tolist() == [0]


def test_r_confirms_the_numbers_or_says_how_to_install_it(monkeypatch):
    X = mixed_data(25)[["size", "share"]]
    ex = xk.Explainer(LinearRegression().fit(X, X["size"] ** 2), X, X["size"] ** 2)
    made = xk.report(ex, X[:1], random_state=0)
    assert made.results["r"].passed
    assert "The numbers agree with R" in section(made, "r")
    monkeypatch.setattr("r_bridge.is_installed", lambda: False)
    assert "xaikit r install" in section(xk.report(ex, X[:1]), "r")


def test_mistakes_are_refused_before_any_work():
    X, y = data()
    ex = xk.Explainer(price_model, X, y)
    with pytest.raises(ValueError, match="up to 60 rows"):
        xk.report(ex, X)
    with pytest.raises(ValueError, match="Did you mean 'rooms'"):
        xk.report(ex, fixed="roms")
    with pytest.raises(TypeError, match="must be an Explainer"):
        xk.report(price_model, X[:1])
