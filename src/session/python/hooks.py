"""Adapts a library when the code imports it, so that a kernel imports none for itself."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable

    Hook = Callable[[Any], object]

waiting: dict[str, Hook] = {}


class HookedLoader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, spec: ModuleSpec) -> None:
        self.spec = spec
        self.loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        waiting.pop(self.spec.name, id)(module)


class Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1:]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = HookedLoader(spec)  # type: ignore[assignment]
                return spec
        return None


def when_imported(hooks: dict[str, Hook]) -> None:
    """Calls each hook with the module of its name: now, or right after its import."""
    waiting.update((name, hook) for name, hook in hooks.items() if name not in sys.modules)
    for name in [name for name in hooks if name not in waiting]:
        hooks[name](sys.modules[name])


sys.meta_path.insert(0, Finder())
