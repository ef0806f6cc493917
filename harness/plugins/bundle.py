"""A strategy file with the local modules that it imports, read once.

The same bytes are hashed, compiled and sent to other machines, so a result can never be stored
under the key of code other than that which made it.
"""

import ast
import hashlib
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from harness.fingerprint import is_library
from harness.locations import BUNDLED_STRATEGIES
from harness.plugins.patches import Patch, contained

# Strategy files load inside this package, so that one named xgboost.py does not hide xgboost.
PACKAGE = "harness_plugin"


@dataclass(frozen=True)
class Source:
    path: str
    code: bytes
    is_package: bool = False


@dataclass(frozen=True)
class Bundle:
    main: str
    sources: dict[str, Source]
    libraries: frozenset[str] = frozenset()

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, source in sorted(self.sources.items()):
            label = "" if name == self.main else name
            digest.update(f"{label}:{len(source.code)}:".encode() + source.code)
        return digest.hexdigest()


def read_bundle(path: Path) -> Bundle:
    main = f"{PACKAGE}.{path.stem.replace('.', '_')}"
    sources = {
        PACKAGE: Source(str(path.parent), b"", True),
        main: Source(str(path), path.read_bytes()),
    }
    homes = [path.parent, Path.cwd(), *(Path(p) for p in sys.path if p and not is_library(p))]
    libraries = set()
    waiting = [main]
    while waiting:
        importer = waiting.pop()
        for name in _imported(importer, sources[importer]):
            parent, _, last = name.rpartition(".")
            if name in sources or (
                parent and not (parent in sources and sources[parent].is_package)
            ):
                continue
            if not parent and _installed(name, path.parent):
                libraries.add(name)
            elif found := _find(last, [_folder(sources[parent])] if parent else homes):
                sources[name] = found
                waiting.append(name)
    return Bundle(main, sources, frozenset(libraries))


def _folder(package: Source) -> Path:
    return Path(package.path.removesuffix("__init__.py"))


def _installed(name: str, folder: Path) -> bool:
    """Whether the name means a library, and not a helper in `folder` or a module of the user's."""
    if name == "harness" or name in sys.stdlib_module_names:
        return True
    if name.startswith("_") and (folder / f"{name}.py").is_file():
        return False
    spec = importlib.machinery.PathFinder.find_spec(name)
    places = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
    return any(is_library(place) for place in places if place)


def _find(name: str, folders: list[Path]) -> Source | None:
    for folder in folders:
        for path in (folder / name / "__init__.py", folder / f"{name}.py"):
            if path.is_file():
                return Source(str(path), path.read_bytes(), path.stem == "__init__")
    bare = next((folder / name for folder in folders if (folder / name).is_dir()), None)
    if bare is not None:
        return Source(str(bare), b"", True)
    # An editable install is the user's own code too, wherever its finder keeps it.
    spec = importlib.util.find_spec(name) if len(folders) > 1 and name not in sys.modules else None
    if spec is not None and spec.origin and spec.origin.endswith(".py"):
        return Source(
            spec.origin, Path(spec.origin).read_bytes(), spec.origin.endswith("__init__.py")
        )
    return None


def _imported(module: str, source: Source) -> Iterator[str]:
    """Every dotted name that the source may import, each after its parents."""
    try:
        tree = ast.parse(source.code)
    except (SyntaxError, ValueError):
        return  # reported when the file is loaded
    package = module.split(".") if source.is_package else module.split(".")[:-1]
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            names = [[*base, alias.name] for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            ("import_module", "__import__")
        ):
            names = [str(a.value).split(".") for a in node.args[:1] if isinstance(a, ast.Constant)]
        for parts in names:
            if all(parts):
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, bundle: Bundle) -> None:
        self.sources = bundle.sources
        self.modules: dict[str, ModuleType] = {}
        self.patches: list[Patch] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if (source := self.sources.get(name)) is None:
            return None
        spec = importlib.machinery.ModuleSpec(
            name, self, origin=source.path, is_package=source.is_package
        )
        spec.has_location = True
        if source.is_package and name != PACKAGE:
            spec.submodule_search_locations = [str(_folder(source))]  # for compiled modules
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        code = compile(source.code, source.path, "exec", dont_inherit=True)
        lines = importlib.util.decode_source(source.code).splitlines(keepends=True)
        linecache.cache[source.path] = len(source.code), None, lines, source.path
        exec(code, vars(module))


_importers: dict[tuple[str, str], _Importer] = {}


@contextmanager
def importable(bundle: Bundle, by_value: bool = True) -> Iterator[None]:
    """Let the bundle's modules be imported. Each bundle has its own copy of a shared helper.

    With `by_value`, a model's own worker processes, which cannot import them, get their code.
    """
    key = bundle.sources[bundle.main].path, bundle.digest
    importer = _importers.setdefault(key, _Importer(bundle))
    hidden = {name: sys.modules.pop(name) for name in bundle.sources if name in sys.modules}
    sys.modules.update(importer.modules)
    sys.meta_path.insert(0, importer)
    shipped = list(importer.modules.values()) if by_value else []
    for module in shipped:
        cloudpickle.register_pickle_by_value(module)
    trusted = Path(key[0]).parent == BUNDLED_STRATEGIES  # looking for patches takes time
    try:
        with nullcontext() if trusted else contained(importer.patches):
            yield
    finally:
        for module in shipped:
            cloudpickle.unregister_pickle_by_value(module)
        sys.meta_path.remove(importer)
        importer.modules = {n: sys.modules.pop(n) for n in bundle.sources if n in sys.modules}
        sys.modules.update(hidden)
