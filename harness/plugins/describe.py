"""Load strategies and describe them. This runs a plugin's code, so it runs in a worker."""

import ast
import hashlib
import inspect
import json
import linecache
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.description import StrategyDescription
from harness.errors import StrategyError
from harness.locations import published
from harness.plugins import outline, syntax
from harness.plugins.attributes import check_attributes
from harness.plugins.bundle import SourceBundle
from harness.plugins.loading import PluginContext, pipeline_of
from harness.plugins.parameters import ParameterFormatter
from harness.plugins.requirements import awaiting, unmet, words
from harness.plugins.spec import SourceLine, StrategySpec
from harness.plugins.tracebacks import failure_from
from harness.plugins.variants import variants
from harness.steps.estimators import walk
from harness.steps.fingerprint import fingerprint
from harness.steps.search import search_in, untuned
from harness.strategy import Strategy, kebab_case

KERAS = {"keras", "scikeras", "tensorflow"}
SHORTEST_SECRET = 6


def describe(
    context: PluginContext, file: str, seed: int, text: str, place: SourceLine | None
) -> list[StrategySpec]:
    """The rows of a file. For a class with no file, `text` and `place` give what is known of it."""
    bundle = context.locator.bundle
    main = bundle.sources.get(bundle.main)
    try:
        classes = context.classes(seed)
    except ModuleNotFoundError as error:
        if main and (specs := awaiting(main, file, error)):
            return specs
        raise
    specs = []
    for position, cls in enumerate(classes):
        if cls.model is None and "model" not in cls._axes:
            continue
        if main is not None:
            text, node = syntax.class_text(cls, main), syntax.class_nodes(main).get(cls.__name__)
            line = node.lineno if node else 1
            place = SourceLine(published(main.path), line, linecache.getline(main.path, line))
        about = StrategyDescription(
            kebab_case(cls.__name__), published(main.path) if main else file,
            inspect.cleandoc(cls.__doc__ or ""), text,
        )  # fmt: skip
        base = StrategySpec(
            about, file, cls.__name__, replace(context.locator, position=position), place
        )
        specs += _rows(cls, base, context, seed)
    return _keyed(specs, context)


def _rows(
    cls: type[Strategy], base: StrategySpec, context: PluginContext, seed: int
) -> list[StrategySpec]:
    formatter = ParameterFormatter(base.about.source, bool(context.recorder.reads))
    formatter.offer(*walk([cls.model, cls.sampler, cls.prepare, dict(cls._axes)]))
    try:
        rows = variants(cls, formatter)
    except StrategyError as error:
        return [replace(base, failure=failure_from(error))]
    specs = []
    for variant, row in enumerate(rows):
        spec = replace(base, locator=replace(base.locator, variant=variant))
        try:
            spec = replace(spec, about=_named(row, spec.about, context))
            specs.append(_described(row, spec, context, formatter, seed))
        except (Exception, SystemExit) as error:
            if spec.about is base.about:  # its own name and text could not be used
                name = spec.name + f"[{variant + 1}]" * (len(rows) > 1)
                spec = replace(spec, about=replace(spec.about, name=name, doc=""))
            specs.append(replace(spec, failure=failure_from(error, base.place)))
    return specs


def _named(
    cls: type[Strategy], about: StrategyDescription, context: PluginContext
) -> StrategyDescription:
    if not isinstance(cls.name, str) or not cls.name.strip() or not cls.name.isprintable():
        raise StrategyError("`name` must be one line of text.")
    marks, recorder = words(cls.marks), context.recorder
    for label in recorder.reads:
        value = recorder.environment.get(label.removeprefix("env:"), "")
        shown = any(value in text for text in (cls.name, about.doc, *marks))
        if len(value) >= SHORTEST_SECRET and shown and value not in about.source:
            raise StrategyError(
                f"Its name, marks or docstring holds the value of {label.removeprefix('env:')}, "
                "and nothing from the environment is published."
            )
    return replace(about, name=cls.name, marks=marks)


