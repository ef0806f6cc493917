"""The versions of the code that a result depends on."""

import hashlib
import platform
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from harness.locations import PACKAGE

ALWAYS = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
}
FITTING_CODE = (
    *("models/*.py", "steps/*.py", "run/tasks.py", "run/outcome.py", "read/columns.py"),
    *("arrays.py", "data/splits.py", "ranking.py", "strategy.py"),
)


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions behind every fit, and those of these importable packages."""
    found = {"python": ".".join(platform.python_version_tuple()[:2]), "fitting code": _code()}
    for package in sorted({*ALWAYS, *packages} - {"harness"} - sys.stdlib_module_names):
        found |= _installed(package)
    return found


@cache
def _code() -> str:
    files = sorted(path for pattern in FITTING_CODE for path in PACKAGE.glob(pattern))
    text = "".join(path.read_text(encoding="utf-8") for path in files)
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
