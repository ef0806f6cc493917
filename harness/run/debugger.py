"""Under --pdb: make calls in this process, unguarded, and open the debugger on a failure."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from harness.description import Failure
from harness.plugins.reads import UNKNOWABLE
from harness.run.bench import Bench
from harness.run.calls import Call, Reply, SetUp, Value
from harness.run.tasks import Describe
from harness.run.worker import Worker


class Debugger:
    """This process cannot be replaced, so code that may alter it comes here only once it fails."""

    def __init__(self, worker: Worker) -> None:
        self.loaded: set[str] = set()
        self._worker, self._bench = worker, Bench()
        self._held, self._spoilt = "", False

    def run(self, call: Call[Value]) -> Reply[Value]:
        if call.alters or isinstance(call.task, Describe):
            reply = self._worker.run(call)
            if not isinstance(reply.value, Failure):
                return reply
        if call.table is not None and call.table.digest != self._held:
            self._bench.set_up(SetUp(call.table))
            self._held = call.table.digest
        with threadpool_limits(1):
            reply = self._bench.carry_out(call.task, debug=True)
        # What is fitted after a patch is never reused.
        reply = replace(reply, reads={UNKNOWABLE: ""}) if self._spoilt else reply
        self._spoilt |= reply.spoilt
        return reply

    def release(self) -> None:
        pass
