"""A real Dask scheduler and two workers on loopback, each in a folder of its own."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from helpers import wait_for

distributed = pytest.importorskip("distributed")

PLUGIN = """
from _parts import Slow
from harness import Ensemble

class Remote(Strategy):
    sampler, model = SMOTE(), Slow()

class Pair(Ensemble):
    members = [Remote, "smote-tree"]

class Crash(Slow):
    def fit(self, X, y):
        os.abort()

class Crashing(Strategy):
    model = Crash()
"""
HELPER = """
import pathlib, time
from sklearn.linear_model import LogisticRegression

class Slow(LogisticRegression):
    def fit(self, X, y):
        from _late import NAME  # only the fit shows that this one must travel

        pathlib.Path(NAME).touch()
        while pathlib.Path("hold").exists():
            time.sleep(0.1)
        return super().fit(X, y)
"""


@pytest.fixture
def dask(tmp_path_factory):
    processes = []

    def start(*words, env=None):
        folder = tmp_path_factory.mktemp("node")
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.append(
            psutil.Popen(command, cwd=folder, env={**os.environ, **(env or {})}, **quiet)
        )
        return processes[-1], folder

    yield start
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def test_a_cluster_gives_the_local_numbers_though_every_worker_is_replaced(
    project, dask, monkeypatch
):
    project.plugin("remote", PLUGIN)
    project.write("strategies/_parts.py", HELPER)
    project.write("strategies/_late.py", "NAME = 'fitting'")
    project.write("bare/harness/__init__.py", "raise ImportError('the scheduler has no harness')")
    bare = {"PYTHONPATH": str(project.path / "bare")}
    about = dask("scheduler", "--port", "0", "--scheduler-file", "s.json", env=bare)[1] / "s.json"
    wait_for(lambda: about.exists() and about.read_text().endswith("}"))
    address = json.loads(about.read_text())["address"]
    worker = "worker", address, "--nthreads", "1", "--no-nanny"
    nodes = dict([dask(*worker), dask(*worker)])
    for folder in nodes.values():
        (folder / "hold").touch()
    words = "remote", "smote-tree", "pair", "--no-cache", "--folds", 3
    project.run(*words, "-j1")
    local = {name: row["metrics"] for name, row in project.rows().items()}
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=60)
        run = project.start(*words, "crashing", "--data", "data.csv", "--scheduler", address)

        def fitting():
            return [node for node, folder in nodes.items() if (folder / "fitting").exists()]

        wait_for(lambda: fitting() or run.poll() is not None)
        assert fitting(), run.communicate()[0]
        for node in nodes:
            node.kill()
        dask(*worker)  # it joins an empty cluster, and has yet to be sent the table
        output = run.communicate(timeout=200)[0]
        assert run.returncode == 1, output
        rows = project.rows()
        assert "SIGABRT" in rows.pop("crashing")["error"]
        assert {name: row["metrics"] for name, row in rows.items()} == local
    monkeypatch.setattr("harness.run.cluster.versions", lambda packages: {"scipy": "0.1"})
    assert "scipy is 0.1 here and" in project.run(*words, "--scheduler", address, code=4)


def test_tls_without_certificates_names_the_cause(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tls://127.0.0.1:{server.getsockname()[1]}"
        output = project.run("baseline-lr", "--scheduler", address, code=4)
    assert "must name certificates" in output
