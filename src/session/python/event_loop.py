"""The kernel's asyncio loop. It runs during code that awaits, and between executions.

A notebook's loop runs all the time, so asyncio.run() fails there. Here that works, and so does a task that
code without an `await` creates.
"""

from __future__ import annotations

import asyncio
import functools
import os
import sys
import threading

from .interrupts import Terminated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Coroutine

own_loop: asyncio.AbstractEventLoop | None = None


def make_current() -> asyncio.AbstractEventLoop:
    global own_loop
    if own_loop is None or own_loop.is_closed():
        own_loop = asyncio.new_event_loop()
    asyncio.set_event_loop(own_loop)
    return own_loop


def adapt_asyncio(module: Any) -> None:
    create_task, get_running_loop = module.create_task, module.get_running_loop
    pid = os.getpid()

    def is_outside_any_loop() -> bool:
        in_kernel = os.getpid() == pid and threading.current_thread() is threading.main_thread()
        return in_kernel and module._get_running_loop() is None

    @functools.wraps(create_task)
    def create_task_anywhere(coro: Any, **options: Any) -> Any:
        return (make_current().create_task if is_outside_any_loop() else create_task)(coro, **options)

    @functools.wraps(get_running_loop)
    def get_loop_of_session() -> Any:
        # A library asks this to learn whether it may call asyncio.run(), and gets the true answer.
        if sys._getframe(1).f_globals.get("__name__") == "__main__" and is_outside_any_loop():
            return make_current()
        return get_running_loop()

    module.create_task, module.get_running_loop = create_task_anywhere, get_loop_of_session
    if is_outside_any_loop():
        make_current()


async def outcome_of(coroutine: Coroutine[Any, Any, object]) -> tuple[object, BaseException | None]:
    try:
        return await coroutine, None
    except BaseException as error:  # Raised outside the loop, its traceback has none of asyncio's frames.
        return None, error


def wait_for(coroutine: Coroutine[Any, Any, object]) -> object:
    loop = make_current()
    task = loop.create_task(outcome_of(coroutine))
    try:
        value, error = loop.run_until_complete(task)
    finally:
        if task.cancel():  # After an interrupt it would resume with the next await.
            loop.run_until_complete(asyncio.wait([task]))
    if error is not None:
        raise error
    return value


def run_until_readable(descriptor: int) -> None:
    loop = make_current()
    if loop.is_running():  # The code gave it to a thread.
        return
    readable = loop.create_future()
    loop.add_reader(descriptor, lambda: None if readable.done() else readable.set_result(None))
    while not readable.done():
        try:
            loop.run_until_complete(readable)
        except Terminated:
            raise
        except (RuntimeError, SystemExit, KeyboardInterrupt):  # A task stopped the loop.
            continue
    loop.remove_reader(descriptor)
