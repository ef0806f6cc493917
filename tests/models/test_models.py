import doctest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from harness import models
from harness.models import (
    FastKNN,
    FastSMOTE,
    FastSVC,
    FastTree,
    ScratchLogisticRegression,
)
from harness.models.neighbors import index
from harness.models.svm import rbf, svc
from harness.models.svm.kernel import RbfEvaluator, TaylorApproximation, augment, reduce_centres

SHAPES = ("plain", "wide", "discrete", "overlapping", "duplicates", "badly scaled", "outliers")


def awkward(shape, rows, seed):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < random.uniform(0.1, 0.5)).astype(int)
    X = random.normal(size=(rows, 120 if shape == "wide" else 4))
    X[:, :2] += y[:, None] * (0.2 if shape == "overlapping" else 2)
    if shape == "discrete":
        X = np.round(X)
    elif shape == "duplicates":
        chosen = random.integers(60, size=rows)
        X, y = X[chosen], y[chosen]
    elif shape == "badly scaled":
        X = X * [1e6, 1, 1e-4, 30] + 1e5
    elif shape == "outliers":
        X[::50] *= 300
    return X, y


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 10_000),
    C=st.sampled_from([0.01, 1, 20]),
    gamma=st.sampled_from(["scale", "auto", 0.02]),
    class_weight=st.sampled_from([None, "balanced", {0: 0.5, 1: 3}]),
)
@example(seed=0, C=0.01, gamma="scale", class_weight="balanced")
def test_svc_fast_path_agrees_with_libsvm(shape, seed, C, gamma, class_weight):
    X, y = awkward(shape, 800, seed)
    parameters = {"C": C, "gamma": gamma, "class_weight": class_weight}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(svc, "FAST_MIN_ROWS", 0)
        patch.setattr(rbf, "SMO_ROWS", 64)
        for name, value in {
            "MAX_LIBSVM_ROWS": 150,
            "MIN_BAND_ROWS": 60,
            "MIN_STEPS": 10**7,
        }.items():
            patch.setattr(rbf, name, value)
        fast = FastSVC(**parameters).fit(X[:650], y[:650])
    assert fast.libsvm_ is None
    libsvm = SVC(**parameters, tol=1e-5).fit(X[:650], y[:650])
    expected = libsvm.decision_function(X)
    costs = C * compute_sample_weight(class_weight, y[:650])
    if len(libsvm.support_) == 650 and np.allclose(
        np.abs(libsvm.dual_coef_[0]), costs[libsvm.support_], rtol=1e-9, atol=0
    ):
        # With every multiplier at its bound, any intercept that keeps all margins within 1 is
        # optimal, and rounding decides which one a solver gives.
        expected += fast.intercept_ - libsvm.intercept_
        assert ((2 * y - 1) * expected)[:650].max() < 1 + 2e-3
    np.testing.assert_allclose(fast.decision_function(X), expected, atol=0.02)
    clear = np.abs(expected) > 0.02
    assert (fast.predict(X)[clear] == (expected[clear] > 0)).all()


def test_svc_meets_the_optimality_conditions_on_rows_that_a_bound_cleared():
    X, y = awkward("plain", 30_000, 0)
    model = FastSVC(gamma=0.01).fit(X, y)
    assert model.libsvm_ is None
    alpha = np.zeros(len(y))
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    margins = (2 * y - 1) * model.decision_function(X)
    assert margins[alpha < 1].min() > 1 - 2e-3
    assert margins[alpha > 0].max() < 1 + 2e-3
    assert abs(model.dual_coef_.sum()) < 1e-8


def test_svc_meets_the_optimality_conditions_on_rows_that_others_span(monkeypatch):
    monkeypatch.setattr(rbf, "REDUCE_MIN_ROWS", 1000)
    monkeypatch.setattr("harness.models.svm.kernel.REDUCE_MIN_CENTRES", 1000)
    X, y = np.random.default_rng(0).normal(size=(3000, 12)), (np.arange(3000) < 8).astype(int)
    X, y = FastSMOTE(k_neighbors=2, random_state=0).fit_resample(X, y)
    model = FastSVC(gamma=0.003).fit(X, y)
    assert model._reduced_set is not None
    coef = np.bincount(model.support_, model.dual_coef_[0], len(y))
    sums = rbf_kernel(X, model.support_vectors_, gamma=0.003) @ model.dual_coef_[0]
    margins = (2 * y - 1) * (sums + model.intercept_)
    assert margins[np.abs(coef) < 1].min() > 1 - 2e-3
    assert margins[coef != 0].max() < 1 + 2e-3


def test_svc_keeps_its_ranking_where_a_large_constant_column_makes_gamma_tiny(monkeypatch):
    monkeypatch.setattr(svc, "FAST_MIN_ROWS", 0)
    X, y = awkward("overlapping", 300, 0)
    X = np.column_stack([X, np.full(len(X), 1e6)])
    ours, theirs = (cls().fit(X, y).decision_function(X) for cls in (FastSVC, SVC))
    assert np.corrcoef(ours, theirs)[0, 1] > 0.999


