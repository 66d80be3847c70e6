"""Counts the writes that a signal handler without SA_RESTART interrupts. Run it under `opkit exec`."""

import os
import signal

CALLS = 100_000
FOLDER = "interrupts.tmp"


def main() -> None:
    signal.signal(signal.SIGALRM, lambda *_: None)  # Python never asks for SA_RESTART.
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    interrupted = 0
    exists = False
    for _ in range(CALLS):
        try:
            if exists:
                os.rmdir(FOLDER)
            else:
                os.mkdir(FOLDER)
            exists = not exists
        except InterruptedError:
            interrupted += 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    if exists:
        os.rmdir(FOLDER)
    print(f"{interrupted} of {CALLS} calls of mkdir and rmdir failed with EINTR under a timer of 1 kHz")


if __name__ == "__main__":
    main()
