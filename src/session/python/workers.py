"""Brings the kernel's own code, and its channel for events, to a worker that was not forked from it.

Such a worker, as joblib and multiprocessing start them, inherits no descriptor and cannot import this
package. So a pickle that needs the package carries it, with the path of a socket that hands out the channel.
"""

from __future__ import annotations

import array
import atexit
import contextlib
import functools
import os
import shutil
import socket
import tempfile
import threading
import zlib
from typing import Any, Iterator

from . import PACKAGE, SOURCES, events, helpers

CARRIED = "by_value events figures helpers images pretty rendering snapshot tools workers".split()

# Gives the attribute `name` of the module `module`.
ARRIVAL = f"""[
    {PACKAGE!r} in __import__('sys').modules or exec(
        "bundle = __import__('zlib').decompress(packed).decode(); exec(bundle.partition('\\\\f')[0]); "
        "install(bundle); __import__('{PACKAGE}.workers').workers.join(folder)",
        {{'packed': packed, 'folder': folder}}),
    getattr(__import__('importlib').import_module(module), name)][1]"""

lock = threading.Lock()
socket_folder = ""


class Portable:
    """A function or class of this package, in a form that any Python can unpickle."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __call__(self, *args: object) -> object:
        return self.target(*args)

    def __reduce__(self) -> tuple[object, ...]:
        where = {"module": self.target.__module__, "name": self.target.__name__}
        return eval, (ARRIVAL, {"packed": packed_bundle(), "folder": offer_channel(), **where})


@functools.lru_cache(maxsize=None)
def packed_bundle() -> bytes:
    modules = [f"{name}\n{SOURCES[name]}" for name in CARRIED]
    return zlib.compress("\f".join([SOURCES["__init__"], *modules]).encode())


@contextlib.contextmanager
def socket_address(folder: str) -> Iterator[str]:
    """By way of a descriptor, since the folder's path may be too long for an address."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/events"
    finally:
        os.close(descriptor)


def hand_out_channel(listener: socket.socket) -> None:
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [events.channel]))
    while True:
        with listener.accept()[0] as worker, contextlib.suppress(OSError):
            worker.sendmsg([b"."], [rights])


def offer_channel() -> str:
    """Returns the socket's folder, which only this session's user can enter."""
    global socket_folder
    with lock:
        if not socket_folder:
            folder = tempfile.mkdtemp(prefix="sidecard-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            listener = socket.socket(socket.AF_UNIX)
            listener.settimeout(None)
            with socket_address(folder) as address:
                listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            threading.Thread(target=hand_out_channel, args=[listener], daemon=True).start()
            socket_folder = folder
    return socket_folder


def join(folder: str) -> None:
    """Runs once in each worker."""
    global socket_folder
    socket_folder = folder
    helpers.define()
    try:
        with socket.socket(socket.AF_UNIX) as kernel, socket_address(folder) as address:
            kernel.connect(address)
            _, [(_, _, rights)], _, _ = kernel.recvmsg(1, socket.CMSG_SPACE(4), socket.MSG_CMSG_CLOEXEC)
            events.channel = array.array("i", rights)[0]
    except OSError as error:  # The pickle has travelled to another host, or outlived its session.
        events.note(f"This process cannot reach the session, so its calls are not recorded: {error.strerror}")
