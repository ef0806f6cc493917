"""The 15 core strategies as a plain `cross_validate` loop: python plain.py JOB.npz OUT.json JOBS"""

import json
import sys
from typing import Any, Self

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

SCORING = ["precision", "recall", "f1", "roc_auc", "average_precision"]


class PlainMLP(ClassifierMixin, BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        import keras

        keras.utils.set_random_seed(0)
        self.classes_, dense = np.unique(y), keras.layers.Dense
        layers = [dense(X.shape[1], "relu"), dense(32, "relu"), dense(1)]
        self.model_ = keras.Sequential([keras.Input(X.shape[1:]), *layers])
        self.model_.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
        self.model_.fit(X, y, epochs=20, batch_size=32 if len(X) < 10_000 else 256, verbose=0)
        return self

    def decision_function(self, X: Any) -> Any:
        return self.model_.predict(X, batch_size=4096, verbose=0)[:, 0]

    def predict(self, X: Any) -> Any:
        return (self.decision_function(X) > 0).astype(int)


def main(job: str, out: str, jobs: int) -> None:
    samplers = {
        "smote": SMOTE(random_state=0),
        "undersample": RandomUnderSampler(random_state=0),
        "nearmiss": NearMiss(),
    }
    models = {
        "svc": SVC(),
        "knn": KNeighborsClassifier(),
        "mlp": PlainMLP(),
        "tree": DecisionTreeClassifier(max_depth=6, min_samples_leaf=5, random_state=0),
        "lr": LogisticRegression(max_iter=1000),
    }
    pipelines = {
        f"{first}-{second}": make_pipeline(StandardScaler(), sampler, model)
        for first, sampler in samplers.items()
        for second, model in models.items()
    }
    X, y, tests = np.load(job).values()
    folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    # Strategies run side by side, which keeps the cores busier than folds side by side would.
    scores = Parallel(jobs)(
        delayed(cross_validate)(pipeline, X, y, cv=[fold], scoring=SCORING, error_score="raise")
        for pipeline in pipelines.values()
        for fold in folds
    )
    rows = [{name: float(fit[f"test_{name}"][0]) for name in SCORING} for fit in scores]
    by_name = {name: rows[n * len(folds) :][: len(folds)] for n, name in enumerate(pipelines)}
    with open(out, "w") as file:
        json.dump(by_name, file)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
