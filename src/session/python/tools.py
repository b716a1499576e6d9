"""The functions that a server's `tools` define in each kernel, and the record of their calls."""

from __future__ import annotations

import functools
import importlib
import time
import types

from .events import MESSAGE_CHARACTERS, send, shorten, summarise
from .snapshot import Snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator


class RecordedCall:
    """Reports one call of a tool, however it ends."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self.name = name
        self.arguments = Snapshot().of_dict(arguments)
        self.result: object = {}

    def __enter__(self) -> RecordedCall:
        self.timestamp = time.time()
        self.began = time.perf_counter()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        elapsed = time.perf_counter() - self.began
        send(
            "tool_call",
            tool_name=self.name,
            args=self.arguments,
            result=Snapshot().of_dict(self.result),
            duration_ms=round(elapsed * 1000, 3),
            error=None if error is None else summarise(error),
            timestamp=self.timestamp,
        )


def make_tool(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    import inspect

    try:
        signature = inspect.signature(function)
    except ValueError:  # Some functions of C extensions have none.
        signature = inspect.signature(lambda *args, **kwargs: None)

    def record(args: tuple[Any, ...], kwargs: dict[str, Any]) -> RecordedCall:
        try:
            return RecordedCall(name, dict(signature.bind(*args, **kwargs).arguments))
        except TypeError:  # The call itself is about to say what is wrong.
            return RecordedCall(name, {"args": args, "kwargs": kwargs})

    def plain(*args: Any, **kwargs: Any) -> Any:
        with record(args, kwargs) as call:
            call.result = function(*args, **kwargs)
        return call.result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with record(args, kwargs) as call:
            call.result = await function(*args, **kwargs)
        return call.result

    is_async = inspect.iscoroutinefunction(function)
    tool: Callable[..., Any] = awaited if is_async else plain
    functools.update_wrapper(tool, function)
    tool.__module__, tool.__qualname__ = "__main__", name  # Where pickle finds it, for multiprocessing.
    send(
        "tool",
        signature=shorten(f"{'async ' if is_async else ''}{name}{signature}", MESSAGE_CHARACTERS),
        summary=shorten((inspect.getdoc(function) or "").split("\n\n")[0], MESSAGE_CHARACTERS),
    )
    return tool


def public_functions(module: types.ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    exported = getattr(module, "__all__", None)
    for name in list(vars(module)) if exported is None else exported:
        value = getattr(module, name)
        if not callable(value) or isinstance(value, type):
            continue
        is_own = f"{getattr(value, '__module__', '')}.".startswith(f"{module.__name__}.")
        if exported is not None or (is_own and hasattr(value, "__name__") and not name.startswith("_")):
            yield name, value


def load_tools(modules: list[str]) -> dict[str, Callable[..., Any]]:
    found: dict[str, tuple[str, Callable[..., Any]]] = {}
    for module in modules:
        for name, function in public_functions(importlib.import_module(module)):
            owner, first = found.setdefault(name, (module, function))
            if first is not function:
                raise ImportError(f"{owner} and {module} both have a tool named {name}; rename one")
    return {name: make_tool(name, function) for name, (_, function) in found.items()}
