"""Run Python in this checkout's own environment, making it first if need be.

python bootstrap.py -m harness --all
python bootstrap.py -m pytest
"""

import os
import subprocess
import sys
import venv
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def extras_for(words: list[str]) -> set[str]:
    """The optional dependencies that this command needs."""
    module = words[1].partition(".")[0] if words[:1] == ["-m"] and words[1:] else "harness"
    if module == "harness":
        return {"dask"} if any(word.startswith("--scheduler") for word in words) else set()
    return {"test" if module == "pytest" else "dev"}


def main() -> int:
    record, version = (
        HOME / "installed.txt",
        sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest(),
    )
    installed = set(record.read_text().split()) if record.exists() else set()
    extras = extras_for(sys.argv[1:])
    if not {version, *extras} <= installed:
        print("Installing into .venv. This takes a few minutes, once.", file=sys.stderr)
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
        target = f".[{','.join(extras)}]" if extras else "."
        if code := subprocess.call([PYTHON, "-m", "pip", "install", "-qe", target], cwd=ROOT):
            return code
        record.write_text(
            " ".join({version, *extras, *(installed if version in installed else ())})
        )
    child = subprocess.Popen([PYTHON, *sys.argv[1:]])
    while True:
        try:
            return child.wait()
        except KeyboardInterrupt:
            continue  # the child has it too, and ends in its own way


if __name__ == "__main__":
    sys.exit(main())
