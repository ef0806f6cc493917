"""Whatever works in `cross_validate` works as a strategy, and no mistake in one is silent."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from helpers import by_name, fitted, make_frame, new_project
from imblearn import FunctionSampler
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import harness
from harness import Strategy

pytestmark = pytest.mark.xdist_group("any model")

RANDOM = np.random.default_rng(0)
TABLE = make_frame(600, 90).assign(
    shop=[f"s{n}" for n in RANDOM.zipf(1.6, 600) % 70],
    code=RANDOM.choice([11, 12, 13], 600),
    abroad=RANDOM.choice(["yes", "no"], 600),
    w=RANDOM.uniform(0.5, 3, 600),
)
RAW, Y = TABLE.drop(columns=["Class", "w"]), TABLE.Class
ENCODER = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["shop"]), (StandardScaler(), ["a", "b"])
)
CAT = {"iterations": 15, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def strategy(title, **attributes):
    return type(title, (Strategy,), {"model": LogisticRegression(), **attributes})


def first_half(X, y):
    return X[: len(y) // 2], y[: len(y) // 2]


class Backwards(LogisticRegression):
    def decision_function(self, X):
        return -super().decision_function(X)


GOOD = {
    "lgbm": {"model": LGBMClassifier(n_estimators=15)},
    "bins": {"model": LGBMClassifier(n_estimators=5), "grid": {"max_bin": [3, 63]}},
    "cat": {
        "prepare": None,
        "model": CatBoostClassifier(cat_features=["shop", "code", "abroad"], **CAT),
    },
    "depth": {"model": CatBoostClassifier(**CAT), "grid": {"depth": [1, 3]}, "validation": 0.2},
    "xgb": {
        "prepare": None,
        "validation": 0.2,
        "model": XGBClassifier(enable_categorical=True, early_stopping_rounds=2),
    },
    "hist": {
        "prepare": None,
        "validation": 0.25,
        "weight": "w",
        "model": make_pipeline(
            FunctionTransformer(), HistGradientBoostingClassifier(early_stopping=True)
        ),
    },
    "sparse": {"prepare": ENCODER, "sampler": SMOTE()},
    "nc": {
        "prepare": None,
        "sampler": SMOTENC("auto"),
        "model": make_pipeline(ENCODER, LogisticRegression()),
    },
    "weighted": {"prepare": ENCODER, "weight": "w", "sampler": RandomUnderSampler()},
    "halved": {
        "weight": "w",
        "sampler": FunctionSampler(func=first_half),
        "grid": {"C": [0.01, 1]},
    },
    "numbers": {"columns": make_column_selector(dtype_include="number")},
    "control": {},
    "inside": {"model": make_pipeline(SMOTE(), LogisticRegression())},
    "backwards": {"model": Backwards()},
}
BAD = {
    "invents": ({"weight": "w", "sampler": SMOTE()}, "SMOTE makes synthetic rows"),
    "jitters": ({"weight": "w", "sampler": RandomOverSampler(shrinkage=1)}, "synthetic rows"),
    "weightless": ({"weight": "w", "model": KNeighborsClassifier()}, "takes no weights"),
    "wrong-weight": ({"weight": "ww"}, "Did you mean w?"),
    "unstoppable": ({"validation": 0.2}, "takes no X_val"),
    "by-name": ({"model": make_pipeline(ENCODER, LogisticRegression())}, "Set `prepare = None`"),
    "nc-on-array": ({"sampler": SMOTENC(["shop"])}, "Set `prepare = None`"),
    "no-column": ({"columns": ["shopp"]}, "Did you mean shop"),
    "sample-weight": ({"sample_weight": "w"}, "Is it 'weight'?"),
    "features": ({"features": ["a"]}, "Is it 'columns'?"),
    "threshold": ({"threshold": 0.3}, "FixedThresholdClassifier"),
    "idle-scaler": ({"prepare": None, "scaler": StandardScaler()}, "Only the default"),
    "idle-trials": ({"trials": 3}, "needs a `grid`"),
}


@pytest.fixture(scope="module")
def run():
    rows = GOOD | {name: attributes for name, (attributes, _) in BAD.items()}
    classes = [strategy(name, **attributes) for name, attributes in rows.items()]
    return harness.evaluate(
        TABLE, strategies=classes, drop="w", folds=2, seed=3, jobs=1, no_cache=True
    )


def scores(model, X, run, **more):
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    found = cross_val_predict(model, X, Y, cv=run.folds, method=method, **more)
    return found.reshape(len(Y), -1)[:, -1]


@pytest.mark.parametrize("name", GOOD)
def test_the_score_is_what_its_pipeline_scores(run, name):
    assert name not in run.errors
    pipeline, params = strategy(name, **GOOD[name])(seed=3).pipeline(), {}
    if "weight" in GOOD[name]:
        params = {"search__" * ("grid" in GOOD[name]) + "sample_weight": TABLE.w}
    np.testing.assert_allclose(
        run.scores[name], scores(pipeline, run.data.X, run, params=params), atol=1e-6
    )


def test_scores_equal_the_libraries_on_the_raw_table(run):
    cat = CatBoostClassifier(cat_features=("shop", "code", "abroad"), random_state=3, **CAT)
    np.testing.assert_allclose(run.scores["cat"], scores(cat, RAW, run), atol=1e-9)
    sparse = make_pipeline(ENCODER, SMOTE(random_state=3), LogisticRegression())
    np.testing.assert_allclose(run.scores["sparse"], scores(sparse, RAW, run), atol=1e-9)
    train, test = run.folds[0]
    sampler = RandomUnderSampler(random_state=3)
    X, y = sampler.fit_resample(ENCODER.fit_transform(RAW.iloc[train]), Y[train])
    model = LogisticRegression().fit(X, y, TABLE.w[train].iloc[sampler.sample_indices_])
    np.testing.assert_allclose(
        run.scores["weighted"][test], model.decision_function(ENCODER.transform(RAW.iloc[test]))
    )


@pytest.mark.parametrize("name", BAD)
def test_a_mistake_is_named(run, name):
    assert BAD[name][1] in run.ranking.error[name]


@pytest.mark.parametrize(
    ("attributes", "key"),
    [
        ({"validation": 0.2}, "sample_weight"),
        ({"grid": {"max_iter": [2]}}, "search__sample_weight"),
    ],
)
def test_sample_weights_are_never_silently_ignored(attributes, key):
    model = HistGradientBoostingClassifier(max_iter=2, early_stopping=True)
    pipeline = strategy("unweighted", model=model, **attributes)().pipeline()
    with pytest.raises(ValueError, match="sets no `weight`"):
        pipeline.fit(RAW, Y, **{key: TABLE.w})


def test_a_sampler_inside_the_model_counts_and_reversed_scores_are_warned_of(run):
    rows = by_name(run.results)
    inside = rows["inside"]
    assert (inside["sampler"]["label"], inside["vs_control"]["name"]) == ("SMOTE", "control")
    assert inside["folds"][0]["after"] == [255, 255]
    assert rows["sparse"]["vs_control"] is None
    assert "reversed" in rows["backwards"]["warnings"][0]


def test_no_test_row_reaches_prepare_the_weights_or_the_validation_rows(tmp_path):
    def note(role, values):
        with (tmp_path / "log").open("a") as log:
            log.write(f"{role} {' '.join(str(int(value)) for value in values)}\n")

    class Preparer(FunctionTransformer):
        def fit(self, X, y=None):
            note("prepare", X.amount)
            return super().fit(X, y)

    class Model(LogisticRegression):
        def fit(self, X, y, sample_weight=None, X_val=None, y_val=None):
            assert sample_weight.tolist() == X.amount.tolist()
            note("weights", sample_weight)
            note("validation", X_val.amount)
            return super().fit(X, y)

    class Spy(Strategy):
        prepare, sampler, model = Preparer(), RandomOverSampler(), Model()
        weight, validation = "amount", 0.25

    frame = make_frame(positives=100).assign(amount=np.arange(400) + 0.5, card=np.arange(400) // 4)
    for options in ({"group": "card"}, {"time": "amount", "keep": "amount"}):
        (tmp_path / "log").write_text("")
        run = harness.evaluate(frame, strategies=Spy, jobs=1, folds=2, **options)
        lines = [
            [*map(int, line.split()[1:])] for line in (tmp_path / "log").read_text().splitlines()
        ]
        for (train, _), start in zip(run.folds, (0, 3), strict=True):
            prepared, weighted, held = lines[start : start + 3]
            assert sorted(prepared + held) == train.tolist()
            assert set(weighted) == set(prepared)
            assert len(weighted) > len(prepared)
            if "time" in options:
                assert min(held) > max(prepared)
            else:
                assert not {row // 4 for row in held} & {row // 4 for row in prepared}


SWEEP = """
import harness
from imblearn.over_sampling import ADASYN
from sklearn.preprocessing import StandardScaler

