"""Work for child processes. It imports little, so that they start quickly."""

import os
import signal
import time


def killed(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def hoard(megabytes):
    kept = b"x" * megabytes * 10**6
    time.sleep(60)
    return len(kept)


def count_to(total, report):
    for done in range(total):
        print("noise")
        report("Counting", done + 1, total)
    return total


def fork_and_exit(file):
    if pid := os.fork():
        file.write_text(str(pid))
        os._exit(3)
    time.sleep(60)


class Tally:
    total = 0

    def __call__(self, number):
        self.total += number
        return self.total
