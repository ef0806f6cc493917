"""The data is held once, and fits that would not fit side by side take turns."""

import math
import pickle
import time
from types import SimpleNamespace

import pandas as pd
from helpers import make_frame

import harness
from harness import machine
from harness.description import StrategyDescription
from harness.options import WorkerOptions
from harness.plugins.spec import StrategySpec
from harness.run import runner, state
from harness.run.jobs import Job
from harness.run.pool import Pool, Slot, next_job
from harness.run.protocol import Reply


def test_a_mapped_table_is_sent_by_name_and_gives_the_same_scores(monkeypatch):
    frame = make_frame(4000, 200).assign(
        shop=["x", "y"] * 2000, flag=[True, False, None, True] * 1000
    )
    plain = harness.evaluate(frame, strategies="undersample-lr", no_cache=True, jobs=1)
    monkeypatch.setattr(state, "MAPPED_FROM_BYTES", 0)
    monkeypatch.setattr(runner, "MAX_SCORES_IN_MEMORY", 0)
    mapped = harness.evaluate(frame, strategies="undersample-lr", jobs=1)
    pd.testing.assert_frame_equal(mapped.scores, plain.scores, check_exact=True)
    shared = state.SharedTable("", mapped.data.X)
    shared.memory_map()
    sent = pickle.dumps(shared)
    assert len(sent) < 5000
    pd.testing.assert_frame_equal(pickle.loads(sent).frame, plain.data.X)
    shared.close()


def test_a_fit_that_would_not_fit_beside_the_others_waits(monkeypatch):
    running, seen = [], set()

    def run(memory):
        running.append(memory)
        time.sleep(0.05)
        seen.add(tuple(sorted(running)))
        running.remove(memory)
        return Reply(None)

    spec, pool = StrategySpec(StrategyDescription("x"), ""), Pool(WorkerOptions())
    executors = [
        SimpleNamespace(preloaded=set(), run=run, release_memory=lambda: None) for _ in range(2)
    ]
    monkeypatch.setattr(pool, "_executors", lambda jobs: executors)
    monkeypatch.setattr(machine, "total_memory", lambda: 200)
    monkeypatch.setattr(machine, "available_memory", lambda: 200)
    sizes = [70, 70, 30, 500]
    jobs = [
        Job(spec, "fold", n, str(n), "", 1, size, lambda size=size: size)
        for n, size in enumerate(sizes)
    ]
    try:
        assert len(list(pool.run(jobs, 0))) == 4
    finally:
        pool.close()
    assert {each for each in seen if len(each) > 1} == {(30, 70)}


def test_no_worker_imports_tensorflow_for_the_last_fits_once_another_has_it():
    spec = StrategySpec(StrategyDescription("mlp"), "", packages=frozenset({"keras"}))
    job = Job(spec, "fold", 0, "", "", 1, 0, lambda: None)
    first, second = slots = [Slot(SimpleNamespace(preloaded=set())) for _ in range(2)]
    first.last, first.busy, first.started = job, True, math.inf
    assert next_job([job], second, slots) is job  # the first has only begun its import
    first.executor.preloaded.add(spec.slow_import)
    assert (next_job([job], first, slots), next_job([job], second, slots)) == (job, None)
    first.started = -math.inf  # its fit is taking far longer than was estimated
    assert next_job([job], second, slots) is job
