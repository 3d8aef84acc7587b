import pytest

import evofeatures
from tests.evaluation.subjects import raw_table

AWKWARD = {"a": "<b>größe</b>", "b": r"$x\frac$ 50%", "site": "<script>alert(1)</script>"}


@pytest.fixture(scope="session")
def table():
    X, y = raw_table()
    return X.rename(columns=AWKWARD), y.rename("<i>価格</i>")


@pytest.fixture(scope="session")
def regressor(table):
    settings = {"n_components": 3, "population_size": 100, "max_iter": 15, "random_state": 0}
    return evofeatures.EvolutionaryRegressor("mapmx-p", **settings).fit(*table)


@pytest.fixture(scope="session")
def selector(table):
    X, y = table
    selector = evofeatures.FeatureSelector("sfs", max_features=3, random_state=0).fit(X, y > 1)
    assert set(selector.get_feature_names_out()) & set(AWKWARD.values())
    return selector
