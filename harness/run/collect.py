"""Collect strategies: the bundled ones, then ./strategies, then any that were named."""

import inspect
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from harness.description import Failure
from harness.errors import UsageError, nearest
from harness.fingerprint import is_library
from harness.locations import BUNDLED_STRATEGIES, shown
from harness.options import Options
from harness.plugins.bundle import read_bundle
from harness.plugins.select import select
from harness.plugins.spec import Ref, Spec
from harness.run.worker import Call, Runner
from harness.strategy import Strategy, kebab_case

IMPORT_SECONDS = 120.0
LEAST_IMPORT_SECONDS = 20.0  # a short --timeout is meant for fits, not for a slow import


@dataclass(frozen=True)
class Collection:
    specs: list[Spec]
    selected: list[Spec]
    notes: list[str]


def collect(wanted: Sequence[Any], options: Options, worker: Runner) -> Collection:
    """`wanted` holds paths, `file.py::Class`, strategy names and strategy classes."""
    texts = [os.fspath(item) for item in wanted if isinstance(item, str | os.PathLike)]
    paths = {text: _files_at(text.partition("::")[0]) for text in texts}
    files, notes = _files([path for found in paths.values() for path in found])
    if wanted and not texts:
        files, notes = [], []
    by_file = {path: _from_file(path, options, worker) for path in files}
    specs = [spec for found in by_file.values() for spec in found]
    named: list[Spec] = []
    for text, found in paths.items():
        inside = [spec for path in found for spec in by_file[path]]
        word = text.partition("::")[2] if found else text
        named += _called(word, inside if found else specs) if word else inside
    for item in wanted:
        if not isinstance(item, str | os.PathLike):
            given = _from_class(item, options, worker)
            # A class given outright stands in for a collected strategy of its name.
            specs = [s for s in specs if s.name != given.name or s.ref.pickled or s in named]
            specs.append(given)
            named.append(given)
    _check_names(specs)
    once = list({spec.name: spec for spec in named}.values())
    return Collection(
        specs, select(specs, once if wanted and not options.all else None, options), notes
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


def _from_file(path: Path, options: Options, worker: Runner) -> list[Spec]:
    try:
        found = _describe("describe_file", (read_bundle(path), shown(path)), options, worker)
    except OSError as error:
        found = Failure("failed", f"It cannot be read: {error.strerror}")
    if isinstance(found, Failure):
        return [Spec(path.name, shown(path), failure=found, broken=True)]
    return found


def _from_class(item: Any, options: Options, worker: Runner) -> Spec:
    if not (isinstance(item, type) and issubclass(item, Strategy) and item.model is not None):
        raise UsageError(f"{item!r} is not a subclass of Strategy that has a model.")
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(item)
    module = sys.modules.get(item.__module__)
    # The worker must get the class as it is now, not as its file reads.
    own = module is not None and not is_library(getattr(module, "__file__", None) or "")
    try:
        if own:
            cloudpickle.register_pickle_by_value(module)
        ref = Ref(pickled=cloudpickle.dumps(item))
    except Exception as error:  # the class may hold anything
        found: Any = Failure("failed", f"It cannot be sent to a worker: {error}")
    else:
        found = _describe("describe_class", (ref, source), options, worker)
    finally:
        if own:
            cloudpickle.unregister_pickle_by_value(module)
    if isinstance(found, Failure):
        return Spec(kebab_case(item.__name__), "(in memory)", item.__name__, failure=found)
    spec: Spec = found[0]
    return spec


def _describe(
    function: str, arguments: tuple[Any, ...], options: Options, worker: Runner
) -> list[Spec] | Failure:
    seconds = max(options.timeout, LEAST_IMPORT_SECONDS) if options.timeout else IMPORT_SECONDS
    call = Call(f"harness.plugins.describe:{function}", (*arguments, options.seed), seconds)
    found: list[Spec] | Failure = worker.run(call)
    return found


def _called(word: str, specs: list[Spec]) -> list[Spec]:
    found = [spec for spec in specs if word in (spec.name, spec.class_name)]
    if not found and len(specs) == 1 and specs[0].broken:
        return specs
    if not found:
        names = [spec.class_name if word[0].isupper() else spec.name for spec in specs]
        raise UsageError(f"No strategy is called {word!r}. {nearest(word, names)}")
    return found


def _check_names(specs: list[Spec]) -> None:
    seen: dict[str, Spec] = {}
    for spec in specs:
        if (first := seen.setdefault(spec.name, spec)) is not spec:
            raise UsageError(
                f"Two strategies are named {spec.name!r}: {first.node} and {spec.node}. "
                "Rename one, or set its `name`."
            )
