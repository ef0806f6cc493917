"""Load strategies, and describe them for the page, the cache key and the cost estimate.

This runs the user's code, so it runs in a worker.
"""

import ast
import hashlib
import inspect
import json
import linecache
import os
import sys
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from imblearn.over_sampling.base import BaseOverSampler
from imblearn.under_sampling import RandomUnderSampler
from imblearn.under_sampling.base import BaseUnderSampler
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from harness.description import Component, NegativesLimit, ParameterFormatter, StrategyDescription
from harness.ensemble import Ensemble, is_runnable, listed_members, pipeline_of
from harness.errors import StrategyError
from harness.locations import public_path
from harness.plugins import syntax
from harness.plugins.bundle import ModuleSource, SourceBundle
from harness.plugins.checks import (
    as_strings,
    check_attributes,
    check_ensemble,
    skip_if_broken,
    skip_if_missing,
    skipped_specs,
)
from harness.plugins.loading import PluginContext
from harness.plugins.spec import SourceLine, StrategySpec, Workload
from harness.plugins.tracebacks import failure_from
from harness.steps.columns import ColumnSelector
from harness.steps.estimators import walk
from harness.steps.fingerprint import Fingerprint, fingerprint
from harness.steps.native import NativePreparation
from harness.steps.pipeline import StrategyPipeline
from harness.steps.prepare import DefaultPreparation
from harness.steps.search import get_search, without_search
from harness.steps.training import step_positions
from harness.strategy import Strategy, expand_variants, kebab_case

KERAS = {"keras", "scikeras", "tensorflow"}
MIN_SECRET_LENGTH = 6
TREE_COUNTS = ("n_estimators", "iterations", "max_iter")


def describe(
    context: PluginContext, file: str, seed: int, text: str, source_line: SourceLine | None
) -> list[StrategySpec]:
    """The strategies of a file. For a class with no file, `text` and `source_line` locate it."""
    bundle = context.locator.bundle
    main = bundle.sources.get(bundle.main)
    try:
        classes = context.classes(seed)
    except Exception as error:
        if main and (specs := skipped_specs(main, file, error)):
            return specs
        raise
    specs = []
    for position, cls in enumerate(classes):
        if not is_runnable(cls):
            continue
        if main is not None:
            text, source_line = syntax.class_text(cls, main), _class_line(cls, main)
        description = StrategyDescription(
            kebab_case(cls.__name__), public_path(main.path) if main else file,
            inspect.cleandoc(cls.__doc__ or ""), text,
        )  # fmt: skip
        locator = replace(context.locator, position=position)
        base = StrategySpec(description, file, cls.__name__, locator, source_line)
        specs += _variant_specs(cls, base, context, seed)
    return _with_keys(specs, context)


def _class_line(cls: type[Strategy], source: ModuleSource) -> SourceLine:
    node = syntax.class_nodes(source).get(cls.__name__)
    line = node.lineno if node else 1
    return SourceLine(public_path(source.path), line, linecache.getline(source.path, line))


def _variant_specs(
    cls: type[Strategy], base: StrategySpec, context: PluginContext, seed: int
) -> list[StrategySpec]:
    formatter = _formatter(cls, base, context)
    try:
        variants = expand_variants(cls, formatter)
    except StrategyError as error:
        return [replace(base, failure=failure_from(error))]
    specs = []
    for variant, subclass in enumerate(variants):
        spec = replace(base, locator=replace(base.locator, variant=variant))
        try:
            spec = replace(spec, description=_with_name(subclass, spec.description, context))
            specs.append(_full_spec(subclass, spec, context, formatter, seed))
        except (Exception, SystemExit) as error:
            if spec.description is base.description:  # its own name and text could not be used
                name = spec.name + f"[{variant + 1}]" * (len(variants) > 1)
                spec = replace(spec, description=replace(spec.description, name=name, doc=""))
            specs.append(replace(spec, failure=failure_from(error, base.source_line)))
    return specs


def _formatter(
    cls: type[Strategy], spec: StrategySpec, context: PluginContext
) -> ParameterFormatter:
    formatter = ParameterFormatter(spec.description.source, bool(context.recorder.reads))
    formatter.allow_documented(*walk([cls.model, cls.sampler, cls.prepare, dict(cls._axes)]))
    return formatter


