"""What a cluster's client and a node say to each other, with both in this process and no Dask."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from harness.errors import UsageError
from harness.run.precompute import ComputeArray
from harness.run.protocol import Reply
from harness.run.state import SharedTable

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("harness.run.cluster")


def task(digest="first"):
    table = SharedTable(digest, pd.DataFrame({digest: [1.0]}))
    return ComputeArray(function=np.ones, arguments=(1,), table=table)


@pytest.fixture
def connect(monkeypatch):
    """A function that starts a run on one node, whose workers reply with their table's columns."""

    def submit(function, given, **_):
        value = function(given)
        return SimpleNamespace(exception=lambda timeout: None, result=lambda: value)

    def worker(memory):
        return Mock(run=lambda task: Reply(list(task.table.frame)))

    client = Mock(nthreads=lambda: {"node": 4}, submit=submit, run=submit)
    node = SimpleNamespace(address="node", state=SimpleNamespace(nthreads=4))
    monkeypatch.setattr(distributed, "Client", lambda *_, **__: client)
    monkeypatch.setattr(distributed, "get_worker", lambda: node)
    for name, value in {"Worker": worker, "_tables": {}, "_workers": {}}.items():
        monkeypatch.setattr(cluster, name, value)
    return lambda: cluster.Cluster("unused", None)


def test_threads_that_all_lack_the_table_are_sent_one_copy(connect, monkeypatch):
    run, all_asked, sent = connect(), threading.Barrier(4, timeout=30), []
    send, make = run._send_table, cluster.SharedTable

    def send_once_all_have_asked(*given):
        all_asked.wait()
        send(*given)

    monkeypatch.setattr(run, "_send_table", send_once_all_have_asked)
    monkeypatch.setattr(cluster, "SharedTable", lambda *given: sent.append(1) or make(*given))
    with ThreadPoolExecutor(4) as threads:
        for number, name in enumerate(("first", "second"), 1):
            assert [each.value for each in threads.map(run.run, [task(name)] * 4)] == [[name]] * 4
            assert len(sent) == number


def test_a_task_whose_input_is_always_lost_fails_in_the_end(connect):
    run = connect()
    run._client.submit = Mock(side_effect=[CancelledError] * cluster.MAX_KILLS)
    assert "Every Dask worker that tried it died" in run.run(task()).value.message


def test_runs_that_were_killed_leave_no_worker_and_few_tables(connect):
    runs, workers = [connect() for _ in range(cluster.MAX_TABLES + 2)], []
    for run in runs:
        run.run(task())
        workers += (worker for _, worker in cluster._workers.values())
    assert [worker.close.called for worker in workers] == [True] * (len(runs) - 1) + [False]
    assert len(cluster._tables) == cluster.MAX_TABLES
    assert runs[0].run(task()).value == ["first"]  # it was only slow, and sends its table again
    runs[0].close()
    assert [worker.close.called for _, worker in cluster._workers.values()] == [True]
    assert len(cluster._tables) == cluster.MAX_TABLES - 1


def test_a_node_with_another_keras_backend_is_refused_only_for_keras(connect, monkeypatch):
    run = connect()

    def on_other_backend(function, given, **_):
        with monkeypatch.context() as node:
            node.setenv("KERAS_BACKEND", "jax")
            return {"node": function(given)}

    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    run._client.run = on_other_backend
    run.check_workers({"sklearn"})
    with pytest.raises(UsageError, match=r"Keras's setup is .*tensorflow.* here and .*jax"):
        run.check_workers({"keras"})
