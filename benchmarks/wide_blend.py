"""The bundled `blend` with CatBoost and XGBoost mixed in. They are no dependencies of the product.

python -m harness benchmarks/wide_blend.py blend --data creditcard --seed N
"""

from catboost import CatBoostClassifier
from imblearn.pipeline import make_pipeline
from sklearn.ensemble import VotingClassifier
from xgboost import XGBClassifier

from harness import Strategy
from harness.models import CappedRandomUnderSampler, HardNegatives, KerasMLP


class WideBlend(Strategy):
    """The mean probability of CatBoost, XGBoost and two small networks."""

    catboost = CatBoostClassifier(
        iterations=600, learning_rate=0.04, thread_count=1, verbose=0, allow_writing_files=False
    )
    xgboost = XGBClassifier(
        n_estimators=400, learning_rate=0.04, max_depth=6, colsample_bynode=0.3, subsample=0.8
    )
    model = VotingClassifier(
        [
            ("catboost", make_pipeline(HardNegatives(40, 60), catboost)),
            ("xgboost", make_pipeline(HardNegatives(40, 60), xgboost)),
            ("network", KerasMLP()),
            ("thinned", make_pipeline(CappedRandomUnderSampler(100), KerasMLP())),
        ],
        voting="soft",
        weights=[2, 2, 1, 1],
    )
