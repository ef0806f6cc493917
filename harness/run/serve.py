"""The inside of a worker process: take messages, and answer each with a `Reply`."""

import faulthandler
import gc
import os
import pickle
import signal


def main() -> None:
    """Serve until the parent closes the pipe."""
    # The pipes move aside, so that nothing a plugin prints or reads can touch them.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable(all_threads=False)
    gc.disable()
    from harness.run.bench import Bench, preload
    from harness.run.calls import Reply, SetUp

    preload("harness.plugins.describe", "harness.steps.assemble", "harness.run.fitting")
    bench = Bench()
    while calls.peek(1):
        if isinstance(message := pickle.load(calls), SetUp):
            bench.set_up(message)
            reply: Reply[object] = Reply(None)
        else:
            reply = bench.carry_out(message)
        pickle.dump(reply, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del message, reply


if __name__ == "__main__":
    main()
