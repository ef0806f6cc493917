"""Find the user's strategies and custom metrics, and select the strategies to run.

The bundled strategies are collected first, then those in ./strategies, then any that were named.
"""

import ast
import hashlib
import inspect
import os
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath

import cloudpickle

from harness.arrays import Floats, Ints
from harness.description import Component, Failure, StrategyDescription
from harness.errors import NothingCollectedError, UsageError, did_you_mean
from harness.locations import BUNDLED_STRATEGIES, display_path, is_library, public_path
from harness.options import FitOptions, SelectOptions
from harness.plugins.bundle import SourceBundle, read_bundle
from harness.plugins.spec import SourceLine, StrategyLocator, StrategySpec
from harness.predictions import CustomMetric
from harness.run.described import Describe, Describer
from harness.run.pool import Pool
from harness.run.protocol import Executor
from harness.strategy import kebab_case

IN_MEMORY = "(in memory)"
IMPORT_SECONDS = 120.0
MIN_IMPORT_SECONDS = 20.0  # a short --timeout is meant for fits, not for a slow import
WORD = re.compile(r"[^\s()]+")
OPERATORS = ("and", "or", "not")


@dataclass(frozen=True)
class Collection:
    """The result of collection: all `specs`, the `selected` ones, and `notes` for the user."""

    specs: list[StrategySpec]
    selected: list[StrategySpec]
    notes: list[str]


def collect(
    wanted: Sequence[object], selection: SelectOptions, options: FitOptions, describer: Describer
) -> Collection:
    """Load the strategies, and select among them.

    `wanted` holds paths, `file.py::Class`, strategy names and strategy classes.
    """
    texts = [os.fspath(item) for item in wanted if isinstance(item, str | os.PathLike)]
    paths = {text: _files_at(text.partition("::")[0]) for text in texts}
    files, notes = _files_to_load([path for found in paths.values() for path in found])
    only_classes = are_only_classes(wanted)
    by_file = {path: _from_file(path, options, describer) for path in files if not only_classes}
    specs = [spec for found in by_file.values() for spec in found]
    named: list[StrategySpec] = []
    for text, found in paths.items():
        inside = [spec for path in found for spec in by_file[path]]
        word = text.partition("::")[2] if found else text
        named += _with_name(word, inside if found else specs) if word else inside
    for item in wanted:
        if not isinstance(item, str | os.PathLike):
            given = _from_class(item, options, describer)
            # A class given directly replaces a collected strategy of its name.
            taken = {spec.name for spec in given}
            specs = [s for s in specs if s.name not in taken or s.locator.pickled or s in named]
            specs += given
            named += given
    _check_names(specs)
    known = {spec.name: spec for spec in specs}
    if only_classes and _names_among_members(specs) - known.keys():
        known = {s.name: s for path in files for s in _from_file(path, options, describer)} | known
    final = {spec.name: _with_members(spec, list(known.values())) for spec in specs}
    specs, unique = list(final.values()), list({s.name: final[s.name] for s in named}.values())
    selected = select(specs, unique if wanted and not selection.all else None, selection)
    return Collection(specs, selected, [] if only_classes else notes)


def are_only_classes(wanted: Sequence[object]) -> bool:
    """Whether strategies were given, and none by a name or a path, so that no file is loaded."""
    return bool(wanted) and not any(isinstance(item, str | os.PathLike) for item in wanted)


def _names_among_members(specs: list[StrategySpec]) -> set[str]:
    return {member for spec in specs for member in spec.members if isinstance(member, str)}


def _with_members(spec: StrategySpec, known: list[StrategySpec]) -> StrategySpec:
    """An ensemble with its members found, and with the key and description that they give it."""
    if not spec.members:
        return spec
    members: dict[str, StrategySpec] = {}
    waiting, seen = list(spec.members), {spec.name}
    for member in waiting:
        if isinstance(member, str):
            try:
                waiting += _with_name(member, known)
            except UsageError as error:
                if not any(each.load_failed for each in known):
                    return replace(spec, members=(), failure=Failure("failed", str(error)))
                failure = Failure("failed", "No file that loaded has a strategy of that name.")
                waiting.append(StrategySpec(StrategyDescription(member), "", failure=failure))
        elif member.members:
            waiting += member.members if member.name not in seen else ()
            seen.add(member.name)
        elif (
            members.setdefault(member.name, member).description.version
            != member.description.version
        ):
            text = f"Two of its members are named {member.name!r}. Rename one, or set its `name`."
            return replace(spec, members=(), failure=Failure("failed", text))
    found, names = tuple(members.values()), ", ".join(members)
    if not found:
        return replace(spec, members=(), failure=Failure("failed", "Its only member is itself."))
    version = _digest(sorted(each.description.version for each in found))[:16]
    steps = (f"fit {names} on inner folds", "calibrate each", "take a learnt weighted mean")
    model = Component("Ensemble", f"Ensemble({names})", version)
    return replace(
        spec,
        description=replace(spec.description, steps=steps, model=model, version=version),
        members=found,
        key=_digest([each.key for each in found]),
        cacheable=all(each.cacheable or each.failure for each in found),
        packages=frozenset().union(*(each.packages for each in found)),
    )


