"""Run a plugin, which is a user's strategy file, so that it cannot affect the next one.

The file is run anew for each task. Global settings are restored afterwards, and a patch to a
library is detected, so that the worker can be replaced.
"""

import hashlib
import importlib
import os
import pickle
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, cast

import cloudpickle
import numpy as np
import psutil
import sklearn

from harness._compat import decode_environ, raw_environ
from harness.ensemble import listed_members, pipeline_of
from harness.locations import is_user_code, temporary_prefix
from harness.plugins import syntax
from harness.plugins.importer import Importer, write_sources
from harness.plugins.recorder import UNTRACKED, InputRecorder, recording
from harness.plugins.spec import StrategyLocator
from harness.steps.fingerprint import fingerprint
from harness.steps.pipeline import StrategyPipeline
from harness.steps.search import without_search
from harness.steps.training import ReusePolicy, seed_globals, step_positions
from harness.strategy import DEFINED, Strategy, expand_variants


@contextmanager
def settings_restored() -> Iterator[None]:
    """Undo the global settings that plugins are apt to change."""
    streams, environment = (sys.stdout, sys.stderr), raw_environ().copy()
    try:
        with chdir("."), warnings.catch_warnings(), sklearn.config_context(), np.errstate():
            yield
    finally:
        sys.stdout, sys.stderr = streams
        # Through the raw mapping, so that the recorder does not take this for a read.
        now = raw_environ()
        for name in now.keys() - environment.keys():
            del os.environ[decode_environ(name)]
        for name, value in environment.items() - now.items():
            os.environ[decode_environ(name)] = decode_environ(value)


@dataclass
class PluginContext:
    """The context in which one task runs a plugin's code.

    Attributes:
        cleanup: What to undo when the task ends.
        may_patch: Whether the code could patch a library, so that this has to be checked.
        needs_restart: Whether it did change the process, so that no other task may run there.
        declares_inputs: Whether the strategy lists, in `depends_on`, what cannot be recorded.
    """

    locator: StrategyLocator
    importer: Importer = field(init=False)
    recorder: InputRecorder = field(default_factory=InputRecorder)
    cleanup: ExitStack = field(default_factory=ExitStack)
    may_patch: bool = False
    needs_restart: bool = False
    declares_inputs: bool = False

    def __post_init__(self) -> None:
        self.importer = Importer(self.locator.bundle)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Make the plugin importable and record its reads. On exit, check for patches."""
        sources, path = self.importer.sources, list(sys.path)
        with suppress(SyntaxError, ValueError):  # such a file cannot run
            self.may_patch = not sources or not all(map(syntax.only_declares, sources.values()))
        if self.may_patch:
            _library_changes(set())  # those so far are not this plugin's
        try:
            with (
                settings_restored(),
                self.importer.mounted(),
                recording() as self.recorder,
                self.cleanup,
            ):
                yield
        finally:
            sys.path[:] = path
            if self.may_patch:
                own = set(self.importer.sources)
                patched = any(_is_patch(*change, own) for change in _library_changes(own))
                children = bool(psutil.Process().children())
                self.recorder.unseen |= children or self._has_compiled_module()
                damaged = children or _process_damaged()
                self.needs_restart = patched or damaged or self._may_have_patched()

    def classes(self, seed: int) -> list[type[Strategy]]:
        """Load the file, and give the strategies that it defines, bases included."""
        seed_globals(seed)
        start, main = len(DEFINED), self.locator.bundle.main
        try:
            if self.locator.pickled:
                return [pickle.loads(self.locator.pickled)]
            with settings_restored():
                importlib.import_module(main)
            return [cls for cls in DEFINED[start:] if cls.__module__ == main]
        finally:
            del DEFINED[start:]

    def pipeline(self, seed: int, calls_keras: bool) -> StrategyPipeline:
        """Load the file, and give the located strategy's unfitted pipeline."""
        cls = self.classes(seed)[self.locator.position]
        if self.locator.member is not None:
            cls = cast(type[Strategy], listed_members(cls)[self.locator.member])
        cls = expand_variants(cls)[self.locator.variant]
        self.declares_inputs = bool(cls.depends_on)
        seed_globals(seed)
        # Seeding TensorFlow drops its compiled code, so KerasMLP, which needs no seed, is spared.
        if calls_keras and "keras" in sys.modules:
            sys.modules["keras"].utils.set_random_seed(seed)
        return pipeline_of(cls, seed)

    def untuned_steps(self, seed: int, calls_keras: bool) -> tuple[list[Any], Any]:
        """Load the file, and give the steps before the model and the model, with no grid search."""
        positions, model = step_positions(without_search(self.pipeline(seed, calls_keras)))
        return [steps[n][1] for steps, n in positions], model

    def share_with_subprocesses(self) -> None:
        """Let the plugin's own process pools get at its code, by import or by value."""
        if not self.may_patch:
            return
        prefix = temporary_prefix(os.getpid())
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix=prefix))
        write_sources(self.importer.sources, Path(folder))
        sys.path.append(folder)
        for module in self._modules():
            cloudpickle.register_pickle_by_value(module)
            self.cleanup.callback(cloudpickle.unregister_pickle_by_value, module)

    def reuse_policy(self, patches_libraries: bool) -> ReusePolicy:
        """When fitted steps may be shared. One with the user's code needs the very same code."""
        sources = sorted((name, each.code) for name, each in self.importer.sources.items())
        loaded = hashlib.sha256(repr((sources, self.recorder.reads)).encode()).hexdigest()

        def own_code(step: object) -> str | None:
            if not self.locator.pickled:
                return loaded if fingerprint(step).lossless else None
            with suppress(Exception):  # a parameter may refuse pickling in any way
                return hashlib.sha256(cloudpickle.dumps(step)).hexdigest()
            return None

        def state() -> str:
            values = (item for module in self._modules() for item in vars(module).items())
            found = fingerprint([item for item in values if not item[0].startswith("__")])
            return found.digest if found.lossless else os.urandom(8).hex()

        return ReusePolicy(
            own_code, state, not patches_libraries, self.reads, self.recorder.reads.update
        )

    def _may_have_patched(self) -> bool:
        """Whether the code says that it changes a library, or has loaded a compiled module."""
        with suppress(SyntaxError, ValueError):  # such a file has not run
            if any(map(syntax.patches_libraries, self.importer.sources.values())):
                return True
        return self._has_compiled_module()

    def _has_compiled_module(self) -> bool:
        return any(os.path.exists(path) for path in self.importer.other_files)

    def reads(self) -> dict[str, str]:
        """What was read, with the modules that were imported only after the load."""
        late = (each for each in self.importer.sources.values() if each.late_import_path)
        files = (each for each in late if each.path.endswith(".py"))
        for path in self.importer.other_files:
            self.recorder.record_path("file", path)
        modules = {
            f"file:{each.late_import_path}": hashlib.sha256(each.code).hexdigest() for each in files
        }
        sources, recorder = self.importer.sources, self.recorder
        unseen = recorder.unseen or syntax.may_read_unseen(recorder.libraries, sources.values())
        untracked = {UNTRACKED: ""} if unseen and not self.declares_inputs else {}
        return recorder.reads | modules | untracked

    def _modules(self) -> list[ModuleType]:
        return [sys.modules[name] for name in self.importer.sources if name in sys.modules]