def _ensemble_spec(
    cls: type[Ensemble], spec: StrategySpec, context: PluginContext, seed: int
) -> StrategySpec:
    """An ensemble, with its members that are classes. Collection finds those that are names."""
    check_ensemble(cls)
    members: list[StrategySpec | str] = []
    for position, member in enumerate(listed_members(cls)):
        if isinstance(member, str):
            members.append(member)
            continue
        source = context.importer.sources.get(member.__module__)
        text = syntax.class_text(member, source) if source else ""
        base = replace(
            spec, class_name=member.__name__, locator=replace(spec.locator, member=position),
            description=StrategyDescription(kebab_case(member.__name__), source=text),
            source_line=_class_line(member, source) if source else None,
        )  # fmt: skip
        members += _variant_specs(member, base, context, seed)
    return replace(spec, members=tuple(members))


def _with_name(
    cls: type[Strategy], description: StrategyDescription, context: PluginContext
) -> StrategyDescription:
    if not isinstance(cls.name, str) or not cls.name.strip() or not cls.name.isprintable():
        raise StrategyError("`name` must be one line of text.")
    marks, recorder = as_strings(cls.marks), context.recorder
    for label in recorder.reads:
        value = recorder.environment.get(label.removeprefix("env:"), "")
        shown = any(value in text for text in (cls.name, description.doc, *marks))
        if len(value) >= MIN_SECRET_LENGTH and shown and value not in description.source:
            raise StrategyError(
                f"Its name, marks or docstring holds the value of {label.removeprefix('env:')}, "
                "and nothing from the environment is published."
            )
    return replace(description, name=cls.name, marks=marks)


def _full_spec(
    cls: type[Strategy],
    spec: StrategySpec,
    context: PluginContext,
    formatter: ParameterFormatter,
    seed: int,
) -> StrategySpec:
    if cls.timeout is not None and not float(cls.timeout) > 0:
        raise StrategyError("`timeout` must be a number of seconds above 0.")
    required = as_strings(cls.requires)
    # Keras takes seconds to import, so it is first imported by a fit.
    tried = [name for name in required if name.partition(".")[0] not in KERAS]
    if skip := skip_if_missing(required) or skip_if_broken(tried):
        return replace(spec, failure=skip)
    check_attributes(cls, _trees(context, spec.description.source))
    if issubclass(cls, Ensemble):
        return _ensemble_spec(cls, spec, context, seed)
    pipeline = pipeline_of(cls, seed)
    identified = fingerprint(pipeline)
    if skip := skip_if_missing(tuple(sorted(identified.packages))):
        return replace(spec, failure=skip)
    named = {*context.recorder.libraries, *(name.partition(".")[0] for name in required)}
    named -= context.importer.sources.keys()
    in_file, plain = not spec.locator.pickled, without_search(pipeline)
    identity: list[object] = [cls.__name__, identified.digest, _declared_inputs(cls, context)]
    if not in_file and not identified.library_only:
        identity += [hashlib.sha256(spec.locator.pickled).hexdigest(), spec.locator.variant]
        identity += [spec.locator.member]
    elif not identified.lossless:
        sources = context.importer.sources.values()
        identity += [hashlib.sha256(b"".join(s.code for s in sources)).hexdigest(), cls.name]
    description = replace(
        spec.description,
        steps=_step_texts(pipeline, formatter),
        sampler=_sampler_component(pipeline, formatter),
        model=_model_component(pipeline, formatter),
        version=_version(fingerprint(pipeline_of(cls, 0)) if seed else identified, context),
    )
    return replace(
        spec,
        description=description,
        timeout=cls.timeout and float(cls.timeout),
        weight=plain.weight,
        workload=_workload(pipeline),
        packages=identified.packages | named,
        key=json.dumps(identity),
        cacheable=bool(cls.cache) and (in_file or identified.library_only),
        has_history=pipeline.history is not None,
        resamples=bool(_leading_samplers(pipeline)),
        calls_keras=bool(named & KERAS) or not (in_file or identified.library_only),
    )


