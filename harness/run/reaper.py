"""Kills a worker when its parent has gone, even by `kill -9`.

It is a process of its own because a worker stuck in C code cannot run a thread. It waits for the
end of its standard input, whose other side only the parent holds.
"""

import os
import signal
import sys
from contextlib import suppress


def kill_tree(pid: int) -> None:
    """Kill a process with its descendants and its process group."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # what a crashed worker left is no longer its child


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdin.buffer.read()
    kill_tree(int(sys.argv[1]))
