"""What the text of a strategy file says, without running it."""

import ast
import hashlib
import importlib.util
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from importlib.machinery import EXTENSION_SUFFIXES

from harness.plugins.bundle import ModuleSource

TRUSTED_PACKAGES = {"harness", "sklearn", "imblearn", "numpy", "scipy", "lightgbm", "catboost"}
DECLARATIONS = (
    ast.Import,
    ast.ImportFrom,
    ast.ClassDef,
    ast.Assign,
    ast.AnnAssign,
    ast.Expr,
    ast.Pass,
)
DYNAMIC_BUILTINS = {
    "setattr",
    "delattr",
    "exec",
    "eval",
    "vars",
    "globals",
    "getattr",
    "__import__",
}
# Functions that change a library's global settings. The harness itself restores seeds and
# scikit-learn's configuration.
GLOBAL_SETTER = re.compile(
    r"(set|enable|disable|register|patch|use)(_(?!config|params|output|.*seed).*)?"
)
RESTORED = ("os.environ", "sys.path", "sys.stdout", "sys.stderr")
# Compiled libraries that open files through Python, but for these functions and arguments.
TENSORFLOW_READERS = {
    *("load_model", "load_weights", "saved_model", "TFSMLayer", "gfile", "read_file", "restore"),
    *("TFRecordDataset", "TextLineDataset", "CsvDataset", "make_csv_dataset", "list_files"),
}
COMPILED_READERS: dict[str, Collection[str]] = {
    **dict.fromkeys(["numpy", "pandas", "sklearn", "matplotlib", "numba", "statsmodels"], ()),
    **dict.fromkeys(["imblearn", "psutil", "yaml", "msgspec", "regex"], ()),
    **dict.fromkeys(["keras", "tensorflow"], TENSORFLOW_READERS),
    "scipy": {"mmread"},
    "torch": {"jit", "from_file", "mmap"},
    "lightgbm": {"model_file", "init_model", "forcedsplits_filename", "forcedbins_filename"},
    "catboost": {
        "load_model",
        "init_model",
        "column_description",
        "input_borders",
        "snapshot_file",
    },
    "xgboost": {"load_model", "model_file", "xgb_model"},
}
TABLE_CLASSES = {"Booster", "Dataset", "DMatrix", "Pool"}  # the boosters' take an array or a path
FEATURES_NAME = re.compile(r"[Xx](_?(train|tr|valid|val|va|test|te|fit))?")  # so not a path
# Packages that hand their reading to another package's compiled code, or to another process.
INDIRECT_READERS = {
    *("ctypes", "cffi", "dbm", "shelve", "multiprocessing", "polars", "duckdb", "dask", "xarray"),
    *("geopandas", "psycopg", "pyodbc", "MySQLdb", "transformers", "sentence_transformers"),
}


@lru_cache(256)
def tree_of(source: ModuleSource) -> ast.Module:
    """The parsed source. Callers must not change it."""
    return ast.parse(source.code)


