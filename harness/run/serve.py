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

from harness._compat import exit_now, on_large_stack
from harness.machine import kill_tree
from harness.plugins.spec import DEFAULT_NETWORK
from harness.run.protocol import Reply, SetUp

# What tasks import as they run.
LIBRARIES = (
    *("harness.run.tasks", "harness.plugins.describe"),
    *("harness.steps.assemble", "harness.steps.predict"),
)

EAGER_KERAS = "keras.src.optimizers"


def _preload(*modules: str) -> None:
    """Import with the garbage collector off: what a library builds as it loads is never garbage."""
    gc.disable()
    # TensorFlow imports Keras if it can, and that Matplotlib. The default network needs neither.
    if hidden := DEFAULT_NETWORK in modules and EAGER_KERAS not in sys.modules:
        sys.modules[EAGER_KERAS] = None  # type: ignore[assignment]
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        if hidden:
            del sys.modules[EAGER_KERAS]
        gc.freeze()
        gc.enable()


def serve() -> None:
    """Answer each message with a `Reply`, until the parent closes the pipe."""
    # The pipes move aside, so that nothing a plugin prints or reads can touch them.
    messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    _preload(*LIBRARIES)
    from harness.run.state import WorkerState

    sys.path.insert(0, os.getcwd())
    state = WorkerState()
    while messages.peek(1):
        if isinstance(message := pickle.load(messages), SetUp):
            if message.table is not None:
                state.set_table(message.table)
            if message.preload:
                with suppress(Exception):  # the fit will meet the same error, and report it
                    _preload(message.preload)
            reply: Reply[object] = Reply(None)
        else:
            reply = message.execute(state)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del message, reply


def fork_workers() -> None:
    """Answer requests until the parent closes the socket or dies, then kill the workers.

    A working folder and an environment, sent with three standard streams, ask for a new worker's
    process ID. A process ID asks for that worker's exit code, which is None while it runs.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, exit codes are lost
    parent = socket.socket(fileno=os.dup(0))
    with suppress(Exception):  # each worker will meet the same error, and report it
        _preload(*LIBRARIES)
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
    exit_now(0)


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
        importlib.invalidate_caches()
        serve()
    except BaseException:
        traceback.print_exc()
        exit_now(1)
    exit_now(0)


def watch(pid: int) -> None:
    """Kill a worker that has no fork server when the parent has gone, even by `kill -9`.

    This takes a process of its own, as a worker stuck in C code cannot run a thread. Only the
    parent holds the other end of its standard input.
    """
    sys.stdin.buffer.read()
    kill_tree(pid)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    match sys.argv[1:]:
        case ["--fork"]:
            on_large_stack(fork_workers)
        case ["--watch", worker]:
            watch(int(worker))
        case _:
            on_large_stack(serve)
