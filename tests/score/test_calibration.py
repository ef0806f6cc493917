"""The calibration, against scikit-learn's on every row."""

import numpy as np
import pytest
from helpers import made_up, results_of
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from harness.score.calibration import calibrate, probability_function
from harness.sorted_scores import SortedScores


def calibrated(y, scores, margin=True, weights=None, folds=5):
    parts = np.array_split(np.arange(len(y)), folds)
    sorted_folds = [
        SortedScores.of(y[p], scores[p], None if weights is None else weights[p]) for p in parts
    ]
    return probability_function(calibrate(sorted_folds, margin))(scores.astype(float))


def sample(rows=30_000, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.02).astype(int)
    return y, random.normal(size=rows) + 2.5 * y


@pytest.mark.parametrize("shape", [lambda s: s, np.round, lambda s: np.exp(s / 2)])
def test_it_is_the_mean_of_a_sigmoid_and_an_isotonic_fit(shape):
    y, scores = sample()
    scores = shape(scores)
    sigmoid = LogisticRegression(C=1e4).fit(scores[:, None], y).predict_proba(scores[:, None])
    wanted = (sigmoid[:, 1] + IsotonicRegression().fit_transform(scores, y)) / 2
    errors = np.abs(calibrated(y, scores) - wanted)
    assert errors.mean() < 0.001
    assert errors[y == 1].mean() < 0.015


@pytest.mark.parametrize(
    ("shape", "margin"),
    [
        (lambda s: expit(30 * (s - 1)), False),
        (lambda s: (s > 2).astype(np.float32), False),
        (lambda s: s * 1e-30, True),
        (lambda s: s + 1e9, True),
        (lambda s: -s, True),
        (np.zeros_like, True),
    ],
)
def test_its_mean_is_the_prevalence_and_it_never_falls(shape, margin):
    y, scores = sample()
    scores = shape(scores)
    found = calibrated(y, scores, margin)
    assert found.mean() == pytest.approx(y.mean(), rel=0.03)
    assert np.diff(found[np.argsort(scores)]).min() >= -1e-12


def test_leaves_that_score_0_or_1_do_not_flatten_the_others():
    scores = np.repeat([0, 0.1, 0.5, 0.9, 1], 1000)
    rates = np.repeat([0.02, 0.1, 0.5, 0.9, 0.95], 1000)
    y = (np.arange(5000) % 1000 < 1000 * rates).astype(int)
    np.testing.assert_allclose(calibrated(y, scores, margin=False), rates, atol=0.02)


def test_whole_weights_calibrate_as_repeated_rows():
    y, scores = sample(3000)
    weights = np.random.default_rng(1).integers(1, 9, 3000)
    repeated = calibrated(y.repeat(weights), scores.repeat(weights), folds=1)
    weighted = calibrated(y, scores, weights=weights.astype(float), folds=1)
    np.testing.assert_allclose(weighted.repeat(weights), repeated, atol=1e-9)


def test_a_threshold_is_also_a_probability_and_an_alert_rate():
    oof = made_up()
    scores = np.concatenate([each.scores for each in oof.strategies[0].folds])
    folds = [SortedScores.of(oof.y[fold.rows], scores[fold.rows]) for fold in oof.folds]
    served = probability_function(calibrate(folds, margin=True))
    for goal in results_of(oof).passed[0].goals.values():
        assert goal.probability == served(np.array([goal.exact]))[0]
        assert goal.counts.alert_rate == (scores >= goal.exact).mean()
        assert goal.counts.false_positive_rate == (scores >= goal.exact)[oof.y == 0].mean()
