"""Collect strategies: the bundled ones, then ./strategies, then any that were named."""

import inspect
import os
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from harness.description import Failure, StrategyDescription
from harness.errors import UsageError, nearest
from harness.locations import BUNDLED_STRATEGIES, is_library, published, shown
from harness.options import FitOptions, SelectOptions
from harness.plugins.bundle import SourceBundle, read_bundle
from harness.plugins.select import select
from harness.plugins.spec import SourceLine, StrategyLocator, StrategySpec
from harness.run.tasks import Call, Describe, Executor
from harness.strategy import Strategy, kebab_case

IN_MEMORY = "(in memory)"
IMPORT_SECONDS = 120.0
LEAST_IMPORT_SECONDS = 20.0  # a short --timeout is meant for fits, not for a slow import


@dataclass(frozen=True)
class Collection:
    """Every strategy that was found, those that are `selected`, and `notes` for the user."""

    specs: list[StrategySpec]
    selected: list[StrategySpec]
    notes: list[str]


def collect(
    wanted: Sequence[Any], selection: SelectOptions, fitting: FitOptions, worker: Executor
) -> Collection:
    """`wanted` holds paths, `file.py::Class`, strategy names and strategy classes."""
    texts = [os.fspath(item) for item in wanted if isinstance(item, str | os.PathLike)]
    paths = {text: _files_at(text.partition("::")[0]) for text in texts}
    files, notes = _files([path for found in paths.values() for path in found])
    if wanted and not texts:
        files, notes = [], []
    by_file = {path: _from_file(path, fitting, worker) for path in files}
    specs = [spec for found in by_file.values() for spec in found]
    named: list[StrategySpec] = []
    for text, found in paths.items():
        inside = [spec for path in found for spec in by_file[path]]
        word = text.partition("::")[2] if found else text
        named += _called(word, inside if found else specs) if word else inside
    for item in wanted:
        if not isinstance(item, str | os.PathLike):
            given = _from_class(item, fitting, worker)
            # A class given outright stands in for a collected strategy of its name.
            taken = {spec.name for spec in given}
            specs = [s for s in specs if s.name not in taken or s.locator.pickled or s in named]
            specs += given
            named += given
    _check_names(specs)
    once = list({spec.name: spec for spec in named}.values())
    return Collection(
        specs, select(specs, once if wanted and not selection.all else None, selection), notes
    )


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
        others = [shown(each) for each in _files_in(Path(text).parent)]
        raise UsageError(f"There is no file {text}. {nearest(text, others) if others else ''}")
    return []


def _files_in(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*.py"))
    return [path.resolve() for path in found if path.is_file() and path.name[0] not in "_."]


def _files(named: list[Path]) -> tuple[list[Path], list[str]]:
    """Each file once. A later file takes the place of an earlier one of its name."""
    files: list[Path] = []
    notes = []
    for path in dict.fromkeys(
        [*_files_in(BUNDLED_STRATEGIES), *_files_in(Path("strategies")), *named]
    ):
        for earlier in [f for f in files if f.name == path.name and f not in named]:
            files.remove(earlier)
            if earlier.read_bytes() != path.read_bytes():
                which = "the bundled " if earlier.parent == BUNDLED_STRATEGIES else ""
                notes.append(f"{shown(path)} is used in place of {which}{shown(earlier)}.")
        files.append(path)
    return files, notes


def strategy_files() -> list[tuple[Path, int]]:
    """The files in ./strategies, each with the time of its last change."""
    return [(path, path.stat().st_mtime_ns) for path in _files_in(Path("strategies"))]


def _from_file(path: Path, fitting: FitOptions, worker: Executor) -> list[StrategySpec]:
    try:
        task = Describe(StrategyLocator(read_bundle(path)), None, shown(path), fitting.seed)
        found = _describe(task, fitting, worker)
    except OSError as error:
        found = Failure("failed", f"It cannot be read: {error.strerror}")
    if isinstance(found, Failure):
        about = StrategyDescription(path.name, published(str(path)))
        return [StrategySpec(about, shown(path), failure=found, broken=True)]
    return found


def _from_class(item: Any, fitting: FitOptions, worker: Executor) -> list[StrategySpec]:
    subclass = isinstance(item, type) and issubclass(item, Strategy)
    if not (subclass and (item.model is not None or "model" in item._axes)):
        raise UsageError(f"{item!r} is not a subclass of Strategy that has a model.")
    source, place = "", None
    with suppress(OSError, TypeError):
        lines, line = inspect.getsourcelines(item)
        source = textwrap.dedent("".join(lines))
        place = SourceLine(published(inspect.getfile(item)), line, lines[0])
    try:
        locator = in_memory(item)
    except Exception as error:  # the class may hold anything
        text = f"It cannot be sent to a worker: {type(error).__name__}"
        found: list[StrategySpec] | Failure = Failure("failed", text, detail=f"{text}: {error}")
    else:
        found = _describe(
            Describe(locator, place, IN_MEMORY, fitting.seed, source), fitting, worker
        )
    if isinstance(found, Failure):
        about = StrategyDescription(kebab_case(item.__name__), IN_MEMORY)
        return [StrategySpec(about, IN_MEMORY, item.__name__, failure=found)]
    return found


def in_memory(item: Any) -> StrategyLocator:
    """A class or function for a worker, as it is now and not as its file reads."""
    module = sys.modules.get(item.__module__)
    own = module is not None and not is_library(getattr(module, "__file__", None) or "")
    if own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return StrategyLocator(
            SourceBundle(folders=(os.getcwd(),)), pickled=cloudpickle.dumps(item)
        )
    finally:
        if own:
            cloudpickle.unregister_pickle_by_value(module)


def _describe(
    task: Describe, fitting: FitOptions, worker: Executor
) -> list[StrategySpec] | Failure:
    seconds = max(fitting.timeout, LEAST_IMPORT_SECONDS) if fitting.timeout else IMPORT_SECONDS
    reply = worker.run(Call(task, seconds))
    if isinstance(reply.value, Failure):
        return reply.value
    return [replace(spec, alters=reply.needs_restart) for spec in reply.value]


def _called(word: str, specs: list[StrategySpec]) -> list[StrategySpec]:
    found = [
        spec for spec in specs if word in (spec.name, spec.class_name, spec.name.partition("[")[0])
    ]
    if not found and len(specs) == 1 and specs[0].broken:
        return specs
    if not found:
        names = [spec.class_name if word[0].isupper() else spec.name for spec in specs]
        raise UsageError(f"No strategy is called {word!r}. {nearest(word, names)}")
    return found


def _check_names(specs: list[StrategySpec]) -> None:
    seen: dict[str, StrategySpec] = {}
    for spec in specs:
        if (first := seen.setdefault(spec.name, spec)) is not spec:
            raise UsageError(
                f"Two strategies are named {spec.name!r}: {first.node} and {spec.node}. "
                "Rename one, or set its `name`."
            )