def _digest(texts: list[str]) -> str:
    return hashlib.sha256("/".join(texts).encode()).hexdigest()


def _files_at(text: str) -> list[Path]:
    path = Path(text)
    if path.is_dir():
        return _files_in(path)
    if not path.exists() and path.parent.name == "strategies" and len(path.parts) == 2:
        path = BUNDLED_STRATEGIES / path.name
    if path.is_file() and path.suffix == ".py":
        return [path.resolve()]
    if path.is_file():
        raise UsageError(f"{text} is not a Python file. If it is data, pass --data {text}")
    if path.suffix == ".py" or len(path.parts) > 1:
        others = [display_path(each) for each in _files_in(Path(text).parent)]
        raise UsageError(f"There is no file {text}. {did_you_mean(text, others) if others else ''}")
    return []


def _files_in(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*.py"))
    return [path.resolve() for path in found if path.is_file() and path.name[0] not in "_."]


def _files_to_load(named: list[Path]) -> tuple[list[Path], list[str]]:
    """The files to load, and notes. A later file replaces an earlier one of the same name."""
    files: list[Path] = []
    notes = []
    for path in dict.fromkeys(
        [*_files_in(BUNDLED_STRATEGIES), *_files_in(Path("strategies")), *named]
    ):
        for earlier in [f for f in files if f.name == path.name and f not in named]:
            files.remove(earlier)
            if earlier.read_bytes() != path.read_bytes():
                which = "the bundled " if earlier.parent == BUNDLED_STRATEGIES else ""
                notes.append(
                    f"{display_path(path)} is used in place of {which}{display_path(earlier)}."
                )
        files.append(path)
    return files, notes


def strategy_files() -> list[tuple[Path, int]]:
    """The files in ./strategies, each with the time of its last change."""
    return [(path, path.stat().st_mtime_ns) for path in _files_in(Path("strategies"))]


def start_on_bundled(options: FitOptions, describer: Describer, pool: Pool) -> None:
    """Begin to load the bundled strategies, which `collect` will then not have to wait for."""
    for path in _files_in(BUNDLED_STRATEGIES):
        if not describer.start(replace(_file_task(path, options), timeout=IMPORT_SECONDS), pool):
            return  # the others are likely to be cached too


def _file_task(path: Path, options: FitOptions) -> Describe:
    return Describe(display_path(path), options.seed, locator=StrategyLocator(read_bundle(path)))


def _from_file(path: Path, options: FitOptions, describer: Describer) -> list[StrategySpec]:
    try:
        found = _describe(_file_task(path, options), options, describer)
    except OSError as error:
        found = Failure("failed", f"It cannot be read: {error.strerror}")
    if isinstance(found, Failure):
        description = StrategyDescription(path.name, public_path(str(path)))
        return [StrategySpec(description, display_path(path), failure=found, load_failed=True)]
    return found


def _from_class(item: object, options: FitOptions, describer: Describer) -> list[StrategySpec]:
    from harness.ensemble import is_runnable

    if not (isinstance(item, type) and is_runnable(item)):
        raise UsageError(f"{item!r} is not a subclass of Strategy that has a model.")
    source, source_line = "", None
    with suppress(OSError, TypeError):
        lines, line = inspect.getsourcelines(item)
        source = textwrap.dedent("".join(lines))
        source_line = SourceLine(public_path(inspect.getfile(item)), line, lines[0])
    try:
        locator = _pickled_locator(item)
    except Exception as error:  # the class may hold anything
        text = f"It cannot be sent to a worker: {type(error).__name__}"
        found: list[StrategySpec] | Failure = Failure("failed", text, detail=f"{text}: {error}")
    else:
        task = Describe(IN_MEMORY, options.seed, source, locator=locator, source_line=source_line)
        found = _describe(task, options, describer)
    if isinstance(found, Failure):
        description = StrategyDescription(kebab_case(item.__name__), IN_MEMORY)
        return [StrategySpec(description, IN_MEMORY, item.__name__, failure=found)]
    return found


def _pickled_locator(item: Callable[..., object]) -> StrategyLocator:
    """Pickle a class or function as it is in memory, which may differ from its file."""
    module = sys.modules.get(item.__module__)
    is_user_module = module is not None and not is_library(getattr(module, "__file__", None) or "")
    if is_user_module:
        cloudpickle.register_pickle_by_value(module)
    try:
        return StrategyLocator(
            SourceBundle(folders=(os.getcwd(),)), pickled=cloudpickle.dumps(item)
        )
    finally:
        if is_user_module:
            cloudpickle.unregister_pickle_by_value(module)


def _describe(
    task: Describe, options: FitOptions, describer: Describer
) -> list[StrategySpec] | Failure:
    seconds = max(options.timeout, MIN_IMPORT_SECONDS) if options.timeout else IMPORT_SECONDS
    reply = describer.run(replace(task, timeout=seconds))
    if isinstance(reply.value, Failure):
        return reply.value
    marked = partial(replace, patches_libraries=reply.needs_restart)
    return [spec.mapped(marked) for spec in reply.value]


def _with_name(word: str, specs: list[StrategySpec]) -> list[StrategySpec]:
    found = [
        spec for spec in specs if word in (spec.name, spec.class_name, spec.name.partition("[")[0])
    ]
    if not found and len(specs) == 1 and specs[0].load_failed:
        return specs
    if not found:
        names = [spec.class_name if word[0].isupper() else spec.name for spec in specs]
        raise UsageError(f"No strategy is called {word!r}. {did_you_mean(word, names)}")
    return found


def _check_names(specs: list[StrategySpec]) -> None:
    seen: dict[str, StrategySpec] = {}
    for spec in specs:
        if (first := seen.setdefault(spec.name, spec)) is not spec:
            raise UsageError(
                f"Two strategies are named {spec.name!r}: {first.node} and {spec.node}. "
                "Rename one, or set its `name`."
            )


def matches(expression: str, holds: Callable[[str], bool]) -> bool:
    """Evaluate a `-k` or `-m` expression. `holds` says whether one word is true."""

    def value(node: ast.AST) -> bool:
        match node:
            case ast.Constant(value=truth):
                return bool(truth)
            case ast.UnaryOp(operand=operand):
                return not value(operand)
            case ast.BoolOp(op=operator, values=parts):
                return (all if isinstance(operator, ast.And) else any)([value(p) for p in parts])
        raise SyntaxError

    truths = WORD.sub(
        lambda word: word[0] if word[0] in OPERATORS else str(holds(word[0])), expression
    )
    try:
        return value(ast.parse(" ".join(truths.split()) or "True", mode="eval").body)
    except SyntaxError:
        raise UsageError(f"{expression!r} is not words joined by and, or, not.") from None


def select(
    specs: list[StrategySpec], named: list[StrategySpec] | None, options: SelectOptions
) -> list[StrategySpec]:
    """The `named` strategies, or all, narrowed by `-k` and `-m`."""
    candidates = specs if named is None else named
    chosen = [
        spec
        for spec in candidates
        if (spec.load_failed and named is not None) or _matches_options(spec, options)
    ]
    if chosen:
        return chosen
    hints = []
    marks = sorted({mark for spec in specs for mark in spec.marks})
    for expression, names in ((options.k, [spec.name for spec in specs]), (options.m, marks)):
        for word in WORD.findall(expression or ""):
            if word not in OPERATORS and not any(word.lower() in name.lower() for name in names):
                hints.append(f"Nothing is called {word!r}. {did_you_mean(word, names)}")
    hints += [
        f"{s.file} did not load: {s.failure.message}" for s in specs if s.load_failed and s.failure
    ]
    if not candidates:
        hints.append("A strategy is a subclass of harness.Strategy that has a model.")
    raise NothingCollectedError(" ".join(["No strategy was selected.", *hints]))


def _matches_options(spec: StrategySpec, options: SelectOptions) -> bool:
    names = f"{spec.name}\n{spec.class_name}\n{PurePath(spec.file).name}".lower()
    return matches(options.k or "", lambda word: word.lower() in names) and matches(
        options.m or "", spec.marks.__contains__
    )


def load_metric(
    text: str,
    given: Callable[..., object] | None,
    worker: Executor,
    seconds: float,
    weighted: bool = False,
) -> CustomMetric:
    """Load the metric named MODULE:FUNCTION, or the `given` function, to be run in `worker`."""
    from harness.run.tasks import ComputeMetric  # it imports pandas, which collection does not need

    module, _, function = text.rpartition(":")
    if not module or not function.isidentifier():
        raise UsageError(f"--metric takes MODULE:FUNCTION, such as metrics:lift, not {text!r}.")
    locator = StrategyLocator(SourceBundle()) if given is None else _pickled_locator(given)
    if module.endswith(".py"):
        if not Path(module).is_file():
            raise UsageError(f"--metric: there is no file {module}.")
        locator = StrategyLocator(read_bundle(Path(module).resolve()))
        module = locator.bundle.main

    def compute(arrays: tuple[Ints, Floats, Ints, *tuple[Floats, ...]] | None) -> Floats:
        task = ComputeMetric(module, function, arrays, weighted, locator=locator, timeout=seconds)
        value = worker.run(task).value
        if isinstance(value, Failure):
            raise UsageError(f"--metric {text} failed. {value.full_text}")
        return value

    compute(None)
    return lambda y, scores, blocks, *weights: compute((y, scores, blocks, *weights))
