"""The page in headless Chromium, as a reader uses it."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import xaikit as xk
from tests.reporting.pages import (
    AREA,
    IMAGE,
    LEVELS,
    PRICE,
    SCRIPT,
    data,
    hostile_report,
    price_model,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

pytestmark = pytest.mark.skipif(
    CHROMIUM is None, reason="Chromium is not on PATH; on Debian: apt-get install chromium"
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, tmp_path):
    """Fails its test if the page logs an error, or asks for anything beyond itself."""
    hostile_report().save(path := tmp_path / "report.html")
    page, faults, requests = browser.new_page(offline=True), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert (faults, set(requests)) == ([], {path.as_uri()})


def what_if(page):
    """The feature's value and the prediction that the profile reads out."""
    text = page.locator("#profiles output:visible").inner_text()
    value, prediction = re.fullmatch(r".*? = (.*) → predicted .* ([\d.]+) \(.*\)", text).groups()
    return value, pytest.approx(float(prediction), abs=0.051)


def test_switching_row_and_feature_and_moving_along_a_profile(page):
    X, _ = data()
    page.select_option("select[name=row]", "1")
    page.select_option("select[name=feature]", label=PRICE)
    row = X.iloc[[1]]
    assert what_if(page) == (str(row[PRICE].item()), price_model(row).item())
    assert f"{PRICE} = {row[PRICE].item()}" in page.locator("#shapley").inner_text()

    page.locator("#profiles input:visible").press("End")
    page.keyboard.press("ArrowLeft")
    value, prediction = what_if(page)
    assert int(value) == sorted(set(X[PRICE]))[-2]
    assert prediction == price_model(row.assign(**{PRICE: int(value)})).item()

    page.locator("#profiles svg:visible").hover(position={"x": 2, "y": 100})
    assert what_if(page) == ("0", LEVELS[row[AREA].item()])

    page.locator("#importance button", has_text=AREA).click()
    page.locator("#profiles input:visible").press("Home")
    assert what_if(page) == (SCRIPT, price_model(row.assign(**{AREA: SCRIPT})).item())


def test_text_stays_text_and_nothing_spills_wide_or_narrow(page):
    assert page.title() == f"Report on {SCRIPT}"
    assert page.locator(".notes li").inner_text() == IMAGE
    for width in (1200, 340):
        page.set_viewport_size({"width": width, "height": 700})
        for feature in range(4):
            page.select_option("select[name=feature]", str(feature))
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert (
                page.locator(".chart:visible svg").count() == page.locator(".chart:visible").count()
            )
            assert page.evaluate(SPILLED) == []
    assert page.locator("img, main b b, .name b").count() == 0
    assert page.title() != "run"


SPILLED = """[...document.querySelectorAll("svg text")].filter((text) => {
  const [own, box] = [text, text.closest("svg")].map((node) => node.getBoundingClientRect());
  return own.left < box.left - 1 || own.right > box.right + 1;
}).map((text) => text.textContent)"""


def test_a_row_opens_on_its_predicted_class(page, tmp_path):
    X = pd.DataFrame({"kind": [0, 1, 2] * 4})
    ex = xk.Explainer(lambda d: np.eye(3)[d.kind], X, classes=["a", "b", "c"])
    xk.report(ex, X[1:3], r=False, random_state=0).save(tmp_path / "report.html")
    page.reload()
    assert "probability of b" in page.locator("#shapley").inner_text()
    page.select_option("select[name=row]", "1")
    assert "probability of c" in page.locator("#shapley").inner_text()
    page.select_option("select[name=output]", label="a")
    assert "probability of a, 0.000" in page.locator("#shapley").inner_text()


def test_the_page_works_inside_a_notebook(page):
    page.set_content(hostile_report()._repr_html_())
    page.frame_locator("iframe").locator("#profiles svg:visible").wait_for(timeout=20_000)
