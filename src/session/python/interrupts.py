"""An interrupt stops the running code and the processes that it started, but none that earlier code did."""

from __future__ import annotations

import contextlib
import os
import signal


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def descendants(pid: int, candidates: set[int]) -> list[int]:
    """Those of the candidates that descend from the process through candidates alone."""
    children: dict[int, list[int]] = {}
    for candidate in candidates:
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{candidate}/stat", "rb") as stat:
            children.setdefault(int(stat.read().rpartition(b")")[2].split()[1]), []).append(candidate)
    family = [pid]
    for member in family:
        family += children.pop(member, [])
    return family[1:]


def system(command: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> int:
    """Runs the command in a shell, and returns its wait status."""
    arguments = [b"sh", b"-c", os.fsencode(command)]
    return os.waitpid(os.posix_spawn("/bin/sh", arguments, os.environ, setsigdef=[signal.SIGPIPE]), 0)[1]


class Terminated(SystemExit):
    """An idle kernel got SIGTERM. It exits in order, so that its open files are written."""


class Interrupts:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.is_allowed = False
        self.older_pids: set[int] = set()
        os.system = system  # C's system() ignores SIGINT while it waits.
        signal.signal(signal.SIGTERM, self.terminate)
        os.register_at_fork(after_in_child=self.leave_sigterm_to_worker)

    def leave_sigterm_to_worker(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self.terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def terminate(self, number: int, frame: object) -> None:
        if not self.is_allowed:
            signal.signal(number, signal.SIG_IGN)  # A second one is not to cut the exit short.
            raise Terminated(128 + number)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def catch(self) -> None:
        signal.signal(signal.SIGINT, self.handle)

    def allow(self) -> None:
        self.older_pids = all_pids() if has_children() else set()
        self.is_allowed = True

    def handle(self, number: int, frame: object) -> None:
        if not self.is_allowed:
            return
        if os.getpid() == self.pid:
            for pid in descendants(self.pid, all_pids() - self.older_pids):
                with contextlib.suppress(OSError):
                    if os.getpgid(pid) == os.getpgrp():  # As Ctrl-C does, this spares a detached one.
                        os.kill(pid, signal.SIGINT)
        raise KeyboardInterrupt
