"""The manual's examples run, in order, and its reference and links are true."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields

import pandas as pd
import pytest
from helpers import EXAMPLE, ROOT

from harness.options import Options, flag
from harness.read.sources import SAMPLE_FILE

PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NAMED = re.compile(r"# (\S+\.(?:py|toml))\n")


def run_command(project, program, *words):
    assert program in ("cp", "python")
    if program == "cp":
        shutil.copy(*words)
    elif words[:2] == ("-m", "harness"):
        project.cli(*words[2:])
    else:
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "page",
    # The recipes have tests of their own.
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8")) and page.stem != "recipes"],
    ids=lambda p: p.stem,
)
def test_examples(project, page):
    pd.read_parquet(SAMPLE_FILE)[::8].to_csv("cards.csv", index=False)
    project.write("pyproject.toml", "[tool.harness]\njobs = 1")
    blocks = BLOCK.findall(page.read_text("utf-8"))
    assert any(language == "sh" or not NAMED.match(text) for language, text in blocks)
    for number, (language, text) in enumerate(blocks):
        if language == "sh":
            for line in text.splitlines():
                run_command(project, *shlex.split(line))
        elif named := NAMED.match(text):
            project.write(named[1], text)
        elif language == "python":
            project.write(f"example{number}.py", text)
            if page.stem == "tutorial":  # as a user runs it; a new process is slow to start
                run_command(project, "python", f"example{number}.py")
            else:
                runpy.run_path(f"example{number}.py", run_name="__main__")


def test_the_reference_gives_every_option_as_help_does():
    reference = (ROOT / "docs" / "commands.md").read_text("utf-8")
    for option in (each for each in fields(Options) if each.metadata["group"] != "python"):
        spelling = (option.metadata["flags"] or [flag(option.name)])[0]
        assert re.search(f"`{spelling}\\b.*{re.escape(option.metadata['help'])}", reference)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *PAGES]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