def _trees(context: PluginContext, text: str) -> list[ast.Module]:
    trees = [syntax.tree_of(source) for source in context.importer.sources.values()]
    with suppress(SyntaxError):  # the text of a class in memory may not stand alone
        trees += [ast.parse(text)] if context.locator.pickled else []
    return trees


def _declared_inputs(cls: type[Strategy], context: PluginContext) -> list[str]:
    """Record the files that the strategy declares, and give the rest as they are."""
    given = [cls.depends_on] if isinstance(cls.depends_on, str | os.PathLike) else cls.depends_on
    for path in (Path(str(each)) for each in given):
        for each in sorted(path.rglob("*")) if os.path.isdir(path) else [path]:
            context.recorder.record(f"file:{each}")
    return [str(each) for each in given]


def _version(mark: Fingerprint, context: PluginContext) -> str:
    """A digest that changes with the strategy's own code, and with its steps at the seed 0."""
    code = [] if mark.library_only else _code_digests(context)
    return hashlib.sha256(json.dumps([mark.digest, code]).encode()).hexdigest()[:16]


def _code_digests(context: PluginContext) -> list[tuple[str, str]]:
    main = context.locator.bundle.main
    return sorted(
        ("", syntax.digest_without_values(each))
        if name == main
        else (name, hashlib.sha256(each.code).hexdigest())
        for name, each in context.importer.sources.items()
    )


def _with_keys(specs: list[StrategySpec], context: PluginContext) -> list[StrategySpec]:
    """Add to each key whatever loading read, and to each bundle the modules that it imported."""
    old = context.locator.bundle
    sources = {
        name: replace(each, late_import_path="") for name, each in context.importer.sources.items()
    }
    folders = (*old.folders, *(os.path.abspath(entry) for entry in sys.path))
    bundle = SourceBundle(old.main, sources, tuple(dict.fromkeys(folders)))
    reads = context.recorder.reads
    loaded = json.dumps([_code_digests(context), sorted(reads.items())])

    def keyed(spec: StrategySpec) -> StrategySpec:
        return replace(
            spec,
            locator=replace(spec.locator, bundle=bundle),
            key=hashlib.sha256((loaded + spec.key).encode()).hexdigest(),
            reads_outside=bool(reads),
        )

    return [spec.mapped(keyed) for spec in specs]


def _unwrapped(step: Any) -> Any:
    """The user's estimator, out of the harness's wrapper."""
    return getattr(step, step.wraps) if hasattr(step, "wraps") else step


def final_estimator(model: object) -> object:
    """The last step of a pipeline, however deeply nested, or else the model itself."""
    return final_estimator(model[-1]) if isinstance(model, Pipeline) else model


def _is_sampler(part: object) -> bool:
    return hasattr(part, "fit_resample") and not isinstance(part, Pipeline | type)


def _leading_samplers(pipeline: StrategyPipeline) -> list[Any]:
    """The samplers that all training rows pass through, also in the model's own pipeline."""
    places, _ = step_positions(without_search(pipeline))
    return [
        _unwrapped(steps[number][1]) for steps, number in places if _is_sampler(steps[number][1])
    ]


def _step_texts(pipeline: StrategyPipeline, formatter: ParameterFormatter) -> tuple[str, ...]:
    """Each step in words, in order."""
    plain, texts = without_search(pipeline), []
    if pipeline.history:
        texts.append("add its own history features")
    if plain.validation:
        texts.append(f"hold out {formatter.text(plain.validation)} of the rows for early stopping")
    for name, step in plain.steps:
        if isinstance(step, ColumnSelector):
            chosen = "all the columns" if step.wanted is None else formatter.text(step.wanted)
            texts.append(f"take {chosen}" + ", typed but not prepared" * step.raw)
        elif isinstance(step, NativePreparation):
            texts.append("keep missing values and categories")
        elif isinstance(step, DefaultPreparation):
            texts.append("impute and encode")
            if step.scaler is not None:
                texts.append(formatter.text(step.scaler))
        elif name != "array":
            detector = name == "model" and step is not _unwrapped(step)
            note = ", with outliers as positives" if detector else ""
            texts.append(formatter.text(_unwrapped(step)) + note)
    if plain.weight:
        texts.append(f"weighted by {formatter.text(plain.weight)}")
    if search := get_search(pipeline):
        candidates = ParameterGrid(search.grid)
        over = formatter.text(search.grid)
        if isinstance(search.grid, list) and len(search.grid) == len(candidates) > 1:
            keys = sorted({key for candidate in candidates for key in candidate})
            over = f"{len(candidates)} candidates of {', '.join(keys)}"
        texts.append(f"searched by {formatter.text(search.scoring)} over {over}")
    return tuple(texts)


