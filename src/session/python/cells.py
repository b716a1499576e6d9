"""Compiles and runs the code of one execution, in the module __main__."""

from __future__ import annotations

import __future__
import builtins
import contextlib
import linecache
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from types import CodeType
    from typing import Any
else:
    import _ast as ast  # The same classes, without the helpers that would slow the start.

COROUTINE_FLAG = 0x80  # inspect.CO_COROUTINE, without the import.

sources: dict[str, str] = {}  # Each execution's Python, by its file name.
compile_flags: int = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


def parse(source: str, name: str) -> ast.Module:
    tree: ast.Module = compile(source, name, "exec", compile_flags | ast.PyCF_ONLY_AST, dont_inherit=True)
    return tree


def compile_tree(tree: ast.Module | ast.Expression, name: str) -> CodeType:
    global compile_flags
    mode = "exec" if isinstance(tree, ast.Module) else "eval"
    code: CodeType = compile(tree, name, mode, compile_flags, dont_inherit=True)
    compile_flags |= code.co_flags & __future__.annotations.compiler_flag  # It holds for later executions.
    return code


def is_silenced(source: str, last: ast.stmt) -> bool:
    line = source.split("\n")[(last.end_lineno or 1) - 1].encode()
    return line[last.end_col_offset:].lstrip().startswith(b";")


def compile_parts(source: str, name: str) -> list[CodeType]:
    """The last part gives the value to show. All are compiled first, so that a syntax error runs nothing."""
    tree = None
    with contextlib.suppress(SyntaxError):
        tree = parse(source, name)
    if tree is None:
        from .magic_syntax import translate

        source = translate(source, name)
        tree = parse(source, name)
    sources[name] = source
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or is_silenced(source, last):
        return [compile_tree(tree, name)]
    tree.body.pop()
    return [compile_tree(tree, name), compile_tree(ast.Expression(last.value), name)]


async def run_in_loop(parts: list[CodeType], namespace: dict[str, Any]) -> object:
    for part in parts:
        value = eval(part, namespace)
        if part.co_flags & COROUTINE_FLAG:
            value = await value
    return value


def evaluate(source: str, namespace: dict[str, Any], local_names: Any = None) -> object:
    """Returns the value of a final expression."""
    source = source.replace("\r\n", "\n").replace("\r", "\n")
    name = f"<execution {len(sources) + 1}>"
    sources[name] = ""
    linecache.cache[name] = (len(source), None, [f"{line}\n" for line in source.split("\n")], name)
    parts = compile_parts(source, name)
    if any(part.co_flags & COROUTINE_FLAG for part in parts):
        __import__("asyncio")  # Its hook imports event_loop, which must not be halfway by then.
        from .event_loop import wait_for

        return wait_for(run_in_loop(parts, namespace))
    for part in parts:
        value = eval(part, namespace, local_names)
    return value


def show_value(value: object) -> None:
    if value is None:
        return
    if type(value) in (bool, int, float, str):
        print(repr(value))
    else:
        from .rendering import show

        show(value)
    names = vars(builtins)
    names.update({"_": value, "__": names.get("_"), "___": names.get("__")})


def show_figures() -> None:
    if "matplotlib.pyplot" in sys.modules:
        from .figures import show_remaining

        show_remaining()


def run(source: str, namespace: dict[str, Any]) -> None:
    try:
        show_value(evaluate(source, namespace))
    except Exception:  # But not after an interrupt, which leaves no time to draw.
        show_figures()
        raise
    show_figures()
