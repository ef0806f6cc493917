"""The default preparation loses no signal, and the default score holds on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, cross_validate
from sklearn.preprocessing import StandardScaler, TargetEncoder

import harness
from harness import Strategy
from harness.data.duplicates import find_duplicates
from harness.data.folds import make_folds, split_rules
from harness.models import FastKNN, FastSVC
from harness.options import SplitOptions
from harness.steps.predict import predict_scores
from harness.steps.prepare import DefaultPreparation, TargetEncodings


class Linear(Strategy):
    model = LogisticRegression(max_iter=1000)


class Memoriser(Strategy):
    model = ExtraTreesClassifier(10)


def cross_validated(strategy, data, scoring="roc_auc"):
    folds = make_folds(data, split_rules(data, SplitOptions()), SplitOptions())
    pairs, pipeline = [(fold.train, fold.test) for fold in folds], strategy().pipeline()
    return cross_validate(
        pipeline, data.X, data.y, cv=pairs, scoring=scoring, return_estimator=True
    )


def default_score(strategy, frame, scoring="roc_auc"):
    return cross_validated(strategy, harness.load(frame), scoring)["test_score"].mean()


def mixed_table(source, rows, seed):
    """Rows from one random source, whose columns are of every kind."""
    design, random = np.random.default_rng(source), np.random.default_rng(seed)
    columns, risk = {}, np.zeros(rows)
    kinds = design.choice(
        ["number", "missing", "few", "many", "flag", "date"], design.integers(2, 6)
    )
    for number, kind in enumerate(kinds):
        levels = {"few": 4, "many": 80, "flag": 2}.get(kind, 300)
        codes = random.integers(levels, size=rows)
        effects = design.normal(size=levels) if levels < 300 else np.linspace(-1.5, 1.5, levels)
        risk += effects[codes]
        values = codes + random.random(rows)
        if kind == "missing":
            values[random.random(rows) < 0.2] = np.nan
            risk += np.isnan(values)
        elif kind == "date":
            values = pd.Timestamp("2024-01-01") + pd.to_timedelta(codes, "D")
        elif kind != "number":
            values = np.array(["no", "yes"])[codes] if kind == "flag" else [f"v{c}" for c in codes]
        columns[f"{kind}{number}"] = values
    return pd.DataFrame(columns).assign(Class=(risk + random.logistic(size=rows) > 2).astype(int))


@pytest.mark.parametrize(("model", "duplicated"), [(Linear, False), (Memoriser, True)])
def test_the_default_score_tracks_the_score_on_fresh_rows(model, duplicated):
    """The folds' own models score the fresh rows, since one fitted on all rows does a bit better.

    One table's error has a standard deviation of about 0.02, so a bias shows only in the mean.
    """
    errors = []
    for source in range(45, 51):
        table, fresh = mixed_table(source, 1200, source), mixed_table(source, 3000, source + 100)
        if duplicated:  # a column of measurements makes these true duplicates, and not chance
            table, fresh = (t.assign(m=np.sin(t.index), n=np.cos(t.index)) for t in (table, fresh))
            table = pd.concat([table] * 2, ignore_index=True)
        data, later = harness.load(table), harness.load(fresh, positive=1, shuffle=True)
        found = cross_validated(model, data)
        truth = [roc_auc_score(later.y, predict_scores(m, later.X)) for m in found["estimator"][:2]]
        errors.append(found["test_score"].mean() - np.mean(truth))
    assert abs(np.mean(errors)) < 0.02


@settings(max_examples=10, suppress_health_check=["function_scoped_fixture"])
@given(
    source=st.integers(0, 10_000), estimator=st.sampled_from([Linear.model, FastKNN(), FastSVC()])
)
def test_a_rows_score_does_not_depend_on_the_rows_beside_it(source, estimator):
    class Resampled(Strategy):
        sampler, model = SMOTE(), estimator

    data, later = (
        harness.load(mixed_table(source, 400, 1)),
        harness.load(mixed_table(source, 400, 2)),
    )
    fitted = Resampled().pipeline().fit(data.X, data.y)
    together = predict_scores(fitted, later.X)
    for rows in ([7], [399, 3, 3], list(range(0, 400, 9))):
        alone = later.X.iloc[rows].apply(
            lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c
        )
        np.testing.assert_allclose(predict_scores(fitted, alone), together[rows], atol=1e-9)


def test_equal_rows_of_few_levels_are_split_like_any_others():
    class Boosting(Strategy):
        model = HistGradientBoostingClassifier(max_iter=20)

    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(3, size=(3000, 3))).add_prefix("q")
    frame["Class"] = (random.random(3000) < 0.03 + 0.1 * frame.q0).astype(int)
    assert harness.load(frame).duplicates is None
    plain = StratifiedKFold(5, shuffle=True, random_state=0)
    expected = cross_val_score(
        Boosting.model, frame.iloc[:, :3], frame.Class, cv=plain, scoring="roc_auc"
    ).mean()
    assert default_score(Boosting, frame) == pytest.approx(expected)
    assert expected > 0.65


@pytest.mark.parametrize(("columns", "levels"), [(25, 2), (10, 5), (3, 10**9)])
def test_true_duplicates_stay_together_whatever_their_labels(columns, levels):
    random = np.random.default_rng(0)
    once = pd.DataFrame(random.integers(levels, size=(600, columns)) + 0.5)
    thrice = pd.concat([once] * 3, ignore_index=True)
    assert find_duplicates(thrice).tolist() == list(range(600)) * 3
    noise = thrice.assign(Class=np.tile(random.random(600) < 0.3, 3))
    assert default_score(Memoriser, noise) == pytest.approx(0.5, abs=0.08)
    disagreeing = harness.load(thrice.assign(Class=random.random(1800) < 0.2))
    for fold in make_folds(disagreeing, split_rules(disagreeing, SplitOptions()), SplitOptions()):
        assert not set(fold.train % 600) & set(fold.test % 600)


def test_missing_values_take_the_training_median_and_are_marked():
    train = pd.DataFrame({"x": [1, 2, 4, 9, np.nan, np.inf], "kind": list("aabbbc")})
    prepare = DefaultPreparation().fit(train)
    test = pd.DataFrame({"kind": ["new", "a"], "x": [-np.inf, 100]})
    assert prepare.transform(test).to_numpy().tolist() == [[3, 1, 0, 0, 0], [100, 0, 0, 1, 0]]
    assert list(prepare.get_feature_names_out()) == ["x", "x.missing", "kind=b", "kind=a", "kind=c"]


def test_informative_missing_values_keep_their_signal():
    frame = make_frame(1500, 150, signal=0)
    frame["late"] = frame.a.mask(np.random.default_rng(1).random(1500) < 0.05 + 0.65 * frame.Class)
    assert default_score(Linear, frame[["b", "late", "Class"]], "average_precision") > 0.4


@pytest.mark.parametrize("spell", ["shop{}".format, int])
def test_many_levels_keep_their_signal_and_noise_gains_none(spell):
    random = np.random.default_rng(0)
    shops = random.integers(200, size=6000)
    rates = np.where(random.random(200) < 0.1, 0.5, 0.01)[shops]
    frame = pd.DataFrame({"shop_id": map(spell, shops), "Class": random.random(6000) < rates})
    assert default_score(Linear, frame, "average_precision") > 0.9 * average_precision_score(
        frame.Class, rates
    )
    noise = harness.load(frame.assign(Class=random.permutation(frame.Class)))
    encoded = DefaultPreparation().fit_transform(noise.X, noise.y)
    assert encoded.shape == (6000, 1)
    assert roc_auc_score(noise.y, encoded) < 0.55  # without cross-fitting, it is over 0.7


@pytest.mark.parametrize("rate", [0.0, 0.02, 0.5])
def test_target_encodings_equal_scikit_learns(rate):
    random, sizes = np.random.default_rng(0), [40, 900]  # the second has unseen and pure levels
    codes = np.column_stack([random.zipf(1.3, 1000) % size for size in sizes])
    y = (random.random(1000) < rate * (1 + codes[:, 0] % 2)).astype(int)
    ours = TargetEncodings.of(codes, y, sizes)
    theirs = TargetEncoder([np.arange(size) for size in sizes], target_type="binary").fit(codes, y)
    assert ours.target_mean_ == theirs.target_mean_
    np.testing.assert_allclose(np.hstack(ours.encodings_), np.hstack(theirs.encodings_), atol=1e-14)


def test_smotes_new_rows_hold_real_levels_and_whole_flags():
    class Resampled(Strategy):
        sampler, model = SMOTE(), FastKNN()

    random, frame = np.random.default_rng(0), make_frame(600, 60)
    frame = frame.assign(
        a=frame.a.mask(random.random(600) < 0.3),
        abroad=random.choice(["yes", "no"], 600),
        channel=random.choice(["web", "shop", None], 600),
        shop=[f"s{n}" for n in random.integers(50, size=600)],
    )
    data, pipeline = harness.load(frame), Resampled().pipeline()
    real = pipeline["prepare"].fit_transform(data.X, data.y)
    rows, _ = pipeline["sampler"].fit_resample(real, data.y)
    assert len(rows) == 1080
    for name in ("abroad", "shop", "a.missing"):
        assert set(rows[name]) == set(real[name])
    assert (np.sort(rows.filter(like="channel=")) == [0, 0, 1]).all()
    assert list(pipeline.fit(data.X, data.y).get_feature_names_out()) == list(real)


def test_scaling_column_by_column_equals_the_scaler(monkeypatch):
    monkeypatch.setattr("harness.steps.prepare.CHUNK_CELLS", 500)
    X = make_frame().drop(columns="Class").assign(same=3.0)
    assert (
        DefaultPreparation(StandardScaler()).fit_transform(X) == StandardScaler().fit_transform(X)
    ).all(axis=None)


def test_an_estimator_never_parses_text():
    days = pd.DataFrame({"open_date": [20240101.0, 20240315.0], "text": ["2024-01-01", "1,5"]})
    prepared = DefaultPreparation().fit_transform(days)
    assert list(prepared) == ["open_date", "text=2024-01-01", "text=1,5"]
    with pytest.raises(ValueError, match="held numbers in training"):
        DefaultPreparation().fit(days).transform(days.astype(str))


def test_one_sentinel_among_dates_blanks_no_fold():
    random, frame = np.random.default_rng(0), make_frame(1000, 150, signal=0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        random.integers(200, size=1000) + 150 * frame.Class, "D"
    )
    frame["open_date"] = days.dt.strftime("%Y%m%d").astype(int).mask(frame.index == 7, 0)
    run = harness.evaluate(frame, strategies="baseline-tree", shuffle=True, jobs=1)
    [row] = run.results["strategies"]
    assert min(fold["roc_auc"] for fold in row["folds"]) > 0.8
    assert row["warnings"] == []


def test_the_run_offers_the_option_for_codes_which_takes_patterns():
    random = np.random.default_rng(0)
    codes = {f"code_{n}": random.choice([5411, 5812, 7995, 742, 4111, 6011], 400) for n in "ab"}
    frame = make_frame().assign(**codes)
    [hint] = [note.text for note in harness.load(frame).notes if note.check == "codes"]
    assert hint.endswith("--categorical code_a,code_b")
    assert (harness.load(frame, categorical="code_*").X.dtypes == "category").sum() == 2


def test_what_is_said_of_duplicates_is_true():
    def said(frame, **options):
        notes = harness.load(frame, **options).notes
        return next(note.text for note in notes if note.check == "repeated-rows")

    twice = pd.concat([make_frame()] * 2, ignore_index=True)
    assert "stay in one fold" in said(twice)
    assert "in its own group" in said(twice.assign(card=twice.index % 50), group="card")
    assert "may be scored on duplicates" in said(twice.assign(card=twice.index // 16), group="card")


def test_home_loans_with_informative_missing_values():
    data = shared("as-published/hmeq.csv.gz")
    run = harness.evaluate(data, strategies="baseline-lr", target="BAD", shuffle=True, jobs=1)
    assert run.ranking.average_precision.item() >= 0.78


def test_a_date_that_stands_for_never_does_not_flatten_the_others():
    days = pd.Series(["2024-01-01", "2024-01-03", "9999-12-31"], dtype="datetime64[us]")
    prepared = DefaultPreparation(StandardScaler()).fit_transform(days.to_frame("closed"))
    assert prepared.closed.round(2).tolist() == [-1.22, 1.22, 0]
    assert prepared["closed.missing"].tolist() == [0, 0, 1]
