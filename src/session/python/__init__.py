"""The Python side of sessions. It needs only the standard library of Python 3.8.

sidecard embeds this folder, and gives it to a new interpreter on a descriptor: first this file, then
each other module after a form feed and its name. The interpreter runs this file and calls install(), after
which the modules can be imported from the package `_sidecard`. Each is compiled when it is first imported.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "_sidecard"
FILE_PREFIX = "<sidecard "  # Tracebacks leave out the frames of such files.
SOURCES: dict[str, str] = {}


class Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != PACKAGE or module not in SOURCES:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # Importing the base class takes 10 ms.

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.partition(".")[2]
        exec(compile(SOURCES[name], f"{FILE_PREFIX}{name}>", "exec", dont_inherit=True), vars(module))


def install(bundle: str) -> None:
    own, *others = bundle.split("\f")
    SOURCES["__init__"] = own
    for other in others:
        name, _, SOURCES[name] = other.partition("\n")
    package = sys.modules[PACKAGE] = ModuleType(PACKAGE)
    vars(package).update(__path__=[], PACKAGE=PACKAGE, FILE_PREFIX=FILE_PREFIX, SOURCES=SOURCES)
    sys.meta_path.insert(0, Importer())