def _imported(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with its package."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                home = alias.name if isinstance(node, ast.Import) else node.module or ""
                yield (alias.asname or alias.name).partition(".")[0], home.partition(".")[0]


@lru_cache(256)
def patches_libraries(source: ModuleSource) -> bool:
    """Whether it assigns to something that it imported, or changes a global setting."""
    tree = tree_of(source)
    imported = {name for name, _ in _imported(tree)}
    for node in ast.walk(tree):
        target: ast.AST | None = None
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            target = node
        elif isinstance(node, ast.Call):
            name = ast.unparse(node.func).rpartition(".")[2]
            if name in ("setattr", "delattr") and node.args:
                target = node.args[0]
            elif GLOBAL_SETTER.fullmatch(name):
                target = node.func
        text = "" if target is None else ast.unparse(target)
        if re.split(r"[.\[]", text)[0] in imported and not text.startswith(RESTORED):
            return True
    return b"KERAS_BACKEND" in source.code  # it takes effect only in a process without Keras


@lru_cache(256)
def only_declares(source: ModuleSource) -> bool:
    """Whether it only combines trusted libraries' objects, and so cannot patch anything."""
    tree = tree_of(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) or getattr(node, "id", None) in DYNAMIC_BUILTINS:
            return False
        if isinstance(node, ast.stmt) and not isinstance(node, DECLARATIONS):
            return False
        if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
            return False
    return {home for _, home in _imported(tree)} <= TRUSTED_PACKAGES and not patches_libraries(
        source
    )


@lru_cache(256)
def digest_without_values(source: ModuleSource) -> str:
    """A digest of the code without the `parametrize` values, so adding one refits no other."""
    if b"parametrize" not in source.code:
        return hashlib.sha256(source.code).hexdigest()
    tree = ast.parse(source.code)
    in_values: set[str] = set()
    called: set[str] = set()
    for node in ast.walk(tree):
        for call in node.decorator_list if isinstance(node, ast.ClassDef) else ():
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("parametrize"):
                in_values |= {name.id for name in ast.walk(call) if isinstance(name, ast.Name)}
                inside = (each for each in ast.walk(call) if isinstance(each, ast.Lambda))
                called |= {name for each in inside for name in names_read(each)}
                call.keywords = []
    used = called | names_read(tree)

    def only_for_values(line: ast.stmt) -> bool:
        if isinstance(line, ast.ImportFrom):
            line.names = [a for a in line.names if (a.asname or a.name) not in in_values - used]
            return not line.names
        return isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) in in_values - used

    tree.body = [line for line in tree.body if not only_for_values(line)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


@lru_cache(256)
def class_nodes(source: ModuleSource) -> dict[str, ast.ClassDef]:
    """The classes in a source, by name. Callers must not change them."""
    return {n.name: n for n in ast.walk(tree_of(source)) if isinstance(n, ast.ClassDef)}


def class_text(cls: type, source: ModuleSource) -> str:
    """The class as written, after those of its bases that are in the same file."""
    nodes, lines = class_nodes(source), importlib.util.decode_source(source.code).split("\n")
    own = [base.__name__ for base in reversed(cls.__mro__) if base.__module__ == cls.__module__]
    texts = []
    for node in (nodes[name] for name in dict.fromkeys(own) if name in nodes):
        first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        texts.append(
            "\n".join(line[node.col_offset :] for line in lines[first - 1 : node.end_lineno])
        )
    return "\n\n\n".join(texts)


def names_read(tree: ast.AST) -> set[str]:
    """Every bare name and attribute that the code reads."""
    nodes = [node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Load)]
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def may_read_unseen(libraries: set[str], sources: Iterable[ModuleSource]) -> bool:
    """Whether the user's code, which imports these packages, can reach a compiled reader."""
    unknown = libraries - COMPILED_READERS.keys() - sys.stdlib_module_names - {"harness"}
    if libraries & INDIRECT_READERS or any(map(_is_compiled, unknown)):
        return True
    readers = {"ProcessPoolExecutor"}.union(*(COMPILED_READERS.get(n, ()) for n in libraries))
    if libraries & {"lightgbm", "catboost", "xgboost"}:
        readers |= {f"{name}(path)" for name in TABLE_CLASSES}
    if "sqlite3" in libraries:
        readers.add("attach")
    return any(readers & _names(source) for source in sources)


def _is_compiled(package: str) -> bool:
    """Whether a package has loaded a compiled module."""
    own = (m for name, m in list(sys.modules.items()) if name.partition(".")[0] == package)
    files = (str(getattr(module, "__dict__", {}).get("__file__")) for module in own)
    return any(file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)


@lru_cache(256)
def _names(source: ModuleSource) -> frozenset[str]:
    """The code's names and keywords, each string's first word, and `f(path)` unless `f(X)`."""
    try:
        tree = tree_of(source)
    except (SyntaxError, ValueError):  # such a file has not run
        return frozenset()
    names: set[str] = set()
    for node in ast.walk(tree):
        names.update(getattr(node, field, None) or "" for field in ("id", "attr", "arg", "name"))
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.update(node.value.lower().split()[:1])
        elif isinstance(node, ast.Call):
            given = [*node.args, *(each.value for each in node.keywords if each.arg == "data")]
            if given and not _names_features(given[0]):
                names.add(f"{ast.unparse(node.func).rpartition('.')[2]}(path)")
    return frozenset(names)


def _names_features(value: ast.AST) -> bool:
    """Whether an expression is made from a variable with a usual name for a fit's features."""
    names = [node.id for node in ast.walk(value) if isinstance(node, ast.Name)]
    return any(map(FEATURES_NAME.fullmatch, names))
