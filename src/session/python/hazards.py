"""Finds what an import has left in this process that its forks would lose, or would share."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import tempfile
import time
from typing import Any

from .interrupts import has_children

SESSION_VARIABLES = ("AGORA_OUTPUT_DIR", "SIDECARD_SESSION", "SIDECARD_CALLER")
STATELESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
OPTIONAL_THREADS = ("jemalloc_bg_thd",)  # pyarrow's allocator, which does without it after a fork.


def open_descriptors() -> dict[int, str]:
    targets = {}
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # The listing's own.
            targets[int(name)] = os.readlink(f"/proc/self/fd/{name}")
    return targets


def is_file_being_read(descriptor: int) -> bool:
    is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    return is_read_only and stat.S_ISREG(os.fstat(descriptor).st_mode)


def shared_memory() -> set[str]:
    with open("/proc/self/maps") as maps:
        return {line for line in maps if line.split()[1] in ("rw-s", "rwxs")}


def other_threads() -> list[str]:
    names = []
    for task in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{task}/comm") as comm:
            names.append(comm.read().strip())
    return [name for name in names if name not in OPTIONAL_THREADS]


def fork_trouble() -> str | None:
    """Forks once. A pool that expects forks, as OpenBLAS's does, ends its threads then."""
    child = os.fork()
    if child == 0:
        os._exit(len(os.listdir("/proc/self/task")) > 1)
    if os.waitpid(child, 0)[1] != 0:
        return "starts a thread in each fork, or crashes there"
    deadline = time.monotonic() + 0.2  # A thread is listed for a moment after it was joined.
    while other_threads():
        if time.monotonic() > deadline:
            return "starts a thread"
        time.sleep(0.002)
    return None


class Watch:
    """Only for a process that is thrown away: it changes os.environ to see what is read."""

    def __init__(self) -> None:
        self.temporary_folder = tempfile.gettempdir()
        self.descriptors = open_descriptors()
        self.memory = shared_memory()
        self.read_variables: list[str] = []
        environment: Any = type(os.environ)
        look_up = environment.__getitem__

        def look_up_and_record(variables: object, name: str) -> object:
            if name in SESSION_VARIABLES:
                self.read_variables.append(name)
            return look_up(variables, name)

        environment.__getitem__ = look_up_and_record

    def hazard(self) -> str | None:
        """Completes "importing it ..."."""
        for descriptor, target in open_descriptors().items():
            is_new = self.descriptors.get(descriptor) != target
            if is_new and target not in STATELESS_DEVICES and not is_file_being_read(descriptor):
                return f"leaves {target} open"
        if shared_memory() - self.memory:
            return "maps shared memory"
        if os.listdir(self.temporary_folder):
            return "leaves a temporary file"
        if has_children():
            return "starts a process"
        if self.read_variables:
            return f"reads {self.read_variables[0]}"
        return fork_trouble()
