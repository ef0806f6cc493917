"""AutoGluon on given folds, in its own environment: python peer_autogluon.py TABLE OUT SECONDS

TABLE is a Parquet file of the features, the 0/1 column `__label` and the test fold in `__fold`.
AutoGluon gets SECONDS of CPU time for each fold, on one thread, with the tree models of its
`zeroshot` portfolio in 8-fold bags.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

TREE_MODELS = ("GBM", "CAT", "XGB", "RF", "XT")


def main(table: str, out: str, seconds: float) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # Its budget is counted in CPU time, so that other work on the machine cannot weaken it.
    epoch = time.time()
    time.time = lambda: epoch + time.process_time()

    import pandas as pd
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config
    from sklearn.metrics import average_precision_score

    rows = pd.read_parquet(table)
    folds, portfolio = rows.pop("__fold"), get_hyperparameter_config("zeroshot")
    scores, start = [], time.process_time()
    for fold in sorted(folds.unique()):
        train, test = rows[folds != fold], rows[folds == fold]
        with tempfile.TemporaryDirectory() as folder:
            predictor = TabularPredictor(
                "__label", "binary", "average_precision", f"{folder}/models", verbosity=0
            ).fit(
                train, time_limit=seconds, num_cpus=1, num_bag_folds=8, num_stack_levels=0,
                hyperparameters={name: portfolio[name] for name in TREE_MODELS},
                ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            )  # fmt: skip
            chances = predictor.predict_proba(test.drop(columns="__label"))[1]
        scores.append(average_precision_score(test["__label"], chances))
    cpu = time.process_time() - start
    Path(out).write_text(json.dumps({"average_precision": scores, "cpu_seconds": cpu}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
