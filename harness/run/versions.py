"""The versions of the code that a result depends on."""

import hashlib
import json
import os
import platform
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from harness.errors import UsageError
from harness.locations import PACKAGE

ALWAYS = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
}
# The packages whose code cannot change a stored score. All else is hashed, so no file is forgotten.
OUTSIDE_FITTING = {"cli", "formats", "read", "report", "score", "serving", "_bundled"}


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions behind every fit, and those of these importable packages."""
    found = {"python": ".".join(platform.python_version_tuple()[:2]), "fitting code": _code()}
    for package in sorted({*ALWAYS, *packages} - {"harness"} - sys.stdlib_module_names):
        found |= _installed(package)
    return found


def check_libraries() -> None:
    """Refuse a process, such as a notebook's, that still has a library from before an upgrade."""
    for module, name in ALWAYS.items():
        loaded = getattr(sys.modules.get(module), "__version__", None)
        if loaded is not None and loaded != (installed := _installed(module).get(name, loaded)):
            raise UsageError(
                f"{name} {loaded} is still loaded, but {installed} is installed. Restart Python, "
                "or the notebook's kernel or runtime, and run this again."
            )


def keras_settings() -> list[str]:
    """What Keras reads as it is imported, which is before any strategy is watched."""
    settings = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "keras.json")
    stated: dict[str, object] = {}
    with suppress(OSError, ValueError):
        stated = json.loads(settings.read_bytes())
    backend = os.environ.get("KERAS_BACKEND") or stated.get("backend", "tensorflow")
    return [str(backend), str(stated.get("floatx", "float32")), str(stated.get("epsilon", 1e-07))]


@cache
def _code() -> str:
    files = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    fitting = (name for name in files if name.partition("/")[0] not in OUTSIDE_FITTING)
    text = "".join((PACKAGE / name).read_text(encoding="utf-8") for name in fitting)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _installed(package: str) -> dict[str, str]:
    name = ALWAYS.get(package, package)
    try:
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:
        return {name: metadata.version(name) for name in _distributions().get(package, [])}


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
