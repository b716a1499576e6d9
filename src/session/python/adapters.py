"""What a kernel changes in other libraries, so that they behave as in a notebook."""

from __future__ import annotations

import functools
import importlib
import sys

from . import PACKAGE, helpers
from .events import note
from .hooks import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .hooks import Hook

SHOWN_COLUMNS = 100


def hook_in(module: str, function: str) -> Hook:
    """Leaves our module uncompiled until its library is in use."""
    return lambda library: getattr(importlib.import_module(f"{PACKAGE}.{module}"), function)(library)


def show_all_columns(pandas: Any) -> None:
    pandas.set_option("display.max_columns", SHOWN_COLUMNS)


def show_pil_images(image_show: Any) -> None:
    class Viewer(image_show.Viewer):
        def show(self, image: object, **options: object) -> bool:
            helpers.display(image)
            return True

    image_show.register(Viewer(), 0)


def route_ipython_display(module: Any) -> None:
    """Without its shell, IPython's display() would print only an object's repr."""
    module.display = helpers.display
    module.update_display = helpers.DisplayHandle().update
    module.clear_output = lambda wait=False: None  # A result cannot be redrawn.


def refuse_passwords(getpass: Any) -> None:
    getpass.getpass = lambda prompt="Password: ", stream=None, **options: input(prompt)


def skip_breakpoint(*args: object, **options: object) -> None:
    note("breakpoint() was skipped: standard input is empty, so nobody can answer a debugger.")


@functools.lru_cache(maxsize=None)
def adapt_libraries() -> None:
    """Once. A template does it for all its forks, which then share the memory."""
    sys.breakpointhook = skip_breakpoint
    when_imported(
        {
            "getpass": refuse_passwords,
            "IPython.display": route_ipython_display,
            "matplotlib": hook_in("figures", "choose_backend"),
            "matplotlib.figure": hook_in("figures", "adapt_figure"),
            "matplotlib.pyplot": hook_in("figures", "adapt_pyplot"),
            "multiprocessing.reduction": hook_in("by_value", "adapt_pickler"),
            "pandas": show_all_columns,
            "PIL.ImageShow": show_pil_images,
        }
    )


def install() -> None:
    adapt_libraries()
    when_imported({"asyncio": hook_in("event_loop", "adapt_asyncio")})  # Its loop is this process's own.
    # multiprocessing finds the classes that its workers return under this name.
    sys.modules["__mp_main__"] = sys.modules["__main__"]
