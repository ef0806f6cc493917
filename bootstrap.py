"""Run Python in this checkout's own environment, making it first if need be.

python bootstrap.py -m harness --all
python bootstrap.py -m pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def main() -> int:
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), HOME / "installed.toml"
    if not installed.exists() or installed.read_bytes() != wanted:
        print("Installing into .venv. This takes a few minutes, once.", file=sys.stderr)
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
        if code := subprocess.call([PYTHON, "-m", "pip", "install", "-qe", ".[dev]"], cwd=ROOT):
            return code
        installed.write_bytes(wanted)
    child = subprocess.Popen([PYTHON, *sys.argv[1:]])
    while True:
        try:
            return child.wait()
        except KeyboardInterrupt:
            continue  # the child has it too, and ends in its own way


if __name__ == "__main__":
    sys.exit(main())
