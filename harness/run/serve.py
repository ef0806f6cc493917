"""The inside of a worker process, and of the fork server that starts workers on Linux."""

import faulthandler
import gc
import importlib
import os
import pickle
import signal
import socket
import sys
import traceback
from contextlib import suppress

from harness.run.reaper import kill_tree


def _import_libraries() -> None:
    gc.disable()
    from harness.run.state import preload

    preload("harness.plugins.describe", "harness.steps.assemble", "harness.run.fitting")


def serve() -> None:
    """Answer each message with a `Reply`, until the parent closes the pipe."""
    # The pipes move aside, so that nothing a plugin prints or reads can touch them.
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    _import_libraries()
    from harness.run.state import WorkerState
    from harness.run.tasks import Reply, SetUp

    state = WorkerState()
    while calls.peek(1):
        if isinstance(message := pickle.load(calls), SetUp):
            state.set_up(message)
            reply: Reply[object] = Reply(None)
        else:
            reply = state.carry_out(message)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del message, reply


def fork_workers() -> None:
    """Answer requests until the parent closes the socket or dies, then kill the workers.

    A working folder and an environment, sent with three standard streams, ask for a new worker's
    process ID. A process ID asks for that worker's exit code, which is None while it runs.
    """
    parent = socket.socket(fileno=os.dup(0))
    with suppress(Exception):  # each worker will meet the same error, and report it
        _import_libraries()
    stream, workers = parent.makefile("rwb"), set[int]()
    with suppress(EOFError, OSError):
        while (received := socket.recv_fds(parent, 1, 3))[0]:
            answer: int | None
            if isinstance(request := pickle.load(stream), int):
                ended, status = os.waitpid(request, os.WNOHANG)
                answer = os.waitstatus_to_exitcode(status) if ended else None
                workers.discard(ended)
            elif answer := os.fork():
                workers.add(answer)
            else:
                os.close(parent.detach())
                _become_worker(request[0], request[1], received[1])
            for descriptor in received[1]:
                os.close(descriptor)
            pickle.dump(answer, stream)
            stream.flush()
    for worker in workers:
        kill_tree(worker)
    os._exit(0)


def _become_worker(folder: str, environment: dict[str, str], descriptors: list[int]) -> None:
    """In a new fork, take the state that a new interpreter would have. This never returns."""
    try:
        os.setsid()
        for standard, descriptor in enumerate(descriptors):
            os.dup2(descriptor, standard)
            os.close(descriptor)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.path[0] = folder
        importlib.invalidate_caches()
        serve()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    fork_workers() if sys.argv[1:] == ["--fork"] else serve()
