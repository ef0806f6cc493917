"""Write a starter strategy."""

import keyword
import re
from pathlib import Path
from string import Template

from harness.errors import Exit, UsageError
from harness.locations import BUNDLED_STRATEGIES, TEMPLATES
from harness.options import Options
from harness.session import Session
from harness.strategy import kebab_case


def main(options: Options, title: str) -> int:
    """Write the starter file, unless its name is taken."""
    name = kebab_case(re.sub(r"\s+", "-", title.removesuffix(".py").strip()))
    class_name = name.title().replace("-", "")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or keyword.iskeyword(class_name):
        raise UsageError(f"{title!r} will not do: use letters, digits and hyphens, a letter first.")
    path = Path("strategies", name.replace("-", "_") + ".py")
    if path.exists() or (BUNDLED_STRATEGIES / path.name).exists():
        raise UsageError(f"There is already a {path.as_posix()}. Choose another name.")
    with Session([], Options()) as session:
        if taken := [spec for spec in session.collection.specs if spec.name == name]:
            raise UsageError(f"{taken[0].node} is already named {name!r}. Choose another name.")
    starter = Template((TEMPLATES / "strategy.py.txt").read_text("utf-8"))
    path.parent.mkdir(exist_ok=True)
    path.write_text(starter.substitute(class_name=class_name, name=name), "utf-8")
    print(f"Wrote {path.as_posix()}. Run it with: python -m harness {path.as_posix()}")
    return Exit.OK