def _described(
    cls: type[Strategy],
    spec: StrategySpec,
    context: PluginContext,
    formatter: ParameterFormatter,
    seed: int,
) -> StrategySpec:
    if cls.timeout is not None and not float(cls.timeout) > 0:
        raise StrategyError("`timeout` must be a number of seconds above 0.")
    if skip := unmet(words(cls.requires)):
        return replace(spec, failure=skip)
    check_attributes(cls, _trees(context, spec.about.source))
    pipeline = pipeline_of(cls, seed)
    whole = fingerprint(pipeline)
    if skip := unmet(tuple(sorted(whole.packages))):
        return replace(spec, failure=skip)
    named = {*context.recorder.libraries, *(name.partition(".")[0] for name in words(cls.requires))}
    named -= context.importer.sources.keys()
    in_file, plain = not spec.locator.pickled, untuned(pipeline)
    identity: list[object] = [cls.__name__, whole.digest, _declared(cls, context)]
    if not in_file and not whole.complete:
        identity += [hashlib.sha256(spec.locator.pickled).hexdigest(), spec.locator.variant]
    elif not whole.exact:
        sources = context.importer.sources.values()
        identity += [hashlib.sha256(b"".join(s.code for s in sources)).hexdigest(), cls.name]
    about = replace(
        spec.about,
        steps=outline.step_texts(pipeline, formatter),
        sampler=outline.sampler_part(pipeline, formatter),
        model=outline.model_part(pipeline, formatter),
        version=_version(cls, context),
    )
    return replace(
        spec,
        about=about,
        timeout=cls.timeout and float(cls.timeout),
        weight=plain.weight,
        workload=outline.workload(pipeline),
        packages=whole.packages | named,
        key=json.dumps(identity),
        storable=bool(cls.cache) and (in_file or whole.complete),
        splits_again=bool(search_in(pipeline) or plain.validation),
        resamples=bool(outline.leading_samplers(pipeline)),
        own_keras=bool(named & KERAS) or not (in_file or whole.complete),
    )


def _trees(context: PluginContext, text: str) -> list[ast.Module]:
    trees = [syntax.tree_of(source) for source in context.importer.sources.values()]
    with suppress(SyntaxError):  # the text of a class in memory may not stand alone
        trees += [ast.parse(text)] if context.locator.pickled else []
    return trees


def _declared(cls: type[Strategy], context: PluginContext) -> list[str]:
    """Record the files that the strategy declares, and give the rest as they are."""
    given = [cls.depends_on] if isinstance(cls.depends_on, str | os.PathLike) else cls.depends_on
    for path in (Path(str(each)) for each in given):
        for each in sorted(path.rglob("*")) if os.path.isdir(path) else [path]:
            context.recorder.note(f"file:{each}")
    return [str(each) for each in given]


def _version(cls: type[Strategy], context: PluginContext) -> str:
    """It changes with the strategy's parts and its own code, but not with the seed."""
    mark = fingerprint(pipeline_of(cls, 0))
    code = [] if mark.complete else _code_digests(context)
    return hashlib.sha256(json.dumps([mark.digest, code]).encode()).hexdigest()[:16]


def _code_digests(context: PluginContext) -> list[tuple[str, str]]:
    main = context.locator.bundle.main
    return sorted(
        ("", syntax.digest_without_values(each))
        if name == main
        else (name, hashlib.sha256(each.code).hexdigest())
        for name, each in context.importer.sources.items()
    )


def _keyed(specs: list[StrategySpec], context: PluginContext) -> list[StrategySpec]:
    """The specs with all that loading read in their keys, and the modules that must travel."""
    old = context.locator.bundle
    sources = {name: replace(each, late_as="") for name, each in context.importer.sources.items()}
    folders = (*old.folders, *(os.path.abspath(entry) for entry in sys.path))
    bundle = SourceBundle(old.main, sources, tuple(dict.fromkeys(folders)))
    reads = context.recorder.reads
    loaded = json.dumps([_code_digests(context), sorted(reads.items())])
    return [
        replace(
            spec,
            locator=replace(spec.locator, bundle=bundle),
            key=hashlib.sha256((loaded + spec.key).encode()).hexdigest(),
            reads_outside=bool(reads),
        )
        for spec in specs
    ]
