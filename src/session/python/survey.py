"""Imports the tools as a session would, and records which libraries that imports, and through which."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
from typing import NamedTuple

from . import PACKAGE


class Import(NamedTuple):
    name: str
    variables: dict[str, str]  # Those that the tools had set by then, such as OMP_NUM_THREADS.
    nested: list[Import]


def importing_module() -> str:
    """The innermost module whose top level is running."""
    frame = sys._getframe()
    while frame.f_back is not None:
        frame = frame.f_back
        if frame.f_code.co_name == "<module>":
            return str(frame.f_globals.get("__name__"))
    return "__main__"


def package_of(name: str) -> str:
    return name.partition(".")[0]


class Survey:
    """A finder that finds nothing, and sees each import go by."""

    def __init__(self, tools: list[str]) -> None:
        self.own_packages = {package_of(tool) for tool in tools}
        folders = [sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), *site.getsitepackages()]
        self.library_folders = tuple(os.path.join(folder, "") for folder in folders)
        self.seen: dict[str, tuple[str, dict[str, str]]] = {}  # Each module's importer and variables.
        self.variables = dict(os.environ)
        self.set_by_tools: dict[str, str] = {}

    def is_own(self, name: str) -> bool:
        """Code that is not installed belongs to the tools too, such as a helper beside them."""
        module = vars(sys.modules[name]) if hasattr(sys.modules.get(name), "__dict__") else {}
        file = module.get("__file__") or next(iter(module.get("__path__") or []), "")
        is_installed = not file or file.startswith(self.library_folders)
        return package_of(name) in self.own_packages or not is_installed

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        importer = importing_module()
        if self.is_own(importer):
            self.set_by_tools = dict(os.environ.items() - self.variables.items())
        self.seen.setdefault(name, (importer, self.set_by_tools))

    def libraries(self) -> list[Import]:
        """Those that the tools' own modules imported, in order."""
        roots: list[Import] = []
        found: dict[str, Import] = {}
        for name, (importer, variables) in self.seen.items():
            if name in sys.modules and not self.is_own(name) and package_of(name) != PACKAGE:
                found[name] = Import(name, variables, [])
                (found[importer].nested if importer in found else roots).append(found[name])
        return roots

    def own_modules(self) -> list[str]:
        return [name for name in self.seen if name in sys.modules and self.is_own(name)]