class Counted(StandardScaler):
    def fit(self, X, y=None):
        print(file=open("prepared", "a"))
        return super().fit(X, y)

CS = {}

@harness.parametrize(sampler=[None, SMOTE()], model__C=CS)
class Sweep(Strategy):
    prepare, model = Counted(), LogisticRegression()
"""


def test_a_new_value_fits_only_its_strategies_which_share_their_preparation(project):
    project.plugin("sweep", SWEEP.format([0.1, 1]))
    names = [f"sweep[{s}-C={c}]" for s in ("none", "smote") for c in (0.1, 1)]
    assert fitted(project, "sweep") == names
    assert (project.path / "prepared").read_text() == "\n" * 5
    project.plugin("sweep", SWEEP.format([5, 0.1, 1]))
    assert fitted(project, "sweep") == ["sweep[none-C=5]", "sweep[smote-C=5]"]
    row = project.rows()["sweep[smote-C=0.1]"]
    assert row["vs_control"]["name"] == "sweep[none-C=0.1]"
    assert row["steps"][1:] == ["Counted()", "SMOTE()", "LogisticRegression(C=0.1)"]


def test_variants_have_readable_names():
    @harness.parametrize(sampler=[SMOTE(k_neighbors=3), SMOTE(), ADASYN()], model__solver=["saga"])
    class Sweep(Strategy):
        model = LogisticRegression()

    rows = Sweep.variants()
    assert list(rows) == [
        f"sweep[{s}-solver=saga]" for s in ("smote-k_neighbors=3", "smote", "adasyn")
    ]
    assert rows["sweep[adasyn-solver=saga]"]().pipeline()[-1].solver == "saga"
    with pytest.raises(ValueError, match="variants"):
        Sweep().pipeline()


def test_the_system_in_use_is_a_strategy_and_no_feature():
    from sklearn.metrics import roc_auc_score

    frame = make_frame().assign(old=lambda table: table.a + table.c)
    run = harness.evaluate(frame, strategies="baseline-lr", baseline_score="old", jobs=1)
    assert list(run.data.X) == ["a", "b", "c"]
    expected = np.mean([roc_auc_score(frame.Class[test], frame.old[test]) for _, test in run.folds])
    assert run.ranking.roc_auc["old"] == pytest.approx(expected)


WRAPPED = """
import keras

