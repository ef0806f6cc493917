"""Run a plugin's code: from its file's fresh state, watched, and leaving no trace."""

import hashlib
import importlib
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import sklearn

from harness.plugins import patches, syntax
from harness.plugins.importer import Importer, write_sources
from harness.plugins.recorder import InputRecorder, recording
from harness.plugins.spec import StrategyLocator
from harness.plugins.variants import variants
from harness.steps.fingerprint import fingerprint
from harness.steps.pipeline import StrategyPipeline
from harness.steps.step_cache import ReusePolicy, seed_globals
from harness.strategy import DEFINED, Strategy


@contextmanager
def settings_restored() -> Iterator[None]:
    """Undo the global settings that plugins are apt to change."""
    streams, environment = (sys.stdout, sys.stderr), os.environ._data.copy()  # type: ignore[attr-defined]
    try:
        with chdir("."), warnings.catch_warnings(), sklearn.config_context(), np.errstate():
            yield
    finally:
        sys.stdout, sys.stderr = streams
        # Through the raw mapping, so that the recorder does not take this for a read.
        now, decode = os.environ._data, os.environ.decodekey  # type: ignore[attr-defined]
        for name in now.keys() - environment.keys():
            del os.environ[decode(name)]
        for name, value in environment.items() - now.items():
            os.environ[decode(name)] = decode(value)


@dataclass
class PluginContext:
    """One stay of a plugin's code in a worker. `needs_restart` says that no other may follow it there."""

    locator: StrategyLocator
    importer: Importer
    recorder: InputRecorder = field(default_factory=InputRecorder)
    exits: ExitStack = field(default_factory=ExitStack)
    watched: bool = False
    needs_restart: bool = False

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

    def pipeline(self, seed: int, own_keras: bool = False) -> Any:
        """Load the file, and give the located row's pipeline."""
        cls = variants(self.classes(seed)[self.locator.position])[self.locator.variant]
        seed_globals(seed)
        # Seeding TensorFlow drops its compiled code, so KerasMLP, which needs no seed, is spared.
        if own_keras and "keras" in sys.modules:
            sys.modules["keras"].utils.set_random_seed(seed)
        return pipeline_of(cls, seed)

    def open_to_subprocesses(self) -> None:
        """Let the plugin's own process pools get at its code, by import or by value."""
        if not self.watched:
            return
        folder = self.exits.enter_context(tempfile.TemporaryDirectory(prefix="harness-plugin-"))
        write_sources(self.importer.sources, Path(folder))
        sys.path.append(folder)
        for module in self._modules():
            cloudpickle.register_pickle_by_value(module)
            self.exits.callback(cloudpickle.unregister_pickle_by_value, module)

    def reuse(self, alters: bool) -> ReusePolicy:
        """A step with the plugin's code in it is shared with rows of the very same code."""
        sources = sorted((name, each.code) for name, each in self.importer.sources.items())
        loaded = hashlib.sha256(repr((sources, self.recorder.reads)).encode()).hexdigest()

        def own_code(step: Any) -> str | None:
            if not self.locator.pickled:
                return loaded if fingerprint(step).exact else None
            with suppress(Exception):  # a parameter may refuse pickling in any way
                return hashlib.sha256(cloudpickle.dumps(step)).hexdigest()
            return None

        def state() -> str:
            values = (item for module in self._modules() for item in vars(module).items())
            found = fingerprint([item for item in values if not item[0].startswith("__")])
            return found.digest if found.exact else os.urandom(8).hex()

        return ReusePolicy(own_code, state, not alters, self.reads, self.recorder.reads.update)

    def altered_libraries(self) -> bool:
        """Whether the code says that it changes a library, or has loaded a compiled module."""
        with suppress(SyntaxError, ValueError):  # such a file has not run
            if any(map(syntax.alters_libraries, self.importer.sources.values())):
                return True
        return any(os.path.exists(path) for path in self.importer.unlisted)

    def reads(self) -> dict[str, str]:
        """What was read, with the modules that were imported only after the load."""
        late = (each for each in self.importer.sources.values() if each.late_as)
        files = (each for each in late if each.path.endswith(".py"))
        for path in self.importer.unlisted:
            self.recorder.note_path("file", path)
        modules = {f"file:{each.late_as}": hashlib.sha256(each.code).hexdigest() for each in files}
        return self.recorder.reads | modules

    def _modules(self) -> list[ModuleType]:
        return [sys.modules[name] for name in self.importer.sources if name in sys.modules]


def pipeline_of(cls: type[Strategy], seed: int) -> Any:
    """A row's pipeline, also if the class builds its own."""
    pipeline = cls(seed).pipeline()
    return pipeline if isinstance(pipeline, StrategyPipeline) else StrategyPipeline(pipeline.steps)


@contextmanager
def running_plugin(context: PluginContext) -> Iterator[None]:
    """Host a visit. Afterwards, it holds what was read and whether the process is spoilt."""
    sources, path = context.importer.sources, list(sys.path)
    with suppress(SyntaxError, ValueError):  # such a file cannot run
        context.watched = not sources or not all(map(syntax.only_declares, sources.values()))
    if context.watched:
        patches.is_patched(set())
    try:
        with (
            settings_restored(),
            context.importer.mounted(),
            recording() as context.recorder,
            context.exits,
        ):
            yield
    finally:
        sys.path[:] = path
        if context.watched:
            patched = patches.is_patched(set(context.importer.sources))
            context.needs_restart = patched or context.altered_libraries() or patches.is_damaged()
