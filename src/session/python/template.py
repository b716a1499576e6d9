"""Imports a deployment's libraries once, and forks its kernels.

The settings are JSON on standard input. The template writes the tools' descriptions to descriptor 4, and then
says on 3, a packet socket, that it is ready. Each packet back asks for a fork, with two descriptors:

- The gate, a packet socket. The fork greets the supervisor there, which learns its pid that way, and waits
  until it is in its scope. It then gets its order: what it is to be, with its descriptors and namespaces. It
  closes the gate when it has become that, or says there why it could not.
- The lease, a pipe. The fork is not collected before the supervisor has closed that.

So nothing of a session passes through the template, and no session holds a way to it.
"""

from __future__ import annotations

import array
import ctypes
import errno
import fcntl
import json
import os
import resource
import select
import socket
import sys
from typing import Any

from . import forked, kernel, libraries

SUPERVISOR = 3
CATALOG = 4
LARGEST_ORDER = 1 << 18
MOST_DESCRIPTORS = 8

PR_SET_DUMPABLE = 4
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
KEYCTL_JOIN_SESSION_KEYRING = 1
GROUP_VARIABLE = "SIDECARD_GROUP"

# Made once, so that a fork has less to do.
libc = ctypes.CDLL(None, use_errno=True)
setns, capset, prctl, syscall, getenv = libc.setns, libc.capset, libc.prctl, libc.syscall, libc.getenv
syscall.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_char_p]
getenv.restype = ctypes.c_void_p
prctl.argtypes = [ctypes.c_int] + [ctypes.c_ulong] * 4
CAPABILITY_HEADER = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
NO_CAPABILITIES = (ctypes.c_uint32 * 6)()


def receive(channel: socket.socket, size: int) -> tuple[bytes, list[int]]:
    descriptors = array.array("i")
    space = socket.CMSG_SPACE(MOST_DESCRIPTORS * descriptors.itemsize)
    message, ancillary, _, _ = channel.recvmsg(size, space)
    for _, _, data in ancillary:
        descriptors.frombytes(data)
    return message, list(descriptors)


def check(result: int, step: str) -> None:
    if result < 0:
        raise OSError(f"cannot {step}: {os.strerror(ctypes.get_errno())}")


def enter_sandbox(namespaces: list[int], uid: int, keyctl: int) -> None:
    for namespace in namespaces:
        check(setns(namespace, 0), "enter its sandbox")
        os.close(namespace)
    os.setresuid(uid, uid, uid)
    # A user namespace gives all capabilities in it, and no exec follows that would end them.
    check(capset(CAPABILITY_HEADER, NO_CAPABILITIES), "give up its capabilities")
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges")
    check(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "own its files in /proc")
    # Where the call is filtered out, the session cannot use keys either.
    joined = syscall(keyctl, KEYCTL_JOIN_SESSION_KEYRING, None)
    if joined < 0 and ctypes.get_errno() not in (errno.ENOSYS, errno.EPERM):
        check(joined, "take a keyring of its own")


def change_group_mark(mark: bytes) -> None:
    """Without systemd, the supervisor reads it in /proc, which shows the variables that we started with."""
    place = getenv(GROUP_VARIABLE.encode())
    if place and len(ctypes.string_at(place)) == len(mark):
        ctypes.memmove(place, mark, len(mark))


def obey(order: dict[str, Any], descriptors: list[int]) -> None:
    numbers = order["descriptors"]
    if order["uid"] is not None:
        enter_sandbox(descriptors[len(numbers):], order["uid"], order["keyctl"])
    for number, descriptor in zip(numbers, descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(order["directory"])
    change_group_mark(order["environment"].get(GROUP_VARIABLE, "").encode())
    os.environ.clear()
    os.environ.update(order["environment"])


def become_kernel(gate: socket.socket) -> None:
    with gate:
        try:
            os.setsid()
            gate.send(b"!")
            order, descriptors = receive(gate, LARGEST_ORDER)
            obey(json.loads(order), descriptors)
        except Exception as error:
            try:
                gate.send(str(error).encode(errors="replace") or b"?")
            finally:
                os._exit(126)


class Template:
    """Descriptors 0 to 4 stay taken, so that none of a fork's order arrives in a place that it must fill."""

    def __init__(self) -> None:
        self.supervisor = socket.socket(fileno=SUPERVISOR)
        self.poll = select.poll()
        self.poll.register(SUPERVISOR, select.POLLIN)
        self.leases: dict[int, int] = {}  # The pid for each descriptor.
        self.uncollected: list[int] = []
        self.descriptor_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (self.descriptor_limit[1],) * 2)

    def serve(self) -> socket.socket:
        """Returns only in a fork, with its gate."""
        self.supervisor.send(b"!")
        while True:
            for descriptor, _ in self.poll.poll(100 if self.uncollected else None):
                if descriptor != SUPERVISOR:
                    self.end_lease(descriptor)
                elif gate := self.fork():
                    return gate
            self.uncollected = [pid for pid in self.uncollected if os.waitpid(pid, os.WNOHANG)[0] == 0]

    def fork(self) -> socket.socket | None:
        request, descriptors = receive(self.supervisor, 16)
        if not request:
            os._exit(0)
        gate, lease = descriptors
        try:
            pid = os.fork()
        except OSError as error:
            print(f"cannot fork a kernel: {error}", file=sys.stderr)
            os.close(gate)
            os.close(lease)
            return None
        if pid == 0:
            self.leave_to_fork(lease)
            return socket.socket(fileno=gate)
        os.close(gate)
        self.leases[lease] = pid
        self.poll.register(lease, select.POLLIN)
        return None

    def leave_to_fork(self, lease: int) -> None:
        for descriptor in (lease, *self.leases):
            os.close(descriptor)
        os.dup2(CATALOG, self.supervisor.detach())
        resource.setrlimit(resource.RLIMIT_NOFILE, self.descriptor_limit)

    def end_lease(self, lease: int) -> None:
        self.poll.unregister(lease)
        self.uncollected.append(self.leases.pop(lease))
        os.close(lease)


def import_libraries() -> None:
    with open(0, "rb", closefd=False) as source:
        settings = json.load(source)
    for descriptor in (SUPERVISOR, CATALOG):
        fcntl.fcntl(descriptor, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    try:
        loaded = libraries.preload(settings["tools"], settings["tools_directory"], settings["preload"])
    except libraries.LoadError as error:
        sys.exit(" ".join(str(error).split()))  # The supervisor quotes the last line.
    for name, reason in loaded.left_out.items():
        print(f"{name} is left out of the template, so each kernel imports it: {reason}", file=sys.stderr)
    with open(CATALOG, "w", closefd=False) as catalog:
        json.dump(loaded.tools, catalog)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), CATALOG)


def main() -> None:
    import_libraries()
    become_kernel(Template().serve())
    forked.renew()
    kernel.main()
    forked.leave()
