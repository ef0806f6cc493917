"""Under --pdb: make calls in this process, unguarded, and open the debugger on a failure."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from harness.description import Failure
from harness.plugins.reads import UNKNOWABLE
from harness.run.state import WorkerState
from harness.run.tasks import Call, Describe, Reply, SetUp, Value
from harness.run.worker import Worker


class Debugger:
    """This process cannot be replaced, so code that may alter it comes here only once it fails."""

    def __init__(self, worker: Worker) -> None:
        self.loaded: set[str] = set()
        self._worker, self._state = worker, WorkerState()
        self._held, self._needs_restart = "", False

    def run(self, call: Call[Value]) -> Reply[Value]:
        if call.alters or isinstance(call.task, Describe):
            reply = self._worker.run(call)
            if not isinstance(reply.value, Failure):
                return reply
        if call.table is not None and call.table.digest != self._held:
            self._state.set_up(SetUp(call.table))
            self._held = call.table.digest
        with threadpool_limits(1):
            reply = self._state.carry_out(call.task, debug=True)
        # What is fitted after a patch is never reused.
        reply = replace(reply, reads={UNKNOWABLE: ""}) if self._needs_restart else reply
        self._needs_restart |= reply.needs_restart
        return reply

    def release(self) -> None:
        pass
