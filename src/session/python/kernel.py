"""Serves a session's requests.

Requests arrive on descriptor 3, each as a line with its length and then its bytes: first the settings, then
code after a line of options for workbench.py, which may be empty.

Events leave on descriptor 4. Descriptors 1 and 2 belong to the code alone, and sidecard reads them.
"""

from __future__ import annotations

import builtins
import contextlib
import json
import os
import sys
import types

from . import adapters, cells, events, helpers, workbench
from .interrupts import Interrupts, Terminated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator


def take_descriptor(number: int) -> int:
    """Moves it to where subprocesses do not inherit it."""
    moved = os.dup(number)
    os.close(number)
    return moved


def report(error: BaseException) -> None:
    with contextlib.suppress(Exception):  # The event names the error, and the variables matter more.
        from .tracebacks import print_traceback

        print_traceback(error)


class Kernel:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.outputs = {number: os.dup(number) for number in (1, 2)}
        self.module = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(self.module)["__builtins__"] = builtins
        self.interrupts = Interrupts()
        self.tools: dict[str, Any] = {}

    def define_tools(self, modules: list[str]) -> None:
        from .tools import load_tools

        for tool in load_tools(modules):
            vars(self.module)[tool.name] = self.tools[tool.name] = tool.as_function()
            helpers.catalogue.append(tool.describe())

    def prepare(self) -> None:
        """Repairs what earlier code may have left unusable."""
        self.interrupts.catch()
        for number, name in ((1, "stdout"), (2, "stderr")):
            if getattr(getattr(sys, name, None), "closed", False):
                setattr(sys, name, open(number, "w", 1, "utf-8", "backslashreplace", closefd=False))

    def restore_outputs(self) -> None:
        """Code that silences a library, or a subprocess that was killed, may not get to undo its changes."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # The code replaced it with something of its own.
                stream.flush()
        for number, original in self.outputs.items():
            os.dup2(original, number)
            os.set_blocking(number, True)  # Or print() silently drops what the pipe has no room for.

    def run(self, request: bytes) -> None:
        options, _, encoded = request.partition(b"\n")
        code = encoded.decode("utf-8-sig")
        if not options:
            return cells.run(code, vars(self.module))
        workbench.run(code, {**json.loads(options), "pid": self.pid}, vars(self.module), self.tools)

    def execute(self, request: bytes) -> None:
        self.prepare()
        failure: BaseException | None = None
        try:
            try:
                self.interrupts.allow()
                events.send("started")
                self.run(request)
            finally:
                self.interrupts.is_allowed = False
        except BaseException as error:
            is_clean_exit = isinstance(error, SystemExit) and error.code in (None, 0)
            failure = None if is_clean_exit else error
        self.restore_outputs()
        if failure is not None:
            report(failure)
        if os.getpid() != self.pid:  # A child of os.fork() that ran to the end of the code.
            os._exit(0 if failure is None else 1)
        events.send("finished", error=None if failure is None else events.summarise(failure))


def read_requests(descriptor: int) -> Iterator[bytes]:
    """Unbuffered, so that the descriptor is readable whenever a request waits."""
    channel = open(descriptor, "rb", buffering=0)
    while header := channel.readline():
        request = bytearray()
        while len(request) < int(header):
            part = channel.read(int(header) - len(request))
            if not part:  # A part of the code could mean something else than the whole.
                return
            request += part
        yield bytes(request)
        if "asyncio" in sys.modules and cells.sources:
            from .event_loop import run_until_readable

            run_until_readable(descriptor)


def until_terminated(requests: Iterator[bytes]) -> Iterator[bytes]:
    with contextlib.suppress(Terminated):
        yield from requests


def main() -> None:
    """Serves until the requests end. The caller is a new interpreter, or a child of a template."""
    requests = until_terminated(read_requests(take_descriptor(3)))
    events.channel = take_descriptor(4)
    stream: Any
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    os.environ["PYTHONUNBUFFERED"] = "1"  # A pool kills its workers, and what they printed would be lost.
    settings = json.loads(next(requests))
    sys.path.insert(0, settings["tools_directory"])
    kernel = Kernel()
    helpers.define()
    workbench.folder = os.environ["AGORA_OUTPUT_DIR"]
    adapters.install()
    try:
        if settings["tools"]:
            kernel.define_tools(settings["tools"])
    except Exception as error:
        report(error)
        events.send("failed", error=events.summarise(error))
        sys.exit(1)
    kernel.prepare()
    events.send("ready")
    for request in requests:
        kernel.execute(request)