def _sampler_component(pipeline: StrategyPipeline, formatter: ParameterFormatter) -> Component:
    """All the samplers of a strategy, wherever they are in its pipeline."""
    *head, model = (step for _, step in without_search(pipeline).steps)
    inner = [p for p in walk(model) if _is_sampler(p) or _samples_inside(p)]
    samplers = [*(_unwrapped(step) for step in head if _is_sampler(step)), *inner]
    if not samplers:
        return Component()
    label = " + ".join(dict.fromkeys(type(each).__name__ for each in samplers))
    return Component(label, " + ".join(map(formatter.text, samplers)), fingerprint(samplers).digest)


def _samples_inside(part: object) -> bool:
    return type(part).__module__.startswith("imblearn.ensemble")


def _model_component(pipeline: StrategyPipeline, formatter: ParameterFormatter) -> Component:
    """Everything but the samplers. The strategy with this key and no sampler is the control."""
    plain, search = without_search(pipeline), get_search(pipeline)
    model = final_estimator(_unwrapped(plain[-1]))
    key = [_without_samplers(plain), plain.weight, plain.validation, pipeline.history]
    if search:
        kept = (
            {k: v for k, v in c.items() if "sampler" not in k} for c in ParameterGrid(search.grid)
        )
        key += [sorted({fingerprint(candidate).digest for candidate in kept}), search.scoring]
    others = [
        formatter.text(s.scaler)
        for _, s in plain.steps
        if isinstance(s, DefaultPreparation) and s.scaler
    ]
    others += [formatter.text(s.wanted) for _, s in plain.steps if getattr(s, "wanted", None)]
    text = formatter.text(model) + f" after {' '.join(others)}" * bool(others)
    return Component(type(model).__name__ + ", tuned" * bool(search), text, fingerprint(key).digest)


def _without_samplers(part: Any) -> Any:
    if isinstance(part, Pipeline):
        steps = [_without_samplers(step) for _, step in part.steps if not _is_sampler(step)]
        return [each for step in steps for each in (step if isinstance(step, list) else [step])]
    if not any(isinstance(each, Pipeline) for each in walk(part)):
        return part
    if isinstance(part, list | tuple):
        return tuple(map(_without_samplers, part))
    parameters = part if isinstance(part, dict) else part.get_params(deep=False)
    return type(part), {key: _without_samplers(value) for key, value in parameters.items()}


def _workload(pipeline: StrategyPipeline) -> Workload:
    """What the cost estimate needs to know."""
    samplers, search = _leading_samplers(pipeline), get_search(pipeline)
    limits = [each.negatives_limit for each in samplers if hasattr(each, "negatives_limit")]
    resizes: Literal["up", "down"] | None = None
    if any(isinstance(each, BaseOverSampler) or hasattr(each, "smote") for each in samplers):
        resizes = "up"
    elif limits or any(isinstance(each, BaseUnderSampler) for each in samplers):
        resizes = "down"
    *steps, model = (step for _, step in without_search(pipeline).steps)
    parts = [p for p in walk(model) if not isinstance(p, Pipeline | type)]
    models = tuple(
        tuple(cls.__name__ for cls in type(part).__mro__)
        for part in parts
        if hasattr(part, "predict")
    )
    at_random = bool(samplers) and isinstance(samplers[0], RandomUnderSampler)
    params = [each.get_params(deep=False) for each in parts if hasattr(each, "get_params")]
    counts = (each.get(name) for name in TREE_COUNTS for each in params)
    usual = 1000 if any("CatBoost" in bases for bases in models) else 100
    return Workload(
        models, resizes, at_random, len(ParameterGrid(search.grid)) if search else 0,
        limit=limits[0] if limits else NegativesLimit(),
        trees=next((float(count) for count in counts if isinstance(count, Real)), usual),
        preparation=fingerprint(steps[:1]).digest,
    )  # fmt: skip
