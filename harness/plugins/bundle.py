"""A strategy file with the local modules that it was seen to import.

The same bytes are hashed, compiled and sent to other machines, so a result can never be cached
under the key of code other than that which made it.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from harness.locations import is_library

# Strategy files load inside this package, so that one named xgboost.py does not hide xgboost.
PACKAGE = "harness_plugin"


@dataclass(frozen=True)
class ModuleSource:
    """The source of one of the user's modules.

    `late_import_path` is set if the module was imported only after the strategy file had loaded.
    The cache then tracks it under that path, like a file that was read.
    """

    path: str
    code: bytes
    is_package: bool = False
    late_import_path: str = ""

    @property
    def folder(self) -> str:
        """Where a package's modules are."""
        return self.path.removesuffix("__init__.py")


@dataclass(frozen=True)
class SourceBundle:
    """The sources of a strategy file, named `main`, and of the user's modules that it imports.

    Further modules are looked for in `folders`.
    """

    main: str = ""
    sources: Mapping[str, ModuleSource] = field(default_factory=dict)
    folders: tuple[str, ...] = ()


def read_bundle(path: Path) -> SourceBundle:
    """The bundle of a strategy file alone. Loading it finds the rest."""
    main = f"{PACKAGE}.{path.stem.replace('.', '_')}"
    package = ModuleSource(str(path.parent), b"", True)
    sources = {PACKAGE: package, main: ModuleSource(str(path), path.read_bytes())}
    return SourceBundle(main, sources, (str(path.parent), os.getcwd()))


def user_source(spec: ModuleSpec | None) -> ModuleSource | None:
    """The source of a module that was found, if it is Python and the user's."""
    if spec is None:
        return None
    if spec.origin is None:  # a folder with no __init__.py, which a library may share
        own = [each for each in spec.submodule_search_locations or () if not is_library(each)]
        return ModuleSource(os.path.abspath(own[0]), b"", True) if own else None
    path = os.path.abspath(spec.origin)
    if not path.endswith(".py") or is_library(path) or not os.path.isfile(path):
        return None
    return ModuleSource(path, Path(path).read_bytes(), spec.submodule_search_locations is not None)


def portable(path: str) -> str:
    """A path that stays valid when the working folder is moved or copied."""
    whole = Path(os.path.abspath(path))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


def with_module(bundle: SourceBundle, name: str) -> SourceBundle | None:
    """The bundle with one more local module, which a fit on another machine turned out to need."""
    parent, _, last = name.rpartition(".")
    if name in bundle.sources or (parent and parent not in bundle.sources):
        return None
    folders = [bundle.sources[parent].folder] if parent else list(bundle.folders)
    if (source := user_source(PathFinder.find_spec(last, folders))) is None:
        return None
    late = replace(source, late_import_path=portable(source.path))
    return replace(bundle, sources={**bundle.sources, name: late})
