"""Runs a session's code.

Requests arrive on descriptor 3, each as a line with its length and then its bytes: first the settings, then
code. Events leave on descriptor 4. Descriptors 1 and 2 belong to the code alone, and sidecard reads them.
"""

from __future__ import annotations

import ast
import contextlib
import json
import linecache
import os
import signal
import sys
import types

from . import events
from .tools import load_tools
from .tracebacks import print_traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from typing import Any, BinaryIO, Iterator

COROUTINE_FLAG = 0x80  # inspect.CO_COROUTINE, without the import.


def take_descriptor(number: int) -> int:
    """Moves it to where subprocesses do not inherit it."""
    moved = os.dup(number)
    os.close(number)
    return moved


class Kernel:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.outputs = {number: os.dup(number) for number in (1, 2)}
        self.module = sys.modules["__main__"] = types.ModuleType("__main__")
        self.executions = 0
        self.interruptible = False
        self.loop: AbstractEventLoop | None = None

    def interrupt(self, number: int, frame: object) -> None:
        if self.interruptible:
            raise KeyboardInterrupt

    def prepare(self) -> None:
        """Repairs what earlier code may have left unusable."""
        signal.signal(signal.SIGINT, self.interrupt)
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

    def execute(self, code: bytes) -> None:
        self.prepare()
        failure: BaseException | None = None
        try:
            try:
                self.interruptible = True
                events.send("started")
                self.run(code.decode("utf-8-sig"))
            finally:
                self.interruptible = False
        except BaseException as error:
            is_clean_exit = isinstance(error, SystemExit) and error.code in (None, 0)
            failure = None if is_clean_exit else error
        self.restore_outputs()
        if failure is not None:
            with contextlib.suppress(Exception):  # The event names the error, and the variables matter more.
                print_traceback(failure)
        if os.getpid() != self.pid:  # A child of os.fork() that ran to the end of the code.
            os._exit(0 if failure is None else 1)
        events.send("finished", error=None if failure is None else events.summarise(failure))

    def run(self, source: str) -> None:
        self.executions += 1
        name = f"<execution {self.executions}>"
        linecache.cache[name] = (len(source), None, [f"{line}\n" for line in source.split("\n")], name)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        tree: Any = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        # Both parts are compiled first, so that a syntax error in either runs nothing.
        parts = [compile(tree, name, "exec", flags, dont_inherit=True)]
        if last is not None:
            parts.append(compile(ast.Expression(last.value), name, "eval", flags, dont_inherit=True))
        for part in parts:
            value = eval(part, vars(self.module))
            if part.co_flags & COROUTINE_FLAG:
                value = self.wait_for(value)
        sys.displayhook(value)

    def wait_for(self, coroutine: Any) -> Any:
        import asyncio

        if self.loop is None or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            if task.cancel():  # After an interrupt it would resume with the next await.
                self.loop.run_until_complete(asyncio.wait([task]))


def read_requests(channel: BinaryIO) -> Iterator[bytes]:
    for header in channel:
        request = channel.read(int(header))
        if len(request) == int(header):  # A part of the code could mean something else than the whole.
            yield request


def main() -> None:
    """Serves until the requests end. The caller is a new interpreter, or a child of a template."""
    requests = read_requests(open(take_descriptor(3), "rb"))
    events.channel = take_descriptor(4)
    stream: Any
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    settings = json.loads(next(requests))
    sys.path.insert(0, settings["tools_directory"])
    kernel = Kernel()
    try:
        vars(kernel.module).update(load_tools(settings["tools"]))
    except Exception as error:
        print_traceback(error)
        events.send("failed", error=events.summarise(error))
        sys.exit(1)
    kernel.prepare()
    events.send("ready")
    for code in requests:
        kernel.execute(code)
