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


class Tool:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        import inspect

        self.name = name
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.summary = (inspect.getdoc(function) or "").split("\n\n")[0]
        try:
            self.signature = inspect.signature(function)
        except ValueError:  # Some functions of C extensions have none.
            self.signature = inspect.signature(lambda *args, **kwargs: None)

    def __reduce__(self) -> tuple[object, ...]:
        from .workers import Portable

        return Portable(Tool), (self.name, self.function)

    def describe(self) -> dict[str, str]:
        signature = f"{'async ' if self.is_async else ''}{self.name}{self.signature}"
        return {
            "signature": shorten(signature, MESSAGE_CHARACTERS),
            "summary": shorten(self.summary, MESSAGE_CHARACTERS),
        }

    def record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> RecordedCall:
        try:
            return RecordedCall(self.name, dict(self.signature.bind(*args, **kwargs).arguments))
        except TypeError:  # The call itself is about to say what is wrong.
            return RecordedCall(self.name, {"args": args, "kwargs": kwargs})

    def as_function(self) -> Callable[..., Any]:
        """It uses no global, so a pickler that copies it for a worker needs only __reduce__()."""

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self.record(args, kwargs) as call:
                call.result = self.function(*args, **kwargs)
            return call.result

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self.record(args, kwargs) as call:
                call.result = await self.function(*args, **kwargs)
            return call.result

        wrapper: Callable[..., Any] = awaited if self.is_async else plain
        functools.update_wrapper(wrapper, self.function)
        wrapper.__module__, wrapper.__qualname__ = "__main__", self.name  # Where pickle finds it.
        return wrapper


def public_functions(module: types.ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    exported = getattr(module, "__all__", None)
    for name in list(vars(module)) if exported is None else exported:
        value = getattr(module, name)
        if not callable(value) or isinstance(value, type):
            continue
        is_own = f"{getattr(value, '__module__', '')}.".startswith(f"{module.__name__}.")
        if exported is not None or (is_own and hasattr(value, "__name__") and not name.startswith("_")):
            yield name, value


def load_tools(modules: list[str]) -> list[Tool]:
    found: dict[str, tuple[str, Callable[..., Any]]] = {}
    for module in modules:
        for name, function in public_functions(importlib.import_module(module)):
            owner, first = found.setdefault(name, (module, function))
            if first is not function:
                raise ImportError(f"{owner} and {module} both have a tool named {name}; rename one")
    return [Tool(name, function) for name, (_, function) in found.items()]
