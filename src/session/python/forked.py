"""Makes a child of the template equal to a new interpreter that has imported the same libraries."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import gc
import io
import os
import pathlib
import site
import sys
import tempfile
import threading
import time
from types import FunctionType
from typing import Any, Callable, Iterator

from . import generators
from .hazards import is_file_being_read, open_descriptors

# Worked out once, in the template, so that a fork touches little memory.
renewals: list[Callable[[], object]] = []
shared_modules: set[str] = set()


def reopen(descriptor: int, position: int) -> None:
    """Or all sessions would share one position in the file."""
    own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
    os.lseek(own, position, os.SEEK_SET)
    os.dup2(own, descriptor, inheritable=False)
    os.close(own)


def is_below(value: Any, home: str) -> bool:
    is_path = type(value) in (str, pathlib.PosixPath) and f"{value}/".startswith(f"{home}/")
    return is_path and not f"{value}/".startswith(tuple(f"{folder}/" for folder in sys.path if folder))


def moved_home(value: Any, old_home: str) -> Any:
    return type(value)(os.path.expanduser("~") + str(value)[len(old_home):])


def namespaces() -> Iterator[dict[Any, Any]]:
    """The libraries' globals, and the dicts and objects among them."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), type(sys)) and module is not site:
            names = object.__getattribute__(module, "__dict__")
            yield names
            for value in list(names.values()):
                if type(value) is dict:
                    yield value
                elif not issubclass(type(value), (type, type(sys), FunctionType)):
                    with contextlib.suppress(Exception):
                        yield object.__getattribute__(value, "__dict__")


def rehome(names: dict[Any, Any], name: object, old_home: str, is_folder: bool) -> None:
    if is_below(names.get(name), old_home):
        names[name] = moved_home(names[name], old_home)
        if is_folder:  # The library made it, and relies on it.
            os.makedirs(names[name], exist_ok=True)


def paths_in_home(home: str) -> Iterator[Callable[[], None]]:
    """Such as CACHE = expanduser("~/.cache/x"), which would point to where no session can go."""
    for names in {id(names): names for names in namespaces() if type(names) is dict}.values():
        for name, value in list(names.items()):
            if is_below(value, home):
                yield functools.partial(rehome, names, name, home, os.path.isdir(value))


def plan(descriptors: set[int], variables: dict[str, str], other_states: list[str]) -> None:
    """Takes what was open before the imports, the variables that they set, and generators.states()."""
    for name, value in variables.items():
        renewals.append(functools.partial(os.environ.setdefault, name, value))
    for descriptor in open_descriptors().keys() - descriptors:
        if is_file_being_read(descriptor):
            renewals.append(functools.partial(reopen, descriptor, os.lseek(descriptor, 0, os.SEEK_CUR)))
    renewals.extend(paths_in_home(os.path.expanduser("~")))
    renewals.extend(generators.renewals(other_states))
    shared_modules.update(sys.modules)


def renew_user_site() -> None:
    site.USER_BASE = site.USER_SITE = None
    if os.path.isdir(folder := site.getusersitepackages()) and site.ENABLE_USER_SITE:
        site.addsitedir(folder)


def renew_multiprocessing(process: Any) -> None:
    process.current_process().authkey = os.urandom(32)
    process.current_process()._config.pop("tempdir", None)
    process.ORIGINAL_DIR = os.getcwd()


def renew_matplotlib(matplotlib: Any) -> None:
    for name in ("get_cachedir", "get_configdir"):  # Each remembers its first answer.
        function = getattr(matplotlib, name)
        setattr(matplotlib, name, functools.lru_cache(getattr(function, "__wrapped__", function)))


def renew() -> None:
    """Call it once the child has its session's user, folders and variables."""
    tempfile.tempdir = None
    time.tzset()
    renew_user_site()
    if process := sys.modules.get("multiprocessing.process"):
        renew_multiprocessing(process)
    if matplotlib := sys.modules.get("matplotlib"):
        renew_matplotlib(matplotlib)
    for action in renewals:
        action()


def flush_files() -> None:
    for value in gc.get_objects():  # Those of the template are frozen, and not listed.
        if issubclass(type(value), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(OSError, ValueError):
                value.flush()


def drop_variables(module: object) -> None:
    """Functions, classes and modules stay, for the sake of __del__()."""
    names = vars(module)
    for name in reversed(list(names)):
        if not name.startswith("__") and not issubclass(type(names[name]), (type, type(sys), FunctionType)):
            names[name] = None


def leave() -> None:
    """Exits as Python would, but does not free the libraries' objects, which would copy all their pages."""
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    flush_files()
    vars(sys.modules["builtins"]).update(dict.fromkeys(["_", "__", "___"]))
    drop_variables(sys.modules["__main__"])
    for name in sys.modules.keys() - shared_modules:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if file and not file.startswith((sys.prefix + "/lib", sys.base_prefix + "/lib")):
            drop_variables(sys.modules[name])
    gc.collect()
    flush_files()
    ctypes.PyDLL(None).exit(0)  # Unlike os._exit(), this lets C libraries close their files.
