"""What the text of a strategy file says, without running it."""

import ast
import hashlib
import importlib.util
import re
from collections.abc import Iterator
from functools import lru_cache

from harness.plugins.bundle import ModuleSource

TRUSTED = {"harness", "sklearn", "imblearn", "numpy", "scipy"}
DECLARING = (
    ast.Import,
    ast.ImportFrom,
    ast.ClassDef,
    ast.Assign,
    ast.AnnAssign,
    ast.Expr,
    ast.Pass,
)
POWERFUL = {"setattr", "delattr", "exec", "eval", "vars", "globals", "getattr", "__import__"}
# Global switches of libraries. The harness itself restores seeds and scikit-learn's configuration.
SWITCH = re.compile(r"(set|enable|disable|register|patch|use)(_(?!config|params|output|.*seed).*)?")
RESTORED = ("os.environ", "sys.path", "sys.stdout", "sys.stderr")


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
def alters_libraries(source: ModuleSource) -> bool:
    """Whether it assigns into something that it imported, or throws a library's global switch."""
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
            elif SWITCH.fullmatch(name):
                target = node.func
        text = "" if target is None else ast.unparse(target)
        if re.split(r"[.\[]", text)[0] in imported and not text.startswith(RESTORED):
            return True
    return b"KERAS_BACKEND" in source.code  # it takes effect only in a process without Keras


@lru_cache(256)
def only_declares(source: ModuleSource) -> bool:
    """Whether it merely sets library parts side by side, so that it needs no watching."""
    tree = tree_of(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) or getattr(node, "id", None) in POWERFUL:
            return False
        if isinstance(node, ast.stmt) and not isinstance(node, DECLARING):
            return False
        if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
            return False
    return {home for _, home in _imported(tree)} <= TRUSTED and not alters_libraries(source)


@lru_cache(256)
def digest_without_values(source: ModuleSource) -> str:
    """A digest of the code less the values for `parametrize`, so a new one refits no other."""
    if b"parametrize" not in source.code:
        return hashlib.sha256(source.code).hexdigest()
    tree = ast.parse(source.code)
    fed: set[str] = set()
    called: set[str] = set()
    for node in ast.walk(tree):
        for call in node.decorator_list if isinstance(node, ast.ClassDef) else ():
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("parametrize"):
                fed |= {name.id for name in ast.walk(call) if isinstance(name, ast.Name)}
                inside = (each for each in ast.walk(call) if isinstance(each, ast.Lambda))
                called |= {name for each in inside for name in names_read(each)}
                call.keywords = []
    used = called | names_read(tree)

    def only_feeds(line: ast.stmt) -> bool:
        if isinstance(line, ast.ImportFrom):
            line.names = [a for a in line.names if (a.asname or a.name) not in fed - used]
            return not line.names
        return isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) in fed - used

    tree.body = [line for line in tree.body if not only_feeds(line)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def class_nodes(source: ModuleSource) -> dict[str, ast.ClassDef]:
    """The classes in a source, by name."""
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
