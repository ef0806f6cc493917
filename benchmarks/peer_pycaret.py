"""The same job in PyCaret 3.3.2, run by its own Python: python peer_pycaret.py JOB.npz JOBS

PyCaret makes its own stratified folds on 99% of the rows, resamples before it scales, grows a full
tree, and uses scikit-learn's MLP. Its scores are therefore not compared, only its time.
"""

import sys

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from pycaret.classification import compare_models, pull, setup

MODELS = ["lr", "knn", "rbfsvm", "dt", "mlp"]

if __name__ == "__main__":
    X, y, _ = np.load(sys.argv[1]).values()
    frame = pd.DataFrame(X).add_prefix("x").assign(target=y)
    for sampler in (RandomUnderSampler(random_state=0), NearMiss(), SMOTE(random_state=0)):
        setup(
            frame, target="target", fix_imbalance=True, fix_imbalance_method=sampler,
            normalize=True, fold=5, train_size=0.99, session_id=0, n_jobs=int(sys.argv[2]),
            html=False, verbose=False,
        )  # fmt: skip
        compare_models(include=MODELS, turbo=False, verbose=False)
        if len(pull()) != len(MODELS):
            raise SystemExit("PyCaret dropped a model, so its time is not for the same job.")
