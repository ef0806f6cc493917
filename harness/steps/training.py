"""Fit a strategy's pipeline on the training rows of one split.

This is `Pipeline.fit` with two additions. The steps before the model are cached, so pipelines that
start alike fit them once. And sample weights and validation rows are carried through to the model.
"""

import inspect
import random
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline as ImbalancedPipeline
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from harness.arrays import Floats, Ints
from harness.data.splits import Fold, SplitRules
from harness.errors import StrategyError
from harness.steps.columns import ColumnSelector
from harness.steps.cross_fit import LazyRules, following_split, validation_split
from harness.steps.estimators import Matrix, Steps, packages_of
from harness.steps.fingerprint import fingerprint
from harness.steps.native import NativePreparation, set_cat_features
from harness.steps.prepare import DISCRETE_ATTR, DefaultPreparation, LazyRows
from harness.steps.wrappers import SamplerStep, fit_transform, ignores_features

# How NumPy, scikit-learn, imbalanced-learn and CatBoost say that an array is no DataFrame.
NEEDS_FRAME = re.compile(
    r"using strings|dataframe|feature names|only integers, slices|no categorical features"
    r"|ndarray' object has no attribute",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FitParams:
    """The inputs of a fit besides X and y: the `rules` of any inner split, and sample weights."""

    rules: SplitRules = SplitRules()
    weights: Floats | None = None

    def subset(self, rows: Ints) -> "FitParams":
        """The fit parameters of these rows alone."""
        weights = None if self.weights is None else self.weights[rows]
        return FitParams(self.rules.subset(rows), weights)


@dataclass(frozen=True)
class ReusePolicy:
    """The callbacks that decide whether a cached step may replace an equal, unfitted one.

    Attributes:
        user_code_key: For a step that holds the user's code, a key for it; None forbids reuse.
        user_state: A digest of that code's variables. A step that changes them is not reused.
        libraries_unpatched: Whether no library has been monkey-patched. If one has, nothing is.
        inputs_read: The files and environment variables that this fit has read so far.
        record_inputs: Adds what a reused step read when it was fitted to this fit's inputs.
    """

    user_code_key: Callable[[BaseEstimator], str | None] = lambda step: None
    user_state: Callable[[], str] = str
    libraries_unpatched: bool = True
    inputs_read: Callable[[], dict[str, str]] = dict
    record_inputs: Callable[[dict[str, str]], None] = lambda inputs: None


@dataclass
class FittedStep:
    """A fitted `step` of a pipeline, with its output: one entry of `FoldTrainer`'s cache.

    Attributes:
        held_out: The transformed test rows and then the validation rows, where there are any.
        sample_indices: For a sampler that reports them, the positions of the rows that it kept.
        rules: Gives what an inner split of its `rows` must respect, if that is known.
        seconds: The time to fit this step and those before it.
        key: What an unfitted step must match to reuse this one. None forbids reuse.
    """

    rows: Matrix | LazyRows
    y: Ints
    held_out: list[Matrix]
    step: BaseEstimator = None
    sample_indices: Ints | None = None
    rules: LazyRules = lambda: None
    seconds: float = 0.0
    caught_warnings: list[warnings.WarningMessage] = field(default_factory=list)
    inputs_read: dict[str, str] = field(default_factory=dict)
    key: str | None = None

    @property
    def X(self) -> Matrix:
        """The transformed training rows, in a form through which the cache cannot be changed."""
        if isinstance(self.rows, LazyRows):
            self.rows = _read_only(self.rows.to_frame())
        return _isolated(self.rows)


@dataclass(frozen=True)
class FittedPipeline:
    """A fitted pipeline, with its final estimator as `model` and the time that the fit took.

    Attributes:
        test: The test rows, transformed for the model.
        counts: The numbers of negatives and positives that the model was fitted on.
    """

    pipeline: Pipeline
    model: BaseEstimator
    test: Matrix
    counts: list[int]
    seconds: float


@dataclass
class FoldTrainer:
    """A fitter of pipelines on one split, which caches the last pipeline's steps for the next.

    `train` and `test` are positions in `table`. `y` holds the labels of the training rows only.
    """

    table: pd.DataFrame
    train: Ints
    y: Ints
    test: Ints | None
    seed: int
    _cache: list[FittedStep] = field(default_factory=list)
    _cached_validation: bytes = b""

    def fit(self, pipeline: Pipeline, fit_params: FitParams, reuse: ReusePolicy) -> FittedPipeline:
        """Fit `pipeline` in place. Its steps may be replaced by equal ones from the cache."""
        try:
            return self._fit(pipeline, fit_params, reuse)
        except Exception as error:
            default = type(pipeline.named_steps.get("prepare")) is DefaultPreparation
            if default and not isinstance(error, StrategyError) and NEEDS_FRAME.search(str(error)):
                raise StrategyError(
                    "A step seems to ask for columns by name or type, but the default preparation "
                    "gives it an array. Set `prepare = None` to give it the DataFrame, or set "
                    "`prepare` to your own transformer."
                ) from error
            raise

    def _fit(self, pipeline: Pipeline, fit_params: FitParams, reuse: ReusePolicy) -> FittedPipeline:
        split, rules = None, fit_params.rules
        if size := pipeline.validation:
            split = validation_split(rules, self.y, size, self.seed)
            if not split.has_both_classes(self.y):
                raise StrategyError(f"`validation = {size:g}` leaves a side with only one class.")
        positions, model = step_positions(pipeline)
        fitted = self.fit_steps([steps[n][1] for steps, n in positions], reuse, split, rules)
        for (steps, n), each in zip(positions, fitted, strict=False):
            steps[n] = steps[n][0], each.step
        last, start = fitted[-1], time.perf_counter()
        params: dict[str, object] = {}
        if pipeline.weight is not None:
            assert fit_params.weights is not None
            weights = fit_params.weights if split is None else fit_params.weights[split.train]
            params["sample_weight"] = _sample_weight(model, weights, fitted)
        if split is not None:
            params |= _validation_params(model, _isolated(last.held_out[-1]), self.y[split.test])
        if is_native(pipeline):
            set_cat_features(model, last.X)
        with following_split(model, last.rules, last.y, self.seed):
            model.fit(last.X, last.y, **params)
        test = None if self.test is None else _isolated(last.held_out[0])
        seconds = last.seconds + time.perf_counter() - start
        counts = np.unique_counts(last.y).counts.tolist()
        return FittedPipeline(pipeline, model, test, counts, seconds)

    def fit_steps(
        self,
        steps: list[BaseEstimator],
        reuse: ReusePolicy,
        validation: Fold | None = None,
        rules: SplitRules | None = None,
    ) -> list[FittedStep]:
        """Fit the steps in turn, or take them from the cache. No steps give the rows as they are.

        `validation` splits the training rows into those to fit on and those for early stopping.
        `rules` are those of the training rows, and must be the same in each call.
        """
        validation_key = b"" if validation is None else validation.test.tobytes()
        if validation_key != self._cached_validation:
            self._cache, self._cached_validation = [], validation_key
        if rules is not None and validation is not None:
            rules = rules.subset(validation.train)
        cache = self._cache
        for depth, step in enumerate(steps):
            hashed = fingerprint(step)
            code = "" if hashed.library_only else reuse.user_code_key(step)
            key = hashed.digest + code if code is not None and reuse.libraries_unpatched else None
            if key is not None and depth < len(cache) and cache[depth].key == key:
                reuse.record_inputs(cache[depth].inputs_read)
                continue
            del cache[depth:]
            state = "" if hashed.library_only else reuse.user_state()
            read_before = reuse.inputs_read()
            seed_globals(self.seed)
            cache.append(self._fit_next(step, validation, rules, reuse.libraries_unpatched))
            cache[-1].inputs_read = dict(reuse.inputs_read().items() - read_before.items())
            if hashed.library_only or state == reuse.user_state():
                cache[-1].key = key
        fitted = cache[: len(steps)] or [self._untransformed(validation, rules)]
        for each in (warning for step in fitted for warning in step.caught_warnings):
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        seed_globals(self.seed)
        return fitted

    def _fit_next(
        self, step: BaseEstimator, validation: Fold | None, rules: SplitRules | None, lazy: bool
    ) -> FittedStep:
        """Fit a step on the output of the last cached one, noting its time and warnings."""
        start, previous = time.perf_counter(), self._cache[-1] if self._cache else None
        with warnings.catch_warnings(record=True) as caught:
            selected = all(type(each.step) is ColumnSelector for each in self._cache)
            if selected and type(step) in (DefaultPreparation, NativePreparation):
                table = self.table
                for each in self._cache:
                    table = each.step.transform(table)
                train, y, held_out = self._split(validation)
                rows = step.lazy_fit_transform(table, y, train, rules)
                frames = [step.lazy_transform(table, each).to_frame() for each in held_out]
                fitted = FittedStep(rows, y, frames, rules=lambda: rules)
            else:
                given = previous or self._untransformed(validation, rules)
                with following_split(step, given.rules, given.y, self.seed):
                    fitted = _fit_step(step, given, lazy)
        fitted.rows, fitted.y = _read_only(fitted.rows), _read_only(fitted.y)
        fitted.held_out = [_read_only(each) for each in fitted.held_out]
        fitted.step, fitted.caught_warnings = step, caught
        fitted.seconds = time.perf_counter() - start + (previous.seconds if previous else 0)
        return fitted

    def _split(self, validation: Fold | None) -> tuple[Ints, Ints, list[Ints]]:
        """The positions of the rows to fit on, their labels, and those of the held-out rows."""
        test = [] if self.test is None else [self.test]
        if validation is None:
            return self.train, _read_only(self.y.copy()), test
        y = _read_only(self.y[validation.train])
        return self.train[validation.train], y, [*test, self.train[validation.test]]

    def _untransformed(self, validation: Fold | None, rules: SplitRules | None) -> FittedStep:
        train, y, held_out = self._split(validation)
        frames = [self.table.iloc[each] for each in held_out]
        return FittedStep(self.table.iloc[train], y, frames, rules=lambda: rules)


def is_native(pipeline: Pipeline) -> bool:
    """Whether a pipeline has the native preparation."""
    return any(isinstance(step, NativePreparation) for _, step in pipeline.steps)


def step_positions(
    pipeline: Pipeline, flatten: bool = False
) -> tuple[list[tuple[Steps, int]], BaseEstimator]:
    """Each step before the model, as a `steps` list and an index into it; and the model.

    A model that is itself a pipeline is flattened if weights, validation rows or categories have to
    pass through its steps, or if it has a sampler, whose output has to be counted.
    """
    steps, model = pipeline.steps, pipeline.steps[-1][1]
    found = [(steps, n) for n in range(len(steps) - 1) if steps[n][1] not in (None, "passthrough")]
    flatten |= is_native(pipeline)
    flatten |= any(getattr(pipeline, name, None) for name in ("weight", "validation"))
    if type(model) in (Pipeline, ImbalancedPipeline) and (
        flatten or any(hasattr(step, "fit_resample") for _, step in model.steps)
    ):
        nested, model = step_positions(model, flatten)
        found += nested
    return found, model


def seed_globals(seed: int) -> None:
    """Seed the global generators, so that code that uses them is unaffected by earlier fits."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _fit_step(step: BaseEstimator, previous: FittedStep, lazy: bool) -> FittedStep:
    """Fit a transformer or a sampler. If `lazy`, rows that it drops unseen are never prepared."""
    if not hasattr(step, "fit_resample"):
        X = fit_transform(step, previous.X, previous.y)
        held_out = [step.transform(_isolated(rows)) for rows in previous.held_out]
        return FittedStep(X, previous.y, held_out, rules=previous.rules)
    if not isinstance(step, SamplerStep):
        X, y = step.fit_resample(previous.X, previous.y)
        indices = getattr(step, "sample_indices_", None)
    elif lazy and isinstance(previous.rows, LazyRows) and ignores_features(step.sampler):
        placeholder = np.zeros((len(previous.y), 1), np.int8)
        _, y, indices = step.resample_with_indices(placeholder, previous.y)
        X = previous.rows.to_frame(indices)
    else:
        X, y, indices = step.resample_with_indices(previous.X, previous.y, previous.rules)
    if len(pd.unique(np.ravel(y))) < 2:
        raise StrategyError("The sampler left only one class to train on.")
    fitted = FittedStep(X, np.asarray(y), previous.held_out, sample_indices=indices)
    return replace(fitted, rules=partial(_resampled_rules, previous, fitted))


def _resampled_rules(before: FittedStep, after: FittedStep) -> SplitRules | None:
    """The rules of a sampler's output. A synthetic row has the group and time of its source.

    That is taken to be the nearest row of its class. Rows that are not all numbers have no rules.
    """
    if (rules := before.rules()) is None:
        return None
    if _are_positions(after.sample_indices, before.y, after.y):
        return rules.subset(np.asarray(after.sample_indices))
    if rules.groups is None and rules.times is None:
        return None
    try:
        old, new = (check_array(each.X, accept_sparse="csr") for each in (before, after))
    except (TypeError, ValueError):
        return None
    # A row that was kept is found by its hash. The others, at -1, are synthetic.
    hashes, first = np.unique(_row_hashes(before), return_index=True)
    source = np.append(first, -1)[pd.Index(hashes).get_indexer(pd.Index(_row_hashes(after)))]
    for label in np.unique(after.y[source < 0]):
        real, made = np.flatnonzero(before.y == label), (source < 0) & (after.y == label)
        source[made] = real[pairwise_distances_argmin(new[made], old[real])]
    return rules.subset(source)


def _are_positions(indices: Ints | None, before: Ints, after: Ints) -> bool:
    """Whether a sampler's `sample_indices_`, which may be anything, give its output's labels."""
    found = np.asarray(indices)
    in_range = found.dtype.kind in "iu" and found.max(initial=0) < len(before)
    return bool(in_range and np.array_equal(before[found], after))


def _isolated(X: Matrix) -> Matrix:
    """A copy of cached rows for a user's step. A read-only array needs none."""
    if isinstance(X, pd.DataFrame):
        return X.copy(deep=False)
    writeable = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.flags.writeable)
    return X.copy() if writeable else X


