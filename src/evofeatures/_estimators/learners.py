"""The scikit-learn learners that a constructor's `estimator` can name."""

from typing import Any

import numpy as np

from evofeatures._core.settings import unknown_name

NAMES = ("boosting", "forest", "tree", "knn", "linear")


def named_learner(name: str, is_classes: bool) -> Any:
    """A new, unfitted learner for one of NAMES."""
    from sklearn import ensemble, linear_model, neighbors, tree
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    kind = "Classifier" if is_classes else "Regressor"
    match name:
        case "boosting":
            return getattr(ensemble, f"HistGradientBoosting{kind}")(max_leaf_nodes=16)
        case "forest":
            return getattr(ensemble, f"RandomForest{kind}")(
                50, min_samples_leaf=5, max_features=0.3
            )
        case "tree":
            return getattr(tree, f"DecisionTree{kind}")(max_leaf_nodes=16, min_samples_leaf=5)
        case "knn":
            return make_pipeline(StandardScaler(), getattr(neighbors, f"KNeighbors{kind}")(10))
        case "linear" if is_classes:
            return make_pipeline(StandardScaler(), linear_model.LogisticRegression(max_iter=1000))
        case "linear":
            return make_pipeline(StandardScaler(), linear_model.RidgeCV(np.logspace(-3, 4, 15)))
    raise unknown_name("estimator", name, NAMES)
