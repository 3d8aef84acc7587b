import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from evofeatures import assess, plots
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
