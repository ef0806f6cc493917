"""The methods of two well-known tutorials, with every step inside the training fold."""

from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import RobustScaler

from harness import Strategy
from harness.models import IQROutlierRemover, ScratchLogisticRegression


class WalkthroughLR(Strategy):
    """Robust scaling, IQR outlier removal, random undersampling, then logistic regression.

    Outliers are positives beyond the bounds of the three columns most correlated with the target.
    """

    scaler = RobustScaler()
    sampler = [IQROutlierRemover(), RandomUnderSampler()]
    model = LogisticRegression(max_iter=1000)


class UndersampleScratchLR(Strategy):
    """Random undersampling, then logistic regression by plain gradient descent in NumPy."""

    sampler = RandomUnderSampler()
    model = ScratchLogisticRegression()
