import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from harness.logistic import expit, fit_logistic


def test_a_fit_to_counts_is_that_of_scikit_learn_to_the_rows():
    random = np.random.default_rng(0)
    x, rows = random.normal(size=(40, 2)), random.integers(1, 30, 40)
    positives = random.binomial(rows, expit(x @ [1.0, -0.5] - 2))
    found = fit_logistic(np.vstack([np.ones(40), x.T]), positives, rows, np.array([0, 2.0, 2.0]))
    oracle = LogisticRegression(C=0.5, tol=1e-10).fit(
        np.vstack([x, x]), [1] * 40 + [0] * 40, np.r_[positives, rows - positives]
    )
    assert found == pytest.approx([*oracle.intercept_, *oracle.coef_[0]], abs=1e-4)


@pytest.mark.parametrize(("x", "rates"), [([0, 0], [0.2, 0.2]), ([-1, 1], [0, 1])])
def test_a_constant_term_or_separate_classes_give_finite_coefficients(x, rates):
    terms = np.array([[1.0, 1.0], x])
    found = fit_logistic(terms, np.array([0, 2]), np.array([8, 2]))
    assert np.isfinite(found).all()
    assert expit(found @ terms) == pytest.approx(rates, abs=1e-6)