# In these packages, any replaced function or class is a patch. In others, only the user's are.
WATCHED = {"builtins", "harness", "imblearn", "numpy", "pandas", "random", "scipy", "sklearn"}
_UNSET = object()

_seen_modules: dict[str, ModuleType] = {}
_snapshots: list[tuple[Any, dict[str, Any], bool]] = []


def _library_changes(own_modules: set[str]) -> list[tuple[object, object, bool]]:
    """Each library attribute set since the last call: its old and new value, and if `WATCHED`."""
    changes: list[tuple[object, object, bool]] = []
    for namespace, before, watched in _snapshots:
        try:
            if vars(namespace) == before:  # identical values are not compared, so this is quick
                continue
        except Exception:  # a new value may refuse comparison in any way
            pass
        now = dict(vars(namespace))
        pairs = ((before.get(name, _UNSET), now.get(name, _UNSET)) for name in before | now)
        changes += ((old, new, watched) for old, new in pairs if old is not new)
        before.clear()
        before.update(now)
    for name, namespace in _new_namespaces(own_modules):
        _snapshots.append((namespace, dict(vars(namespace)), name.partition(".")[0] in WATCHED))
        changes += ((_UNSET, value, False) for value in _snapshots[-1][1].values())
    return changes


def _is_patch(old: object, new: object, watched: bool, own_modules: set[str]) -> bool:
    if new is _UNSET:
        return watched and callable(old)
    replaced_code = watched and isinstance(old, FunctionType | type | property)
    return replaced_code or _is_users(new, own_modules)


def _new_namespaces(own_modules: set[str]) -> Iterator[tuple[str, Any]]:
    """The library modules that have been imported since the last call, and their classes."""
    for name, module in list(sys.modules.items()):
        if name in _seen_modules or name in own_modules or type(module) is not ModuleType:
            continue
        _seen_modules[name] = module
        if not is_user_code(str(vars(module).get("__file__"))) and name != "__main__":
            yield name, module
            classes = (v for v in list(vars(module).values()) if issubclass(type(v), type))
            yield from ((name, cls) for cls in classes if vars(cls).get("__module__") == name)


def _is_users(value: object, own_modules: set[str]) -> bool:
    if type(value) in (staticmethod, classmethod):
        value = getattr(value, "__func__")  # noqa: B009
    if type(value) is FunctionType:
        return is_user_code(value.__code__.co_filename)
    home = vars(value if issubclass(type(value), type) else type(value)).get("__module__")
    return isinstance(home, str) and home in own_modules


def _process_damaged() -> bool:
    """Whether the output is closed, or a thread has been left running."""
    try:
        os.fstat(1), os.fstat(2)
    except OSError:
        return True
    closed = any(stream is None or stream.closed for stream in (sys.stdout, sys.stderr))
    others = set(threading.enumerate()) - {threading.main_thread()}
    return closed or any(not thread.daemon for thread in others)
