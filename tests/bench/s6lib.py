"""Tuned s6, the fastest peer that gates on an HTTP check: it polls every 5 ms and forks nothing."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchlib import FAKE_SIDECAR, PATIENCE_S, wait_until

RUN = """#!/usr/lib/execline/bin/execlineb -P
s6-notifyoncheck -s 1 -n 1 {sidecar} --port {port} {flags}
"""

# `read -t` on a pipe that nobody writes to is a sleep without a fork.
CHECK = r"""#!/bin/bash
exec 2>/dev/null 4<>{pause}
until {{ printf 'GET /health HTTP/1.0\r\n\r\n' >&5; read -r _ status _ <&5; }} 5<>/dev/tcp/127.0.0.1/{port} &&
  [[ $status == 200 ]]; do
  read -r -t 0.005 -u 4
done
exit 0
"""


@dataclass
class Services:
    folders: list[str]
    scanner_pid: int

    def switch_ms(self, wait: str, command: str) -> float:
        """Sends every service an s6-svc command, and waits for the state that s6-svwait calls `wait`."""
        block = [*(" " + folder for folder in self.folders), ""]  # A list, as execline passes one.
        listen = ["s6-svlisten", "-t", "60000", wait, "-a", *block, "echo"]
        with subprocess.Popen(listen, stdout=subprocess.PIPE) as listener:
            assert listener.stdout is not None
            listener.stdout.readline()
            start = time.perf_counter()
            for folder in self.folders:
                Path(folder, "supervise/control").write_text(command)
            if listener.wait() != 0:
                raise TimeoutError("s6 did not get there")
        return (time.perf_counter() - start) * 1000

    def start_ms(self) -> float:
        return self.switch_ms("-U", "u")

    def stop_ms(self) -> float:
        return self.switch_ms("-d", "d")


def write_service(folder: Path, port: int, flags: Sequence[str]) -> None:
    (folder / "data").mkdir(parents=True)
    (folder / "down").touch()
    (folder / "notification-fd").write_text("3\n")
    os.mkfifo(folder / "data/pause")
    scripts = {
        "run": RUN.format(sidecar=FAKE_SIDECAR, port=port, flags=shlex.join(flags)),
        "data/check": CHECK.format(pause=folder / "data/pause", port=port),
    }
    for name, text in scripts.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


@contextlib.contextmanager
def services(flags_by_port: Mapping[int, Sequence[str]]) -> Iterator[Services]:
    """s6-svscan, already running, with a fake sidecar for each port that is not started yet."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as root:
        folders = [f"{root}/{port}" for port in flags_by_port]
        for folder, (port, flags) in zip(folders, flags_by_port.items()):
            write_service(Path(folder), port, flags)
        scanner = subprocess.Popen(["s6-svscan", root])
        try:
            wait_until(lambda: all(Path(folder, "supervise/status").exists() for folder in folders))
            yield Services(folders, scanner.pid)
        finally:
            scanner.terminate()
            scanner.wait(PATIENCE_S)
