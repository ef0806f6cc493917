"""Where the bundled strategies and templates are, in a wheel or in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_HOME = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent
BUNDLED_STRATEGIES = _HOME / "strategies"
TEMPLATES = _HOME / "templates"


def shown(path: Path) -> str:
    """A path as a user would type it: relative if it is below the working folder."""
    base = _HOME if path.parent == BUNDLED_STRATEGIES else Path.cwd().resolve()
    return path.relative_to(base).as_posix() if path.is_relative_to(base) else str(path)