@pytest.mark.parametrize("name", svc.KERNELS)
@pytest.mark.parametrize("fast_from", [0, 2500])
def test_a_path_over_c_gives_the_scores_of_separate_fits(name, fast_from, monkeypatch):
    monkeypatch.setattr(svc, "FAST_MIN_ROWS", fast_from)
    X, y = awkward("overlapping", 500, 0)
    path = FastSVC(kernel=name).decision_path(X[:400], y[:400], [0.3, 2], X[400:])
    for C, scores in zip([0.3, 2], path, strict=True):
        alone = FastSVC(kernel=name, C=C).fit(X[:400], y[:400]).decision_function(X[400:])
        np.testing.assert_allclose(scores, alone, atol=1e-4)


def test_a_path_over_c_takes_a_kernel_function():
    X, y = awkward("overlapping", 120, 0)
    path = FastSVC(kernel=laplacian_kernel).decision_path(X[:90], y[:90], [0.3, 2], X[90:])
    expected = SVC(kernel=laplacian_kernel, C=2).fit(X[:90], y[:90]).decision_function(X[90:])
    np.testing.assert_allclose(path[1], expected)


def test_the_taylor_approximation_stays_within_its_stated_error():
    random = np.random.default_rng(0)
    augmented = augment(0.2 * random.normal(size=(4000, 3)))
    centres, weights = augmented[:300], random.normal(size=300)
    exact = RbfEvaluator(augmented, allow_float32=False).sums(centres, weights)
    estimate, error = TaylorApproximation(augmented).sums(
        centres, weights, np.sqrt(weights @ exact[:300])
    )
    assert np.median(error) < 0.05
    assert (np.abs(estimate - exact) <= error + 1e-9).all()


@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "rbf"])
def test_svc_scores_every_kernel_as_scikit_learn_does(kernel):
    X, y = awkward("plain", 300, 1)
    ours, theirs = (cls(kernel=kernel, coef0=0.3).fit(X, y) for cls in (FastSVC, SVC))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_svc_hands_a_problem_of_many_tiny_steps_to_libsvm(monkeypatch):
    monkeypatch.setattr(rbf, "MIN_STEPS", 1)
    monkeypatch.setattr(rbf, "STEP_COST", 1e12)
    X, y = awkward("overlapping", 2600, 0)
    model = FastSVC().fit(X, y)
    assert model.libsvm_ is not None
    assert (model.predict(X) == SVC().fit(X, y).predict(X)).all()


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=6)
@given(seed=st.integers(0, 10_000), k=st.integers(1, 9), cluster_rows=st.sampled_from([4, 40, 800]))
def test_knn_finds_the_nearest_rows_and_breaks_ties_by_order(shape, seed, k, cluster_rows):
    X, y = awkward(shape, 900, seed)
    queries = np.vstack([X[700:], X[:20], X[:2] * 1e25])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "CLUSTER_ROWS", cluster_rows)
        patch.setattr(index, "MAX_PENDING", 500)
        model = FastKNN(k).fit(X[:700], y[:700])
        distances, rows = model.kneighbors(queries)
    squared = np.square(queries[:, None] - X[None, :700]).sum(axis=2)
    assert (rows == np.argsort(squared, axis=1, kind="stable")[:, :k]).all()
    np.testing.assert_allclose(distances, np.sort(cdist(queries, X[:700]))[:, :k])
    assert (model.predict_proba(queries)[:, 1] == y[rows].mean(axis=1)).all()
    if shape in ("plain", "wide", "overlapping"):
        theirs = KNeighborsClassifier(k).fit(X[:700], y[:700])
        assert (model.predict_proba(X[600:]) == theirs.predict_proba(X[600:])).all()
        assert (model.predict(X[600:]) == theirs.predict(X[600:])).all()


def test_knn_weighs_by_distance_as_scikit_learn_does():
    X, y = awkward("plain", 400, 0)
    both = (
        cls(weights="distance").fit(X[:300], y[:300]) for cls in (FastKNN, KNeighborsClassifier)
    )
    np.testing.assert_allclose(*(model.predict_proba(X) for model in both))


