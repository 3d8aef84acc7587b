"""Classes from the command line: in tables, and as folders of images."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from evofeatures import load, score
from tests.formulas.subjects import THREE, TWO, X
from tests.image.pictures import patched

IMAGES, LABELS = patched(20)
TREE = "--method single-tree --population-size 60 --max-iter 5"
FIT = "fit photos -o model.json --population-size 40 --max-iter 3"


@pytest.mark.parametrize("y", [TWO, THREE, THREE.factorize()[0], TWO == "same"])
def test_a_table_of_classes(cli, y):
    X.assign(kind=y).to_csv("train.csv", index=False)
    result = cli(f"fit train.csv -t kind -o model.json --balanced {TREE}")
    model = load("model.json")
    assert result.out.count("score(") == (3 if len(model.classes_) == 3 else 1)
    assert model.class_weight == "balanced"
    labels = np.asarray(y).astype(str)
    commonest = np.unique(labels, return_counts=True)[1].max()
    assert np.sum(model.predict(X).astype(str) == labels) > commonest
    table = cli("predict model.json train.csv --probabilities").table()
    assert_array_equal(table.prediction.astype(str), model.predict(X).astype(str))
    assert_allclose(table[[f"probability_{c}" for c in model.classes_]], model.predict_proba(X))


@pytest.mark.parametrize("spell", [str.title, str.upper])
def test_a_model_of_true_and_false_is_scored_on_booleans(cli, spell):
    y = np.asarray(TWO == "same")
    X.assign(kind=[spell(str(each)) for each in y]).to_csv("train.csv", index=False)
    cli(f"fit train.csv -t kind -o model.json {TREE}")
    model = load("model.json")
    accuracy = np.mean((model.predict(X) == "True") == y)
    assert model.score(X, y) == accuracy > 0.5
    assert score(model, X, y).scores.value["accuracy"] == pytest.approx(accuracy)


def test_the_task_or_the_method_says_whether_numbers_are_classes(cli):
    X.assign(grade=THREE.factorize()[0]).to_csv("train.csv", index=False)
    line = "fit train.csv -t grade --json --max-iter 1 --population-size 10"
    guessed = cli(line)
    assert json.loads(guessed.out)["classes"] == [0, 1, 2]
    assert "--task regression" in guessed.err
    for option in ("--task regression", "--method mapmx-p"):
        assert "classes" not in json.loads(cli(f"{line} {option}").out)


@pytest.fixture
def paths(cli):
    paths = [Path("photos", label, f"{index:02}.png") for index, label in enumerate(LABELS)]
    for path, image in zip(paths, IMAGES, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return paths


def test_a_folder_for_each_class(cli, paths):
    assert "regions, after 3 iterations" in cli(FIT).out
    model = load("model.json")
    table = cli("predict model.json photos --probabilities").table().set_index("file")
    assert_array_equal(table.prediction[list(map(str, paths))], LABELS)
    assert_allclose(table.probability_lit[list(map(str, paths))], model.predict_proba(IMAGES)[:, 1])
    features = cli(f"transform model.json {paths[3]}").table()
    assert_allclose(features.iloc[:, 1:], model.transform(IMAGES[3:4]))
    assert cli(f"regions model.json {paths[0]} -o seen.png").status == 0
    pixels = np.asarray(Image.open("seen.png").convert("RGB"))
    assert (pixels[..., 0] != pixels[..., 2]).any()  # The outlines are the only colour.


def test_images_as_users_save_them_give_the_same_model(cli, paths):
    clean = cli(f"{FIT} --json").out
    Image.open(paths[0]).convert("RGB").save(paths[0])
    Image.open(paths[1]).convert("RGBA").save(paths[1])
    Image.fromarray(IMAGES[2].astype(np.uint16) * 257).save(paths[2])
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(IMAGES[3])).save(paths[3], exif=turned)
    paths[4].unlink()
    Image.fromarray(IMAGES[4]).save(paths[4].with_suffix(".TIF"))
    for litter in (".DS_Store", "lit/Thumbs.db", "lit/._01.png", "dark/notes.txt"):
        Path("photos", litter).write_text("not an image")
    result = cli(f"{FIT} --json")
    assert result.out == clean
    assert "notes.txt" in result.err


def test_an_odd_or_unreadable_file_is_named(cli, paths):
    Image.fromarray(IMAGES[0, :10]).save(paths[0])
    assert f"{paths[0]} is 24x10" in cli(FIT).err
    assert cli(f"{FIT} --resize 24x20").status == 0
    assert "pass --resize 24x20" in cli("predict model.json photos").err
    paths[5].write_bytes(paths[5].read_bytes()[:60])
    assert f"Cannot read {paths[5]}" in cli(f"{FIT} --resize 24x20").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit photos/lit", "has no class"),
        ("fit photos --max-size 9", "--max-size is for tables"),
        ("fit photos --resize big", "WIDTHxHEIGHT"),
        ("predict model.json photos --keep id", "is for tables"),
        ("export model.json --to sql", "has no formula"),
        ("assess model.json table.csv -t y", "model of images"),
    ],
)
def test_a_mistake_is_one_line(cli, paths, line, message):
    cli(FIT)
    status, _, err = cli(line)
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