def _read_only(X: Matrix) -> Matrix:
    """Numeric rows over a read-only buffer, which `setflags` cannot make writeable again."""
    if isinstance(X, pd.DataFrame) and DISCRETE_ATTR in X.attrs:
        frame = pd.DataFrame(_read_only(X.to_numpy()), columns=X.columns, copy=False)
        frame.attrs = X.attrs
        return frame
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "biuf":
        return X
    return np.asarray((X if X.flags.forc else X.copy()).data.toreadonly())


def _sample_weight(model: BaseEstimator, weights: Floats, fitted: list[FittedStep]) -> Floats:
    """The checked weights of the rows that reach the model, after any samplers."""
    weights = np.array(weights, dtype=float)
    if bad := np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise StrategyError(f"`weight` is missing or negative in {bad:,} training row(s).")
    if not _fit_accepts(model, "sample_weight") and not _has_kwargs(model.fit):
        raise StrategyError(f"`weight` is set, but {type(model).__name__}.fit takes no weights.")
    for before, after in pairwise(fitted):
        if hasattr(after.step, "fit_resample"):
            weights = _resampled_weights(weights, before, after)
    return weights


def _resampled_weights(weights: Floats, before: FittedStep, after: FittedStep) -> Floats:
    """The weights of a sampler's output, by its `sample_indices_` or else by matching the rows."""
    old, new, indices = _row_hashes(before), _row_hashes(after), after.sample_indices
    if indices is not None and np.array_equal(old[indices], new):
        return weights[indices]
    name = type(getattr(after.step, "sampler", after.step)).__name__
    by_row = pd.Series(weights).groupby(old).agg(["min", "max"]).reindex(new)
    if by_row["min"].isna().any():
        raise StrategyError(
            f"{name} makes synthetic rows, which have no `weight`. Use a sampler that only keeps "
            "or repeats rows, or the model's class_weight."
        )
    if (by_row["min"] != by_row["max"]).any():
        raise StrategyError(
            f"Duplicate rows have different weights, so {name} must say in `sample_indices_` "
            "which it kept."
        )
    return by_row["min"].to_numpy()


