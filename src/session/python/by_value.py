"""Lets multiprocessing's spawn and forkserver workers run what the session has defined.

pickle sends only the name of a function or class, and such a worker has no script to find it in. So a
function travels as its code, and a class as the statement that made it, each with the globals that it uses.
As in a forked worker, a variable keeps the first value that the worker saw.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import importlib
import marshal
import pickle
import sys
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, Callable, Dict, Iterator, List, Tuple

Globals = Tuple[Dict[str, Any], List[str]]  # Their values, and the submodules to import for them.
CachedFunction = type(functools.lru_cache(len))
FUNCTION_FIELDS = ("__defaults__", "__kwdefaults__", "__dict__", "__doc__", "__module__", "__qualname__")
TYPING_KINDS = ("TypeVar", "ParamSpec", "NewType")  # pickle sends these by name too.
FUNCTION_FLAG = 0x1  # inspect.CO_OPTIMIZED
GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
PLAIN_DATA = (bool, int, float, str, bytes, tuple, list, dict, set, type(None))

rebuilt_classes: dict[bytes, type] = {}  # By the code that made each.
unfilled_classes: set[int] = set()


def session() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def is_from_session(value: object) -> bool:
    kind = type(value)
    is_definition = issubclass(kind, (type, FunctionType, CachedFunction)) or kind.__name__ in TYPING_KINDS
    return is_definition and getattr(value, "__module__", None) == "__main__"


# In the worker


def add_globals(values: dict[str, Any], submodules: list[str]) -> None:
    for name in submodules:
        importlib.import_module(name)
    for name, value in values.items():
        if name not in session() or is_from_session(value):
            session()[name] = value


def make_function(code: bytes, module: str, cells: int) -> FunctionType:
    closure = tuple(CellType() for _ in range(cells))
    return FunctionType(marshal.loads(code), vars(importlib.import_module(module)), None, None, closure)


def fill_function(function: Any, state: tuple[dict[str, Any], dict[int, Any], Globals]) -> None:
    """Apart from make_function(), since all this may refer to the function itself."""
    fields, contents, used = state
    for name, value in fields.items():
        setattr(function, name, value)
    for index, value in contents.items():
        function.__closure__[index].cell_contents = value
    add_globals(*used)


def make_class(name: str, address: int, code: bytes, used: Globals) -> Any:
    if id(session().get(name)) == address:  # This is the kernel itself, or a fork of it.
        return session()[name]
    if code not in rebuilt_classes:
        add_globals(*used)
        exec(marshal.loads(code), session())
        rebuilt_classes[code] = session()[name]
        unfilled_classes.add(id(session()[name]))
    return rebuilt_classes[code]


def fill_class(made: type, state: tuple[dict[str, Any], Globals]) -> None:
    attributes, used = state
    if id(made) in unfilled_classes:
        unfilled_classes.remove(id(made))
        for name, value in attributes.items():
            setattr(made, name, value)
    add_globals(*used)


def make_cached_function(function: Callable[..., Any], size: int | None) -> object:
    return functools.lru_cache(size)(function)


# In the kernel


def runs_with_class_body(code: CodeType) -> bool:
    """As a nested class, a comprehension or annotations do, unlike a method."""
    return not code.co_flags & FUNCTION_FLAG or code.co_name.startswith(("<", "__annotate__"))


def nested_code(code: CodeType, with_functions: bool = True) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and (with_functions or runs_with_class_body(inner)):
            yield from nested_code(inner, with_functions)


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType, with_functions: bool) -> tuple[set[str], set[str]]:
    """The globals that it reads, and all of its names."""
    parts = list(nested_code(code, with_functions))
    steps = [step for part in parts for step in dis.get_instructions(part)]
    read = {step.argval for step in steps if step.opname in GLOBAL_READS}
    return read, {name for part in parts for name in part.co_names}


def globals_used(code: CodeType, with_functions: bool = True, but: str = "") -> Globals:
    read, names = names_in(code, with_functions)
    values = {name: session()[name] for name in read if name in session() and name != but}
    modules = [value.__name__ for value in values.values() if isinstance(value, ModuleType)]
    for module in modules:  # `import a.b` binds only a.
        modules += [f"{module}.{name}" for name in names if f"{module}.{name}" in sys.modules]
    return values, modules


def reduce_function(function: FunctionType) -> tuple[object, ...]:
    from .workers import Portable

    cells = function.__closure__ or ()
    contents = {}
    for index, cell in enumerate(cells):
        with contextlib.suppress(ValueError):  # It is empty.
            contents[index] = cell.cell_contents
    module = function.__globals__["__name__"]  # A decorator's wrapper has that of its library.
    used = globals_used(function.__code__) if module == "__main__" else ({}, [])
    state = ({name: getattr(function, name) for name in ("__name__", *FUNCTION_FIELDS)}, contents, used)
    arguments = (marshal.dumps(function.__code__), module, len(cells))
    return Portable(make_function), arguments, state, None, None, Portable(fill_function)


def definitions(node: ast.AST, name: str) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            if child.name == name:
                yield child
        elif isinstance(child, ast.Assign):  # Point = namedtuple(...)
            if any(getattr(target, "id", None) == name for target in child.targets):
                yield child
        elif not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.expr)):
            yield from definitions(child, name)


def attributes_of(made: object) -> dict[str, Any]:
    return dict(vars(made)) if isinstance(made, type) else {}


@functools.lru_cache(maxsize=1024)
def code_that_made(made: type) -> CodeType:
    """The last statement that defines its name, and holds its methods if it has any."""
    from . import cells

    methods = [value.__code__ for value in attributes_of(made).values() if isinstance(value, FunctionType)]
    lines = [(code.co_filename, code.co_firstlineno) for code in methods if code.co_filename in cells.sources]
    for file, source in reversed(list(cells.sources.items())):
        if made.__name__ not in source:
            continue
        with contextlib.suppress(SyntaxError):
            for statement in reversed(list(definitions(cells.parse(source, file), made.__name__))):
                span = range(statement.lineno, (statement.end_lineno or 0) + 1)
                if not lines or any(where == file and line in span for where, line in lines):
                    return cells.compile_tree(ast.Module([statement], type_ignores=[]), file)
    raise pickle.PicklingError(f"{made.__name__} cannot go to a worker; define it with a class statement")


def is_own_attribute(name: str, value: object) -> bool:
    """Those that the code may have assigned since."""
    return not name.startswith("_") and (type(value) in PLAIN_DATA or type(value) is FunctionType)


def reduce_class(made: type) -> object:
    from .workers import Portable

    outer, _, name = getattr(made, "__qualname__", made.__name__).rpartition(".")
    if "<locals>" in outer:
        return NotImplemented
    if outer:
        return getattr, (eval(outer, session()), name)
    code = code_that_made(made)
    attributes = dict(item for item in attributes_of(made).items() if is_own_attribute(*item))
    arguments = (name, id(made), marshal.dumps(code), globals_used(code, with_functions=False, but=name))
    state = (attributes, globals_used(code, but=name))
    return Portable(make_class), arguments, state, None, None, Portable(fill_class)


def has_unforked_workers() -> bool:
    from multiprocessing import context, process

    starting = context.get_spawning_popen()
    launchers = [starting, *(getattr(child, "_popen", None) for child in list(vars(process)["_children"]))]
    return any(getattr(launcher, "method", None) in ("spawn", "forkserver") for launcher in launchers)


def reduce(pickler: object, value: Any) -> object:
    if not (is_from_session(value) or isinstance(value, ModuleType)) or not has_unforked_workers():
        return NotImplemented
    if isinstance(value, ModuleType):
        return importlib.import_module, (value.__name__,)
    if isinstance(value, FunctionType):
        return reduce_function(value)
    if not isinstance(value, CachedFunction):
        return reduce_class(value)
    from .workers import Portable

    return Portable(make_cached_function), (value.__wrapped__, value.cache_info().maxsize)


def adapt_pickler(reduction: Any) -> None:
    reduction.ForkingPickler.reducer_override = reduce
