"""Every code block of the manual runs, top to bottom on its page, and every link resolves."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

from docs import refresh
from evofeatures._cli.main import main
from tests.image.pictures import patched

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# `.ci/run` runs the README's two opening commands, and test_dask.py starts a cluster.
RUN_ELSEWHERE = re.compile(r"python3 -m venv |dask |.* --scheduler ")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    shown = {"console"} if page in refresh.PAGES else set()
    assert set(re.findall(r"^```(\w+)", text, re.MULTILINE)) <= {"python", "sh", "text"} | shown
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def files(folder):
    """Small stand-ins for the files that the manual's commands name."""
    random, count = np.random.default_rng(0), 40
    table = pd.DataFrame(random.uniform(1, 5, (count, 3)).round(2), columns=["a", "b", "c"])
    table.index = pd.Index([f"s{index}" for index in range(count)], name="house_id")
    price, status = table.a * table.b, np.where(table.a > 3, "ill", "well")
    for name in ("houses", "new_houses"):
        table.assign(price=price).to_csv(f"{name}.csv")
    for name in ("genes", "patients", "new_patients"):
        table.assign(diagnosis=status).to_csv(f"{name}.csv")
    for name in ("expression", "new_batch"):
        table.T.to_csv(f"{name}.tsv", sep="\t", index_label="gene")
    table.assign(status=status)[["status"]].to_csv("samples.csv")
    table.assign(claims=random.poisson(table.a), years=table.b, w=1).to_csv("claims.csv")
    table.assign(months=(60 / table.a).round(), died=table.b > 2).to_csv("trial.csv")
    Path("data").mkdir()
    table[["a"]].assign(target=price).to_csv("data/one.csv", index=False)
    for index, (image, label) in enumerate(zip(*patched(10), strict=True)):
        for place in (Path("photos", label), Path("new_photos")):
            place.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(place / f"{index}.png")


@each_page
def test_python_and_console_blocks_run(page, folder, tmp_path):
    """The guides assert their own results. What they print may differ between machines."""
    text = page.read_text(encoding="utf-8")
    for version in (text, refresh.run_page(text, tmp_path)):
        assert "```text\n```" not in version
    pyplot.close("all")


@each_page
def test_commands_run(page, files, capsys):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if not RUN_ELSEWHERE.match(line):
            program, *arguments = shlex.split(line, comments=True)
            assert program == "evofeatures"
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert stop.value.code == 0, f"{line}\n{capsys.readouterr().err}"


@each_page
def test_links_resolve(page):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