def _row_hashes(fitted: FittedStep) -> Ints:
    X = fitted.X
    if hasattr(X, "toarray"):  # a random projection tells sparse rows apart
        X = X.tocsr().sorted_indices() @ np.random.default_rng(0).random(X.shape[1])
    hashes: Ints = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
    return hashes + fitted.y.astype(np.uint64)


def _validation_params(model: BaseEstimator, X: Matrix, y: Ints) -> dict[str, object]:
    """The validation rows, under the name by which this model's `fit` takes them."""
    if _fit_accepts(model, "X_val"):
        return {"X_val": X, "y_val": y}
    if _fit_accepts(model, "eval_X"):
        return {"eval_X": X, "eval_y": y}
    if _fit_accepts(model, "eval_set"):
        return {"eval_set": [(X, y)]}
    if "keras" in packages_of(model):  # its wrapper one-hot encodes only the training labels
        return {"validation_data": (X, np.eye(2)[y])}
    if _fit_accepts(model, "validation_data"):
        return {"validation_data": (X, y)}
    raise StrategyError(
        f"`validation` is set, but {type(model).__name__}.fit takes no X_val, eval_X, eval_set or "
        "validation_data."
    )


def _fit_accepts(model: object, name: str) -> bool:
    """Whether `fit` has this parameter, or passes its keywords on to a base's that has it."""
    for fit in (vars(cls)["fit"] for cls in type(model).__mro__ if "fit" in vars(cls)):
        if (named := name in inspect.signature(fit).parameters) or not _has_kwargs(fit):
            return named
    return False


def _has_kwargs(function: Callable[..., object]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())
