import gc
import signal
import sys

from harness._compat import on_large_stack
from harness.cli import main

if __name__ == "__main__":
    # This process makes little garbage, and looking for it takes a tenth of a short run.
    gc.set_threshold(1_000_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    code = on_large_stack(main)
    gc.freeze()
    sys.exit(code)
