"""Real processes on loopback ports."""

import socket
import subprocess
import sys
import time

REMEM = [sys.executable, "-m", "remem_cli"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, timeout_s=60, what="the condition"):
    """The first true result of `check`. The timeout guards against a hang; it measures nothing."""
    started = time.monotonic()
    while not (result := check()):
        waited_s = time.monotonic() - started
        assert waited_s < timeout_s, f"gave up waiting for {what}"
        time.sleep(min(0.05 + waited_s / 50, 1))
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def remem(*arguments, **options):
    """Run the command to its end."""
    return subprocess.run([*REMEM, *map(str, arguments)], capture_output=True, text=True, **options)


class RedisServer:
    """Keeps nothing on disk, so stopping it loses every stream."""

    def __init__(self, executable, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self._command = [executable, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self._folder = folder
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self._folder, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port), what="Redis")

    def stop(self):
        self.process.kill()
        self.process.wait()
