"""Starting workers, with and without the fork server."""

import os
import subprocess
import sys

import pytest

from harness.run import launch

pytestmark = pytest.mark.skipif(not launch.FORKS, reason="only Linux has the fork server")


def test_a_run_goes_on_if_the_fork_server_dies_as_it_starts(project, monkeypatch, servers):
    project.write("hook/sitecustomize.py", "import os, sys\n'--fork' in sys.argv and os.abort()")
    monkeypatch.syspath_prepend(project.path / "hook")
    assert "1 passed" in project.run("baseline-lr", "-j1", "--folds", 2)
    assert launch.fork_server()._process.wait(60) != 0


def test_installing_a_package_replaces_the_fork_server(project, monkeypatch, servers):
    os.mkdir("site-packages")
    os.utime("site-packages", (0, 0))
    monkeypatch.syspath_prepend(project.path / "site-packages")
    first = launch.fork_server()
    assert launch.fork_server() is first
    project.write("site-packages/new.py", "")
    assert launch.fork_server() is not first
    assert not first.alive


def test_the_watcher_kills_its_worker_and_imports_nothing_from_the_working_folder(project):
    project.write("psutil.py", "raise ImportError")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as worker:
        subprocess.run([*launch.COMMAND, "--watch", str(worker.pid)], input=b"", check=True)
        assert worker.wait(60) == launch.KILLED
