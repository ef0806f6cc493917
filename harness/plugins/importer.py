"""Import the user's modules from their bytes, by whatever route, and forget them afterwards."""

import importlib.abc
import importlib.util
import linecache
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType

from harness.locations import is_library
from harness.plugins.bundle import ModuleSource, SourceBundle, portable, user_source
from harness.plugins.recorder import caller


@lru_cache(256)
def _compiled(source: ModuleSource) -> CodeType:
    return compile(source.code, source.path, "exec", dont_inherit=True)


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """An import hook that serves a bundle's modules and, with `search`, the user's other ones.

    Attributes:
        found: The sources that were not in the bundle.
        modules: The modules that it has made. They are in `sys.modules` only while it is mounted.
        other_files: Files that affect the imports but are not sources: compiled modules, and the
            paths at which a module was looked for and not found.
    """

    def __init__(self, bundle: SourceBundle, search: bool = True) -> None:
        self.bundle, self._search = bundle, search
        self.found: dict[str, ModuleSource] = {}
        self.modules: dict[str, ModuleType] = {}
        self.other_files: set[str] = set()

    @property
    def sources(self) -> dict[str, ModuleSource]:
        return {**self.bundle.sources, **self.found}

    @contextmanager
    def mounted(self) -> Iterator[None]:
        """Let the modules be imported, in place of any others of their names."""
        names = self.sources
        hidden = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self.modules = {n: sys.modules.pop(n) for n in self.sources if n in sys.modules}
            sys.modules.update(hidden)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        source = self.bundle.sources.get(name) or self.found.get(name)
        folders = None
        if source is None and self._search:
            found = self._look_for(name, path)
            if (source := user_source(found)) is None:
                if found and found.has_location and not is_library(str(found.origin)):
                    self.other_files.add(str(found.origin))
                return found
            assert found is not None
            folders = found.submodule_search_locations
            source = self.found[name] = replace(source, late_import_path=portable(source.path))
        if source is None:
            return None
        spec = ModuleSpec(name, self, origin=source.path, is_package=source.is_package)
        spec.has_location = True
        if source.is_package:
            spec.submodule_search_locations = list(folders or [source.folder])
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        source = self.sources[module.__spec__.name]
        code = _compiled(source)
        lines = importlib.util.decode_source(source.code).splitlines(keepends=True)
        linecache.cache[source.path] = len(source.code), None, lines, source.path
        exec(code, vars(module))

    def _look_for(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Find a module as Python would, and failing that beside the strategy file.

        A name that starts with an underscore is looked for beside the strategy file first.
        """
        finders = (finder for finder in sys.meta_path if finder is not self)
        usual = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
        settled = usual is not None and usual.origin is not None and not name.startswith("_")
        if settled or caller(importing=True) != "user" or name in sys.stdlib_module_names:
            return usual
        folders = list(self.bundle.folders if path is None else path)
        PathFinder.invalidate_caches()
        beside = PathFinder.find_spec(name, folders)
        main = self.bundle.sources.get(self.bundle.main)
        if beside is not None and not (main and main.path == beside.origin):
            return beside if beside.origin or usual is None else usual
        if usual is None:
            stems = (os.path.join(folder, name.rpartition(".")[2]) for folder in folders)
            self.other_files.update(
                s + end for s in stems for end in (".py", f"{os.sep}__init__.py")
            )
        return usual


def write_sources(sources: dict[str, ModuleSource], folder: Path) -> None:
    """Write modules as files, for a process that has to import them in the usual way."""
    for name, source in sources.items():
        parts = [*name.split("."), *["__init__"] * source.is_package]
        path = folder.joinpath(*parts).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.code)