def test_knn_on_discrete_features_is_the_same_on_any_number_of_threads():
    random = np.random.default_rng(0)
    X, y = random.integers(2, size=(4000, 20)).astype(float), random.integers(2, size=4000)
    scores = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            scores.append(FastKNN().fit(X[500:], y[500:]).predict_proba(X[:500]))
    assert (scores[0] == scores[1]).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        FastSVC(),
        FastKNN(),
        FastTree(max_depth=6),
        ScratchLogisticRegression(learning_rate=0.1, steps=200),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_scratch_logistic_regression_gives_the_known_losses():
    X, y = make_classification(
        n_samples=100, n_features=2, n_informative=2, n_redundant=0, n_clusters_per_class=2,
        random_state=1,
    )  # fmt: skip
    X += 2 * np.random.RandomState(2).uniform(size=X.shape)
    model = ScratchLogisticRegression(0.01, 1000).fit(X[:70], y[:70])
    losses = [model.loss_curve_[step] for step in (0, 100, 900)]
    assert losses == pytest.approx([0.693147, 0.568743, 0.332689], abs=1e-6)
    assert model.intercept_ == pytest.approx(-0.66466489, abs=1e-8)
    theirs = LogisticRegression().fit(X[:70], y[:70]).score(X[70:], y[70:])
    assert model.score(X[70:], y[70:]) == theirs == pytest.approx(0.9333, abs=1e-4)
    with np.errstate(over="raise"):
        assert set(model.predict_proba(X * 1e9).ravel()) == {0, 1}


@pytest.mark.parametrize("model", [FastSVC(), FastKNN(4), ScratchLogisticRegression()], ids=repr)
def test_one_answer_equals_the_three_methods(model):
    X, y = awkward("overlapping", 300, 0)
    scores, labels, probabilities = model.fit(X, np.array(["no", "yes"])[y]).answer(X)
    shares = model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else None
    assert np.array_equal(scores, getattr(model, "decision_function", lambda _: shares)(X))
    assert np.array_equal(labels, model.predict(X))
    assert np.array_equal(probabilities, shares)


@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid"])
@pytest.mark.parametrize("class_weight", [None, {"no": 0.5, "yes": 0.7}])
def test_svcs_other_kernels_agree_with_libsvm_on_their_fast_paths(
    kernel, class_weight, monkeypatch
):
    monkeypatch.setattr(svc, "FAST_MIN_ROWS", 0)
    random = np.random.default_rng(0)
    y = random.integers(2, size=900)
    X, y = random.normal(size=(900, 6)) + 0.4 * y[:, None], np.array(["no", "yes"])[y]
    parameters = {"kernel": kernel, "class_weight": class_weight, "tol": 1e-5}
    ours, theirs = (cls(**parameters).fit(X, y) for cls in (FastSVC, SVC))
    assert ours.libsvm_ is None
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)


def test_svc_leaves_to_libsvm_zero_weights_and_a_problem_of_few_support_vectors():
    X = np.random.default_rng(0).normal(size=(2600, 4))
    assert FastSVC(kernel="linear").fit(X, np.arange(2600) % 20 == 0).libsvm_ is not None
    assert FastSVC(kernel="poly").fit(X + 3 * np.sign(X), X[:, 0] > 0).libsvm_ is not None


def test_centres_on_lines_reduce_to_few_with_the_same_sum():
    random = np.random.default_rng(0)
    ends, lines = 0.2 * random.normal(size=(2, 20, 12)), random.integers(20, size=3000)
    along = ends[0, lines] + random.random((3000, 1)) * ends[1, lines]
    centres = augment(np.vstack([along, 0.2 * random.normal(size=(1500, 12))]))
    weights = np.repeat([1.0, -1.0], [3000, 1500])
    reduced, rows = (
        reduce_centres(centres, weights),
        RbfEvaluator(centres[::9], allow_float32=False),
    )
    assert len(reduced.unchanged) + len(reduced.basis) < 2200
    expected = rows.sums(centres, weights)
    np.testing.assert_allclose(reduced.sums(rows, centres, weights), expected, atol=1e-5, rtol=0)
    assert reduce_centres(augment(0.2 * random.normal(size=(4500, 12))), weights) is None


@pytest.mark.parametrize(
    "model",
    [
        *(FastSVC(kernel=kernel) for kernel in svc.KERNELS),
        FastKNN(weights="distance"),
        ScratchLogisticRegression(steps=20),
    ],
    ids=repr,
)
def test_a_rows_score_has_the_same_bits_in_any_batch_and_thread(model):
    X, y = awkward("plain", 3000, 0)
    model.fit(X, y)
    X[::50] *= 30
    whole = model.answer(X)[0]
    parts = [slice(0, 1), slice(7, 8), slice(3, 70), slice(None, None, -1), slice(5, 2000, 3)]
    with ThreadPoolExecutor(4) as pool:
        scores = pool.map(lambda part: model.answer(np.asfortranarray(X[part]))[0], parts)
    for part, score in zip(parts, scores, strict=True):
        np.testing.assert_array_equal(score, whole[part])


@pytest.mark.parametrize("name", models.__all__)
def test_the_example_in_each_docstring(name):
    cls = getattr(models, name)
    for module in getattr(cls, "requires", ()):
        pytest.importorskip(module)
    parsed = doctest.DocTestParser().get_doctest(cls.__doc__, {"np": np, name: cls}, name, "", 0)
    failed, tried = doctest.DocTestRunner().run(parsed)
    assert tried
    assert not failed
