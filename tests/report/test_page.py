import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from evofeatures import EvolutionaryRegressor, assess, plots
from evofeatures._report import effect_plots
from evofeatures._report.figures import off_screen
from evofeatures._report.page import render
from evofeatures._report.response import Response
from tests.effects.subjects import book, fitted
from tests.report.conftest import AWKWARD

pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")

# Appended to a copy of the page: leaves what the browser laid out in the title.
PROBE = """<script>addEventListener("load", () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  document.title = JSON.stringify({
    pictures: all("img").map(image => image.naturalWidth),
    formulas: all("math").map(math => box(math).width),
    fractions: all("mfrac").map(f => box(f.children[0]).bottom <= box(f.children[1]).top),
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    injected: all("b, i, script").length - 1,
    text: document.body.innerText,
  });
});</script>"""


@pytest.fixture(scope="module")
def assessment(regressor, table):
    return assess(regressor, *table, cv=3)


@pytest.fixture(scope="module")
def page(regressor, table, assessment, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    plots.write_report(regressor, *table, path, assessment)
    return path.read_text(encoding="utf-8")


def picture_texts(page):
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    roots = [ElementTree.fromstring(base64.b64decode(picture)) for picture in pictures]
    return {text.text for root in roots for text in root.iterfind(".//{*}text")}


def test_the_page_is_whole_and_needs_no_network(page):
    parts = {"importance", "frequency", "baselines", "errors", "front", "convergence", "effects"}
    assert parts <= set(re.findall(r'id="(\w+)"', page))
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert not re.search(r"<script|@import|url\(", page)


def test_names_stay_text_in_the_pictures(page):
    assert set(AWKWARD.values()) <= picture_texts(page)


@pytest.mark.parametrize("width", [1100, 500])
def test_chromium_lays_the_page_out(page, assessment, tmp_path, width):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed: apt-get install chromium")
    (tmp_path / "page.html").write_text(page + PROBE, encoding="utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [browser, "--headless", "--no-sandbox", "--disable-gpu", *offline, "--dump-dom"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", f"--window-size={width},900"]
    dom = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()], capture_output=True, timeout=180, check=True
    ).stdout.decode()
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom, re.S)[1]))
    assert len(seen["pictures"]) >= 9
    assert min(seen["pictures"]) > 0
    assert len(seen["formulas"]) == 4
    assert min(seen["formulas"]) > 0
    assert set(seen["fractions"]) == {True}
    assert (seen["overflow"], seen["injected"]) == (0, 0)
    assert "A formula for <i>価格</i>" in seen["text"]
    assert assessment.verdict.split(". ")[0] in seen["text"]


def test_a_selector_without_an_assessment_says_so(selector, table, tmp_path):
    X, y = table
    plots.write_report(selector, X, y > 1, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Not assessed" in page
    assert "Confusion" in page
    for name in selector.get_feature_names_out():
        assert f"<span>{html.escape(name)}</span>" in page


@pytest.mark.parametrize(("loss", "shape"), [("poisson", "curves"), ("two", "bands")])
def test_each_term_is_drawn_as_fitted_with_its_interval_and_exposure(loss, shape):
    model, (X, y) = fitted(loss, shape), book(loss)
    table, cards = model.effect_table(), effect_plots.cards(Response(model, X, y))
    assert {card.plot.title for card in cards} == set(table.term[1:])
    assert "effect(region)" in set(table.term)
    for card in cards:
        ax = card.plot.draw(ax=off_screen((3, 2)))
        if card.plot.title == "effect(region)":
            rows = table[(table.term == card.plot.title) & (table.weight > 0)]
            assert_allclose(ax.lines[0].get_ydata(), rows.multiplier)
            ends = np.array(ax.collections[0].get_segments())[:, :, 1]
            assert_allclose(ends, rows[["multiplier_low", "multiplier_high"]])
            assert_allclose([bar.get_height() for bar in ax.figure.axes[1].patches], rows.weight)
    page = html.unescape(render(model, X, y, None))
    assert page.index('id="verdict"') < page.index('id="model"') < page.index('id="fitted"')
    assert "conditional on the formula's terms" in page


def test_a_line_reads_as_it_is_meant():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sex": rng.choice(["x1", "M"], 600), "age": rng.uniform(18, 80, 600)})
    X["fleet"] = rng.integers(0, 2, 600)
    y = rng.poisson(np.exp(1 + 0.5 * (X.sex == "M") + 20 / X.age - 0.4 * X.fleet))
    lines = ["effect(sex)", "1573/age", "fleet"]
    model = EvolutionaryRegressor(loss="poisson", fixed_features=lines, max_iter=0).fit(X, y)
    text = model.summary()
    assert re.search(r"effect\(sex, 'M': \S+, 'x1': \S+\) .* x1\.\d+ for 'M' against 'x1'", text)
    assert re.search(r"fleet .* x0\.\d+ if 1", text)
    assert re.search(r"\+ [\d.]+/age", text)
    assert "for 'M' against 'x1'" in html.unescape(render(model, X, y, None))
