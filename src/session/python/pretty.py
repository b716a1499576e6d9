"""A value's text as IPython words it, but without its line breaks, which cost an agent tokens."""

from __future__ import annotations

import collections
import contextlib
import itertools
from types import BuiltinFunctionType, FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Iterator

BRACKETS: dict[type, str] = {list: "[{}]", tuple: "({})", set: "{{{}}}", frozenset: "frozenset({{{}}})"}
PLAIN = {int, float, str, bool, bytes, type(None)}


class Printer:
    """What an object's _repr_pretty_() writes to."""

    def __init__(self, value: object) -> None:
        self.outer = (id(value),)
        self.parts: list[str] = []

    def text(self, text: str) -> None:
        self.parts.append(text)

    def breakable(self, separator: str = " ") -> None:
        self.text(separator)

    def pretty(self, value: object) -> None:
        self.text(pretty(value, self.outer))

    @contextlib.contextmanager
    def group(self, indent: int = 0, open: str = "", close: str = "") -> Iterator[None]:
        self.text(open)
        yield
        self.text(close)


def full_name(value: Any) -> str:
    module = value.__module__
    return str(value.__qualname__) if module in (None, "builtins") else f"{module}.{value.__qualname__}"


def describe_function(function: Any) -> str:
    import inspect

    try:
        return f"<function {full_name(function)}{inspect.signature(function)}>"
    except ValueError:
        return f"<function {full_name(function)}>"


def in_order(items: Iterable[Any]) -> Iterable[Any]:
    with contextlib.suppress(Exception):
        return sorted(items)
    return sorted(items, key=str)


def pretty(value: Any, outer: tuple[int, ...] = ()) -> str:
    kind: Any = type(value)
    if not outer and hasattr(kind, "_repr_pretty_"):
        with contextlib.suppress(AttributeError):  # It wants more of a printer than ours has.
            printer = Printer(value)
            value._repr_pretty_(printer, False)
            return "".join(printer.parts)
    if kind in (FunctionType, BuiltinFunctionType):
        return describe_function(value)
    if isinstance(value, type) and kind.__repr__ is type.__repr__:
        return full_name(value)
    if kind.__repr__ is object.__repr__:
        return f"<{full_name(kind)} at {id(value):#x}>"
    if kind not in (*BRACKETS, dict, collections.defaultdict):
        return repr(value)
    if id(value) in outer:
        return BRACKETS.get(kind, "{{{}}}").format("...")
    outer += (id(value),)
    if kind is collections.defaultdict:
        return f"defaultdict({pretty(value.default_factory)}, {pretty(dict(value), outer)})"
    if kind is dict:
        if PLAIN.issuperset(map(type, itertools.chain(value, value.values()))):
            return repr(value)
        return f"{{{', '.join(f'{pretty(key)}: {pretty(item, outer)}' for key, item in value.items())}}}"
    if not value or (kind in (list, tuple) and PLAIN.issuperset(map(type, value))):
        return repr(value)
    items = [pretty(item, outer) for item in (value if kind in (list, tuple) else in_order(value))]
    return BRACKETS[kind].format(", ".join(items) + ("," if kind is tuple and len(items) == 1 else ""))