def network(X, y):
    assert keras.config.floatx() == "float64"
    model = keras.Sequential([keras.Input(X.shape[1:]), keras.layers.Dense(2, "softmax")])
    model.compile(keras.optimizers.Adam(0.2), "categorical_crossentropy")
    return model

class Wrapped(Strategy):
    validation = 0.2
    model = keras.wrappers.SKLearnClassifier(network, fit_kwargs={"epochs": 3, "verbose": 0})
"""


def test_kerass_own_wrapper_under_the_users_settings(tmp_path):
    project = new_project(tmp_path)
    project.plugin("wrapped", WRAPPED)
    project.write("keras/keras.json", '{"floatx": "float64", "backend": "tensorflow"}')
    project.run("wrapped", "--folds", 2, "-j1", env={"KERAS_HOME": "keras"})
    assert project.rows()["wrapped"]["metrics"]["roc_auc"] > 0.8
    project.run("baseline-mlp", "--folds", 2, "-j1", env={"KERAS_BACKEND": "jax"})


HELPERS = """
class Cut(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.threshold = 0.5
        return super().fit(X, y, sample_weight if self.threshold else None)

class Unread(Strategy):
    model, threshold = Cut(), 0.3

class Read(Strategy):
    strength, spare = 2, 3
    model = LogisticRegression(C=strength / 4)

class Borrows(Read):
    model = LogisticRegression(C=Read.spare)
"""


def test_an_attribute_counts_as_read_only_if_it_is_the_strategys_own_that_is_read(project):
    project.plugin("helpers", HELPERS)
    lines = project.cli("strategies/helpers.py", "--collect-only", "-q", code=1).splitlines()
    assert "sets 'threshold', which nothing reads" in lines[0]
    assert lines[1:3] == ["read", "borrows"]
